//go:build integration

package audit_test

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

const debezium = "format = debezium_json, schema = auto"

// job makes tables, writes a job file, and runs it on some messages.
func job(t *testing.T, o e2e.Options, j e2e.Job, statements []string, messages ...string) *e2e.Sandbox {
	t.Helper()
	s := e2e.New(t, o)
	s.Exec(statements...)
	s.WriteJob(j)
	feed(s, messages...)
	return s
}

func feed(s *e2e.Sandbox, messages ...string) {
	s.Produce(messages...)
	s.Run("run").Expect(0)
}

// report is the output of "verify --json". It shares no type with the program, so that a renamed field shows.
type report struct {
	Checked, Missing, Different, Extra, Unknown, Unchecked, Repaired int

	Notes  []string
	Tables []struct {
		Table   string
		LeftOut []struct{ Column, Reason string } `json:"left_out"`
	}
	Partitions []struct {
		From, To int
		Gap      string
	}
	findings []finding
}

type finding struct {
	Finding, Table string
	Key            map[string]*string
	Columns        []struct {
		Column           string
		Expected, Stored *string
	}
	NoRepair string `json:"no_repair"`
}

// brief is like "different 7 name", with the row's id or its offset.
func (f finding) brief() string {
	words := []string{f.Finding, *cmp.Or(f.Key["_offset"], f.Key["id"], new("-"))}
	for _, c := range f.Columns {
		words = append(words, c.Column)
	}
	return strings.Join(words, " ")
}

func (r report) briefs() (briefs []string) {
	for _, f := range r.findings {
		briefs = append(briefs, f.brief())
	}
	slices.Sort(briefs)
	return briefs
}

func (r report) leftOut() (columns []string) {
	for _, table := range r.Tables {
		for _, c := range table.LeftOut {
			columns = append(columns, c.Column)
		}
	}
	return columns
}

// verify also checks that the exit code and the counts go with the findings.
func verify(t *testing.T, s *e2e.Sandbox, flags ...string) (r report) {
	t.Helper()
	result := s.Run("verify", append(flags, "--json")...)
	lines := slices.Collect(strings.Lines(result.Stdout))
	if len(lines) == 0 {
		t.Fatalf("verify printed nothing, and ended with %d: %s", result.Exit, result.Stderr)
	}
	decode(t, lines[len(lines)-1], &r)
	r.findings = make([]finding, len(lines)-1)
	for i := range r.findings {
		decode(t, lines[i], &r.findings[i])
	}
	e2e.Equal(t, "the findings that are counted", r.Missing+r.Different+r.Extra, len(r.findings))
	if len(r.findings) > r.Repaired {
		result.Expect(3)
	} else {
		result.Expect(0)
	}
	return r
}

func decode(t *testing.T, line string, into any) {
	t.Helper()
	if err := json.Unmarshal([]byte(line), into); err != nil {
		t.Fatalf("reading %s: %v", line, err)
	}
}

// expect verifies, and compares the findings in brief.
func expect(t *testing.T, s *e2e.Sandbox, want ...string) report {
	t.Helper()
	r := verify(t, s)
	slices.Sort(want)
	if !slices.Equal(r.briefs(), want) {
		shown, _ := json.Marshal(r.findings)
		t.Fatalf("findings:\n got %q\nwant %q\n%s\n%q", r.briefs(), want, shown, r.Notes)
	}
	return r
}

// repair must leave nothing to find.
func repair(t *testing.T, s *e2e.Sandbox) {
	t.Helper()
	r := verify(t, s, "--repair", "--yes")
	if r.Repaired != len(r.findings) {
		t.Fatalf("%d of %+v were repaired: %q", r.Repaired, r.findings, r.Notes)
	}
	expect(t, s)
}
