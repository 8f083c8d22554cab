// Package plugins tests the transforms that reach outside the process's own code: Lookup, Wasm, and one in a module of
// its own.
package plugins
