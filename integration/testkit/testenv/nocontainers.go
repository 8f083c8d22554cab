//go:build !docker

package testenv

// start starts a server on this machine. Containers need the build tag docker, because their library slows down the
// linking of every test, and the start of each child process.
func start(name string) (string, error) { return startLocal(name) }
