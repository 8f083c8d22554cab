//go:build integration

package integration_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// inputFile writes a file in the folder where the sandbox's commands run, and returns its name.
func inputFile(t *testing.T, s *e2e.Sandbox, name string, lines ...string) string {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(s.Dir, name), []byte(strings.Join(lines, "\n")), 0o600))
	return name
}

// outcomes returns "line outcome code" for each row that try --json has printed, and then the ledger.
func outcomes(t *testing.T, result e2e.Result) (all []string) {
	t.Helper()
	for line := range strings.Lines(result.Stdout) {
		var outcome struct {
			Line    int    `json:"line"`
			Outcome string `json:"outcome"`
			Code    string `json:"error_code"`
		}
		must(t, json.Unmarshal([]byte(line), &outcome))
		if outcome.Line > 0 {
			line = fmt.Sprint(outcome.Line, " ", outcome.Outcome, " ", outcome.Code)
		}
		all = append(all, strings.TrimSpace(line))
	}
	return all
}

func TestTryShowsEachRowAndExitsAsTheJobWould(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t))
	file := inputFile(t, s, "in.jsonl", `{"id":12345678901234567890.10,"s":"\u001b[2J\u009b\u202e"}`, "", "{bad", "null",
		`[{"id":2},3]`)
	s.WriteJob(e2e.Job{})
	s.Run("try", file).Expect(0, `line 1     written   t +I {"id":12345678901234567890.10,"s":"\u001b[2J\u009b\u202e"}`,
		"line 3     rejected  MALFORMED at SOURCE", "line 5[1]  rejected", "5 consumed = 2 written + 1 filtered + 2 rejected")
	e2e.EqualList(t, "the tables", s.Tables())
	for keys, c := range map[string]struct {
		exit int
		says string
	}{
		"mode = LOG, max_error_records = 2": {0, "2 rejected"},
		"mode = DISABLE":                    {3, "line 3: a bad row"},
		"max_error_records = 1": {3, "line 5: the SOURCE stage has spent its " +
			"max_error_records"},
		"max_error_ratio = 0.3, max_error_ratio_min_records = 3": {3, "line 4: the SOURCE stage is over max_error_ratio"},
	} {
		s.WriteJob(e2e.Job{Env: "error_handler { " + keys + " }"})
		s.Run("try", file).Expect(c.exit, c.says, "5 consumed")
	}
	s.Run("try", "missing.csv").Expect(2, "missing.csv: cannot be read")
	s.Run("try", inputFile(t, s, "in.csv", "id;n", "1;2,5")).Expect(2, "in.csv:2", "--decimal comma")
}

func TestTryAgainstTheSinkLeavesNoTrace(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable, "INSERT INTO t VALUES (0)")
		// The last row repeats one of an earlier batch.
		file := inputFile(
			t,
			s,
			"in.jsonl",
			append(series(2500, func(id int) bool { return id == 2 }), `{"id":1,"extra":1}`)...)
		s.WriteJob(
			e2e.Job{Source: "schema = auto, unknown_fields = add_column", Sink: "table = t, data_save_mode = DROP_DATA"},
		)
		got := outcomes(t,
			s.Run("try", file, "--against-sink", "--json").Expect(0, "save modes are not applied", "adds no column"))
		e2e.EqualList(t, "the first rows", got[:3], "1 rejected DUPLICATE_KEY", "2 written", "3 rejected BAD_VALUE")
		e2e.EqualList(t, "the end", got[2500:], "2501 rejected DUPLICATE_KEY",
			`{"consumed":2501,"written":2498,"filtered":0,"rejected":3}`)
		expectRows(t, s, "0")

		s.WriteJob(e2e.Job{Source: "schema { fields { id = int } }", Sink: "table = fresh, generate_sink_sql = true"})
		s.Run("try", file, "--against-sink").Expect(1, "fresh", "does not exist")
		e2e.EqualList(t, "the tables", s.Tables(), "t")
	})
}

func TestTryFindsTheTablesThatMessagesName(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable)
		const event = `{"type":"insert","database":"d","table":%q,"data":{"id":1}}`
		file := inputFile(t, s, "in.jsonl", fmt.Sprintf(event, "t"), fmt.Sprintf(event, "gone"))
		s.WriteJob(
			e2e.Job{Source: "format = maxwell_json, schema = auto", Sink: `table = "${table_name}", primary_keys = [id]`},
		)
		e2e.EqualList(t, "the outcomes", outcomes(t, s.Run("try", file, "--against-sink", "--json").Expect(0))[:2],
			"1 written", "2 rejected NO_ROUTE")
		expectRows(t, s)
		e2e.EqualList(t, "the tables", s.Tables(), "t")
	})
}
