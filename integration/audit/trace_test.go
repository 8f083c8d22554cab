//go:build integration

package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

type event struct {
	Topic        string `json:"source_topic"`
	Partition    int    `json:"source_partition"`
	Offset       int    `json:"source_offset"`
	Outcome      string
	Reason       string
	ErrorID      string `json:"error_id"`
	Tables       []string
	OtherVersion bool                         `json:"other_job_version"`
	TableRows    []struct{ Agreement string } `json:"table_rows"`
}

func trace(t *testing.T, s *e2e.Sandbox, flags ...string) (events []event, briefs []string) {
	t.Helper()
	for line := range strings.Lines(s.Run("trace", append(flags, "--json")...).Expect(0).Stdout) {
		var e event
		decode(t, line, &e)
		events = append(events, e)
		briefs = append(briefs, strings.TrimSpace(fmt.Sprint(e.Offset, " ", e.Outcome, " ", strings.Join(e.Tables, ","))))
	}
	return events, briefs
}

func TestATraceTellsWhatBecameOfEachRow(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		j := e2e.Job{
			Transform: `Sql { query = "select id, upper(name) as name, n from dual where name <> 'test'" }`,
			Sink:      upsert.Sink + ", version_field = n",
		}
		s := job(t, o, j, people, `{"id":7,"name":"ann","n":2}`, `{"id":8,"name":"bo","n":1}`, `{"id":7,"name":"test","n":3}`,
			`{"id":7,"name":"late","n":1}`, `{"id":7,"name":"bad","n":99}`, `{"id": 7, "name":`)
		s.Produce(`{"id":7,"name":"next","n":5}`)
		events, briefs := trace(t, s, "--where", "id=7")
		e2e.EqualList(t, "events", briefs, "0 written t", "2 filtered", "3 filtered", "4 rejected", "5 rejected", "6 unread")
		e2e.Equal(t, "why", events[1].Reason, "transform 1 (Sql): WHERE name <> 'test' is not true")
		e2e.Equal(t, "why", events[2].Reason, "the table had a newer version")
		e2e.Equal(t, "the letter", events[3].ErrorID, s.Letters()[0].ID)
		e2e.Equal(t, "the row", events[5].TableRows[0].Agreement, "agrees")
		e2e.EqualList(t, "reasons", s.Rows("SELECT reason, filtered FROM spillway_filtered ORDER BY reason"),
			events[2].Reason+"|1", events[1].Reason+"|1")

		s.Act(0, "replay", "--id", events[3].ErrorID, "--set", "n=4")
		s.Run("trace", "--offset", "0:4", "--explain").Expect(0, `after transform 1 (Sql): {"id":7,"name":"BAD","n":99}`,
			"its letter is replayed", "the replay wrote it to t", "now has id=7 name=BAD n=4", "That agrees")
		s.Exec("UPDATE t SET name = 'x' WHERE id = 8")
		s.Run("trace", "--where", ` name = "bo"`).Expect(0, "written to t", "the topic has BO, and the table x")

		j.Transform = ""
		s.WriteJob(j)
		s.DeleteRecords(s.Name, 0, 1)
		s.Run("trace", "--where", "id=8").Expect(0, "Another version of the job file", "no longer has the messages")
		s.Run("trace", "--where", "id=8", "--until", "2020-01-01").Expect(0, "No message matches")
		s.Run("trace").Expect(2, "where, key or offset")
		s.Run("trace", "--offset", "5").Expect(2, "PARTITION:OFFSET")
		s.Run("trace", "--offset", "3:5").Expect(2, "no such partition")
	})
}

func TestATraceSaysOfEachRowWhatItLacks(t *testing.T) {
	t.Parallel()
	s := job(t, e2e.Embedded(t), upsert, people, `{"id":1,"name":"ann","n":99}`, `{"id":2,"name":"ann","n":99}`,
		`{"id":3,"name":"ann","n":1}`)
	s.Act(0, "replay", "--search", `"id":1`, "--set", "n=1")
	s.Exec("DELETE FROM t WHERE id = 3")
	s.Run("trace", "--where", "name=ann", "--table", strings.ToUpper(s.Name)).Expect(0,
		"id=1 name=ann n=1\n  That agrees with the topic.",
		"no row with id=2.\n  That agrees with the messages that were written. A rejected message",
		"the row is missing.\n  To repair it, run: spillway verify ", " --table t --repair\n",
		"spillway dlq show "+s.JobFile+" "+s.Queue()[0].ID)

	s.Run("trace", "--where", "name=ann", "--table", s.Name[1:]).Expect(0, "from a source table or a topic named")
	s.Run("trace", "--where", "nme=ann").Expect(0, "No row that was read has a field named nme.")
	e2e.Equal(t, "for another value", s.Run("trace", "--where", "name=bo").Expect(0).Stdout, "No message matches.\n")

	s.DLQ("list", "--table", "t").Expect(0, "No letter matches", "use --target")
	s.DLQ("stats", "--target", s.Name).Expect(0, "No letter matches", "use --table")
	e2e.Equal(t, "letters for the table", len(s.Queue("--target", "t")), 1)
	e2e.Equal(t, "letters for another", len(s.Queue("--target", "u")), 0)
}

func TestATraceByKeyReadsOnlyItsPartitionIfTheKeyIsThere(t *testing.T) {
	t.Parallel()
	o := e2e.Embedded(t)
	o.Partitions = 3
	s := job(t, o, upsert, people)
	// Java's producer gives the key "abc" to partition 0 of 3.
	s.ProduceRecords(
		&kgo.Record{Partition: 0, Key: []byte("abc"), Value: []byte(`{"id":1}`)},
		&kgo.Record{Partition: 1, Key: []byte("abc"), Value: []byte(`{"id":2}`)},
		&kgo.Record{Partition: 2, Key: []byte(`{"id":3}`), Value: []byte(`{"id":3}`)},
	)
	s.Run("run").Expect(0)
	events, _ := trace(t, s, "--key", "abc")
	if len(events) != 1 || events[0].Partition != 0 {
		t.Errorf("events: %+v", events)
	}
	s.Run("trace", "--key", "3").Expect(0, "written to t", "now has id=3")
}

func TestATraceReadsTheOtherPartitionsBeforeItCallsARowDifferent(t *testing.T) {
	t.Parallel()
	o := e2e.Embedded(t)
	o.Partitions = 2
	s := job(t, o, upsert, people)
	for partition, name := range []string{"old", "new"} {
		s.ProduceRecords(&kgo.Record{Partition: int32(partition), Value: fmt.Appendf(nil, `{"id":1,"name":%q}`, name)})
		s.Run("run").Expect(0)
	}
	events, briefs := trace(t, s, "--offset", "0:0")
	e2e.EqualList(t, "events", briefs, "0 written t")
	e2e.Equal(t, "the row", events[0].TableRows[0].Agreement, "agrees")
}
