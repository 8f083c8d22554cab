package e2e

import (
	"encoding/json"
	"slices"
	"strings"
)

// Queued is a letter as "dlq list --json" prints it.
type Queued struct {
	Letter
	Status   string `json:"status"`
	Attempts int    `json:"attempts"`
	Cause    string `json:"cause"`
}

// Outcome is what "dlq replay", "ignore" and "purge" print with --json.
type Outcome struct {
	Selected   int `json:"selected"`
	Done       int `json:"done"`
	Replayed   int `json:"replayed"`
	Superseded int `json:"superseded"`
	Failing    int `json:"failing"`
	Skipped    int `json:"skipped"`
	LeftAlone  int `json:"left_alone"`
}

// DLQ runs a dlq command on JobFile, to its end.
func (s *Sandbox) DLQ(command string, flags ...string) Result {
	s.t.Helper()
	return s.StartDLQ(nil, command, flags...).Wait()
}

// StartDLQ starts a dlq command on JobFile, with more environment variables given as NAME=value.
func (s *Sandbox) StartDLQ(env []string, command string, flags ...string) *Process {
	s.t.Helper()
	return Start(s.t, Command{Args: append([]string{"dlq", command, s.JobFile}, flags...), Env: env, Dir: s.Dir})
}

// Act runs a dlq command that changes letters, which must end with an exit code.
func (s *Sandbox) Act(exit int, command string, flags ...string) (outcome Outcome) {
	s.t.Helper()
	s.DLQ(command, append(flags, "--yes", "--json")...).Expect(exit).Decode(&outcome)
	return outcome
}

// Queue lists the letters that the flags select, in the order of their sources.
func (s *Sandbox) Queue(flags ...string) []Queued {
	s.t.Helper()
	var letters []Queued
	for line := range strings.Lines(s.DLQ("list", append(flags, "--json")...).Expect(0).Stdout) {
		var letter Queued
		must(s.t, "reading "+line, json.Unmarshal([]byte(line), &letter))
		letters = append(letters, letter)
	}
	slices.SortFunc(letters, func(a, b Queued) int { return bySource(a.Letter, b.Letter) })
	return letters
}

// Statuses returns the status of every letter, in the order of their sources.
func (s *Sandbox) Statuses() (statuses []string) {
	s.t.Helper()
	for _, letter := range s.Queue("--status", "all") {
		statuses = append(statuses, letter.Status)
	}
	return statuses
}
