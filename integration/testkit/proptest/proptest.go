// Package proptest makes property tests repeatable.
package proptest

import (
	"errors"
	"flag"
	"log"
	"strconv"
	"testing"

	"go.uber.org/goleak"
	_ "pgregory.net/rapid" // Declares the flags.
)

// Main runs a package's tests, each property on the same cases every time. The command line still wins:
// -rapid.seed=0 picks new cases. It also fails if the tests leave a goroutine running.
func Main(m *testing.M, checks int) {
	err := errors.Join(
		flag.Set("rapid.seed", "1"),
		flag.Set("rapid.checks", strconv.Itoa(checks)),
		flag.Set("rapid.nofailfile", "true"),
		flag.Set("rapid.shrinktime", "5s"),
	)
	if err != nil {
		log.Fatal(err)
	}
	goleak.VerifyTestMain(m)
}
