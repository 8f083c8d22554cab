// Package crash keeps a crash from ending the process with exit code 2, which is Go's choice and our code for a bad job
// file.
package crash

import "runtime/debug"

// Prepare makes a panic in any goroutine, or a fatal error of the runtime, end the process as abort(3) does.
// It must come before the program's work.
func Prepare() {
	debug.SetTraceback("crash")
	prepareSystem()
}
