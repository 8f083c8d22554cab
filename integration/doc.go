// Package integration checks Spillway as its users meet it: by its commands, its tables and its topics.
//
// The tests here and in the folders below need -tags integration, which "make test" gives. Each package of them links
// the whole program, so without the tag they would take most of the time of "go test -short ./...".
package integration
