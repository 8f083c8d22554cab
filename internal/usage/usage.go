// Package usage tells users how to mend a request: it has the error for one that cannot be met, and quotes the
// words of the commands that Spillway suggests.
package usage

import "fmt"

// Error is a request that cannot be met as it stands, and that other flags or values would mend. The command line
// exits with code 2 for it, and the API answers 400.
type Error string

func (e Error) Error() string { return string(e) }

// Errorf formats an Error.
func Errorf(format string, args ...any) error { return Error(fmt.Sprintf(format, args...)) }
