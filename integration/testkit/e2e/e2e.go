// Package e2e drives Spillway from outside, as real processes against real servers.
package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/cli"
)

// Patience is how long anything is waited for. It is generous, since only a failing test uses it up.
// A long run may raise it before its tests start.
var Patience = 90 * time.Second

const childVariable = "SPILLWAY_RIG_CHILD"

// Main is the body of a TestMain. It lets the test binary stand in for the spillway command, so that
// child processes are built as the tests are, race detector included. A child runs inChild first.
func Main(m *testing.M, inChild ...func()) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	for _, setUp := range inChild {
		setUp()
	}
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// Eventually waits until holds is true.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 10 * time.Millisecond; !holds(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s in vain for: %s", Patience, what)
		}
		time.Sleep(pause)
	}
}

// Equal reports a difference, and lets the test go on.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// EqualList is Equal for lists.
func EqualList[T comparable](t testing.TB, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// Contains reports each of the parts that a text lacks.
func Contains(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

func must(t testing.TB, doing string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", doing, err)
	}
}
