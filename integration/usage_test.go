//go:build integration

package integration_test

import (
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestBadUsageIsExit2AndSaysWhy(t *testing.T) {
	t.Parallel()
	for line, says := range map[string]string{
		"statsu job.conf":     "status",
		"dlq repaly job.conf": "did you mean replay?",
		"run":                 "one job file",
		"ddl a.conf b.conf":   "one job file",
		"run job.conf --json": "--json",
		"demo job.conf":       "spillway demo --help",
		"check no-such.conf":  "no-such.conf",
		"check --offline -i valueless " + exampleJob:  "name=value",
		"check --offline -i mode=NEVER " + exampleJob: "STREAMING",
	} {
		result := e2e.Run(t, strings.Fields(line)...).Expect(2)
		e2e.Contains(t, "stderr of "+line, result.Stderr, says)
		e2e.Equal(t, "stdout of "+line, result.Stdout, "")
	}
}

func TestHelpListsTheCommandsAndExitCodes(t *testing.T) {
	t.Parallel()
	e2e.Contains(t, "the help", e2e.Run(t, "--help").Expect(0).Stdout, "Exit codes", "\n  demo ", "\n  check ", "\n  run ",
		"\n  status ", "\n  ddl ")
}

func TestVersionTellsItsFormats(t *testing.T) {
	t.Parallel()
	e2e.Run(t, "version").Expect(0, "spillway ", "tables 2, Redis 1, letters 1")
	e2e.Run(t, "--version").Expect(0, "spillway version ")
}

func TestCompletionOffersCommandsAndFlags(t *testing.T) {
	t.Parallel()
	e2e.Run(t, "completion", "bash").Expect(0, "__complete")
	e2e.Run(t, "__complete", "dlq", "re").Expect(0, "replay", "redrive")
	e2e.Run(t, "__complete", "init", "--pri").Expect(0, "--primary-keys")
	e2e.Run(t, "__complete", "dlq", "replay", "--code", "").Expect(0, "TOO_LONG")
	e2e.Run(t, "__complete", "reset", "--to", "").Expect(0, "earliest")
}
