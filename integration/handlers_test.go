//go:build integration

package integration_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

const positiveIDs = "DataValidator { field_rules = [{ field_name = id, rule_type = RANGE, min_value = 1 }] }"

// produceAFaultOfEachStage leaves a SOURCE, a TRANSFORM and a SINK fault at the offsets 1, 3 and 5.
func produceAFaultOfEachStage(s *e2e.Sandbox) {
	s.Produce(`{"id":1}`, `{"id"`, `{"id":2}`, `{"id":0}`, `{"id":3}`, `{"id":1}`, `{"id":4}`)
}

func TestDisableStopsAtTheBadRow(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable)
		produceAFaultOfEachStage(s)
		// Each run tolerates one more stage, and so gets to the next fault.
		for _, run := range []struct {
			stage, code   string
			committed     int64
			rows, letters []string
		}{
			{"source", "MALFORMED", 1, []string{"1"}, nil},
			{"transform", "RULE_ERROR", 3, []string{"1", "2"}, []string{"1 SOURCE"}},
			{"sink", "DUPLICATE_KEY", 5, []string{"1", "2", "3"}, []string{"1 SOURCE", "3 TRANSFORM"}},
		} {
			s.WriteJob(e2e.Job{Env: run.stage + "_error_handler { mode = DISABLE }", Transform: positiveIDs})
			s.Run("run").Expect(3, run.code)
			expectRows(t, s, run.rows...)
			expectLetters(t, s, run.letters...)
			e2e.EqualList(t, "the group's offsets", s.Committed(), run.committed)
		}
	})
}

func TestLogPrintsAndCountsButMakesNoLetter(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, idTable)
		produceAFaultOfEachStage(s)
		s.WriteJob(e2e.Job{Env: "error_handler { mode = LOG }", Transform: positiveIDs})
		s.Run("run").Expect(0, "MALFORMED", "RULE_ERROR", "DUPLICATE_KEY")
		expectRows(t, s, "1", "2", "3", "4")
		expectLetters(t, s)
		status := s.Status()
		e2e.Equal(t, "the ledger", status.Ledger, e2e.Ledger{Consumed: 7, Written: 4, Rejected: 3})
		e2e.Equal(t, "pending letters", status.PendingLetters, 0)
	})
}

func TestAStageOverridesTheHandlerKeyByKey(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), idTable)
	produceAFaultOfEachStage(s)
	s.WriteJob(e2e.Job{Transform: positiveIDs, Env: `
		error_handler { max_error_records = 1 } # for each stage, not for all together
		source_error_handler { include_stacktrace = true, original_data_max_length = 3 }
		transform_error_handler { include_original_data = false, dlq { topic = "rules.dlq" } }
		sink_error_handler { dlq { enabled = false }, sink { error_table = "refused" } }`})
	s.Run("run").Expect(0)
	expectRows(t, s, "1", "2", "3", "4")

	source := s.Letters()
	transform := s.ReadLetters("rules.dlq")
	if len(source) != 1 || len(transform) != 1 {
		t.Fatalf("want one letter on each topic, got %+v and %+v", source, transform)
	}
	e2e.Equal(t, "the source's letter", source[0].Brief()+" "+orNull(source[0].OriginalData), `1 SOURCE MALFORMED {"i`)
	e2e.Equal(t, "its exact bytes", string(source[0].Value), `{"id"`)
	e2e.Contains(t, "its stack trace", orNull(source[0].Stacktrace), "MALFORMED")
	e2e.Equal(t, "the transform's letter", transform[0].Brief()+" "+orNull(transform[0].OriginalData),
		"3 TRANSFORM RULE_ERROR id NULL")
	e2e.Equal(t, "its stack trace", orNull(transform[0].Stacktrace), "NULL")
	const summary = "SELECT error_stage, original_data, stacktrace IS NOT NULL FROM "
	e2e.EqualList(t, "the common table", s.Rows(summary+"errors ORDER BY 1"), `SOURCE|{"i|1`, "TRANSFORM|NULL|0")
	e2e.EqualList(t, "the sink's table", s.Rows(summary+"refused"), `SINK|{"id":1}|0`)
}

func TestWithoutOriginalDataNoCopyIsKept(t *testing.T) {
	t.Parallel()
	const private = "Hush4711"
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE t (id int, name varchar(10) UNIQUE, born date, CONSTRAINT adult CHECK (id < 100))",
			"INSERT INTO t (id, name) VALUES (1, '"+private+"')")
		var messages []string
		for _, form := range []string{
			`{"id":2,%s}`, `{"id":3,"mail":"%s"}`, `{"id":"%s"}`, `{"id":5,"name":"%s"}`, `{"id":6,"born":"%s"}`,
			`{"id":700,"name":"%s!"}`,
		} {
			messages = append(messages, fmt.Sprintf(form, private))
		}
		var output string
		for _, run := range []struct {
			mode string
			exit int
		}{{"ROUTE", 0}, {"LOG", 0}, {"DISABLE", 3}} {
			if run.mode == "DISABLE" {
				messages = messages[3:] // a duplicate, which the server's own error quotes
			}
			records := make([]*kgo.Record, len(messages))
			for i, message := range messages {
				records[i] = &kgo.Record{
					Key:     []byte(private),
					Value:   []byte(message),
					Headers: []kgo.RecordHeader{{Key: "who", Value: []byte(private)}},
				}
			}
			s.ProduceRecords(records...)
			s.WriteJob(e2e.Job{
				Env:       "error_handler { include_original_data = false, include_stacktrace = true, mode = " + run.mode + " }",
				Transform: `DataValidator { field_rules = [{ field_name = mail, rule_type = LENGTH, max_length = 2 }] }`,
			})
			output += s.Run("run").Expect(run.exit).Output()
		}
		e2e.Contains(t, "the logs", output, "MALFORMED", "RULE_ERROR", "BAD_VALUE", "DUPLICATE_KEY", "CHECK_FAILED")
		places := map[string]string{"the logs": output, "the status": s.Run("status").Expect(0, "DUPLICATE_KEY").Output()}
		for _, letter := range expectLetters(t, s, "0 SOURCE", "1 TRANSFORM", "2 SINK", "3 SINK DUPLICATE_KEY", "4 SINK",
			"5 SINK CHECK_FAILED") {
			if letter.OriginalData != nil || letter.Key != nil || letter.Value != nil || letter.Headers != nil {
				t.Errorf("a letter has some of its message: %+v", letter)
			}
		}
		for _, record := range s.Read(s.LetterTopic) {
			places["the topic"] += string(record.Value)
		}
		for _, table := range s.Tables() {
			if table != "t" {
				places[table] = strings.Join(s.Rows("SELECT * FROM "+table), "\n")
			}
		}
		e2e.Contains(t, "the stored letters", places["spillway_letters"], "DUPLICATE_KEY")
		for where, text := range places {
			expectAbsent(t, where, text, private)
			expectAbsent(t, where, text, base64.StdEncoding.EncodeToString([]byte(private)))
		}
	})
}
