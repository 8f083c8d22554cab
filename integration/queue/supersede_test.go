//go:build integration

package queue

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

const (
	quantities         = "CREATE TABLE t (id int PRIMARY KEY, qty int)"
	declaredQuantities = "schema { fields { id = int, qty = int } }"
	// A street that is no number is rejected before the server sees its row, even by SQLite.
	visits = "CREATE TABLE t (id int PRIMARY KEY, street int, visits int, v int)"
)

func quantity(id int, qty string) string { return fmt.Sprintf(`{"id":%d,"qty":%s}`, id, qty) }

func TestAMessagesKeyStandsForTheRowsOnlyWhereThatIsShown(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t), e2e.Job{Source: declaredQuantities, Sink: upsert}, quantities)
	s.ProduceRecords(
		keyed("customer-7", quantity(1, `"two"`)), keyed("customer-7", quantity(2, "5")),
		keyed("event-1", quantity(7, `"two"`)), keyed("event-2", quantity(7, "5")),
		// A customer's number is also one of its orders' by chance.
		keyed("3", quantity(4, `"two"`)), keyed("3", quantity(3, "5")),
		keyed(`{"id":8}`, quantity(8, `"two"`)), keyed(`{"id":8}`, quantity(8, "5")))
	s.Run("run").Expect(0)
	e2e.EqualList(t, "before the replay", s.Statuses(), "pending", "pending", "pending", "superseded")
	want := e2e.Outcome{Selected: 3, Done: 3, Replayed: 2, Superseded: 1}
	e2e.Equal(t, "the dry run", s.Act(0, "replay", "--set", "qty=2", "--dry-run"), want)
	e2e.Equal(t, "the replay", s.Act(0, "replay", "--set", "qty=2"), want)
	expectRows(t, s, "1|2", "2|5", "3|5", "4|2", "7|5", "8|5")
}

func TestALetterWaitsIfTheTopicCannotTellWhatCameAfterIt(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, e2e.Job{Source: declaredQuantities, Sink: upsert}, quantities)
	s.ProduceRecords(
		keyed("event-1", quantity(7, `"two"`)), keyed("event-2", quantity(7, "5")),
		keyed("8", quantity(8, `"two"`)), keyed(`{"id":9}`, quantity(9, `"two"`)),
		keyed("10", quantity(10, `"two"`)), keyed("10", quantity(10, "5")))
	s.Run("run").Expect(0)
	s.DeleteRecords(s.Name, 0, 6)
	s.DLQ("replay", "--yes", "--set", "qty=2").
		Expect(3, "2 replayed, 1 superseded", "1 could not be tried", "no longer has", "--force")
	expectRows(t, s, "7|5", "8|2", "9|2", "10|5")
	e2e.EqualList(t, "the statuses", s.Statuses(), "pending", "replayed", "replayed", "superseded")
}

func TestALaterRowTakesOnlyTheColumnsThatItSets(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t), e2e.Job{Sink: upsert}, visits)
	consume(s, `{"id":1,"street":"x","visits":1}`, `{"id":1,"visits":2}`,
		`{"id":2,"street":"x","visits":1}`, `{"id":2,"visits":2}`, `{"id":2,"street":5}`)
	e2e.EqualList(t, "the statuses", s.Statuses(), "pending", "superseded")
	s.Act(0, "replay", "--set", "street=9")
	expectRows(t, s, "1|9|2|NULL", "2|5|2|NULL")
}

func TestVersionsDecideWhatIsLater(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := newJob(t, o, e2e.Job{Sink: upsert + ", version_field = v"}, visits,
			"INSERT INTO t VALUES (2, 1, 0, 1), (3, 1, 0, 7)")
		consume(s,
			`{"id":1,"street":"x","v":10}`, `{"id":1,"street":3,"v":9}`,
			`{"id":2,"street":"x","v":5}`, `{"id":2,"visits":2,"v":8}`,
			// These letters were out of date when they came.
			`{"id":3,"street":"x","v":5}`, `{"id":3,"visits":2,"v":8}`,
			`{"id":4,"street":1,"v":7}`, `{"id":4,"street":"x","v":5}`, `{"id":4,"visits":2,"v":8}`)
		e2e.Equal(t, "the replay", s.Act(0, "replay", "--set", "street=9"),
			e2e.Outcome{Selected: 4, Done: 4, Replayed: 2, Superseded: 2})
		expectRows(t, s, "1|9|NULL|10", "2|9|2|8", "3|1|2|8", "4|1|2|8")
	})
}

func TestAFieldWithNoColumnKeepsItsLetterOpen(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t), e2e.Job{Source: "schema = auto, unknown_fields = reject", Sink: upsert}, quantities)
	consume(s, `{"id":1,"qty":1,"colour":"red"}`, quantity(1, "2"))
	s.Exec("ALTER TABLE t ADD colour text")
	s.Act(0, "replay")
	expectRows(t, s, "1|2|red")
}

func TestALetterWaitsIfItsRowMovedWithoutItsColumns(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t), debezium, visits, "INSERT INTO t VALUES (1, 1, 0, 0)")
	consume(s, change("u", "null", `{"id":1,"street":"x"}`), change("u", `{"id":1}`, `{"id":2,"visits":1}`))
	s.DLQ("replay", "--yes", "--set", "street=9").Expect(3, "cannot be told apart")
	expectRows(t, s, "2|1|1|0")
}

func TestAQueryThatAddsUpSupersedesNothing(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t),
		e2e.Job{Sink: `query = "INSERT INTO t VALUES (:id, :qty) ON CONFLICT (id) DO UPDATE SET qty = qty + excluded.qty"`},
		quantities)
	consume(s, quantity(1, `"two"`), quantity(1, "5"))
	e2e.EqualList(t, "the statuses", s.Statuses(), "pending")
	s.Act(0, "replay", "--set", "qty=2", "--force")
	expectRows(t, s, "1|7")
}

func TestARowThatIsReadAgainHasOneOpenLetter(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, e2e.Job{}, keylessNotes)
	consume(s, note(1, "too long"))
	s.Run("reset", "--to", "earliest", "--yes").Expect(0)
	e2e.EqualList(t, "before it is read again", s.Statuses(), "pending")
	s.Run("run").Expect(0)
	e2e.Equal(t, "open letters", len(s.Queue()), 1)

	allowLongNotes(s)
	s.Run("reset", "--to", "earliest", "--yes").Expect(0)
	s.Run("run").Expect(0)
	e2e.Equal(t, "the replay", s.Act(0, "replay"), e2e.Outcome{})
	expectRows(t, s, "1|too long")
}

func TestAnOlderRowThatIsReadAgainSupersedesNothing(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, e2e.Job{Sink: upsert}, keyedNotes)
	consume(s, note(1, "old"), note(1, "the newest"))
	s.Run("reset", "--to", "earliest", "--yes").Expect(0)
	// The job stops before the letter's row, having written the older one again.
	s.WriteJob(e2e.Job{Sink: upsert, Env: "error_handler.mode = DISABLE"})
	s.Run("run").Expect(3)
	allowLongNotes(s)
	s.Act(0, "replay")
	expectRows(t, s, "1|the newest")
}

func TestALaterRowSupersedesUnderAnyCollation(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		s := e2e.New(t, o)
		key := "varchar(9) COLLATE utf8mb4_roman_ci"
		first := "iulius"
		second := "julius"
		if o.SQL.IsPostgres() {
			s.Exec("CREATE COLLATION shifted (provider = icu, locale = 'und-u-ka-shifted', deterministic = false)")
			key = "text COLLATE shifted"
			first = "ab"
			second = "a-b"
		}
		s.Exec("CREATE TABLE t (id " + key + " PRIMARY KEY, qty int)")
		s.WriteJob(e2e.Job{Sink: upsert})
		consume(s, `{"id":"`+first+`","qty":"two"}`, `{"id":"other","qty":"two"}`, `{"id":"`+second+`","qty":5}`)
		e2e.EqualList(t, "the statuses", s.Statuses(), "superseded", "pending")
	})
}

func TestALaterRowThatChangedNothingIsNotOverwritten(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{SQL: testenv.PostgresServer(t)}, e2e.Job{Sink: upsert}, quantities,
		"INSERT INTO t VALUES (1, 5)",
		"CREATE TRIGGER quiet BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()")
	consume(s, quantity(1, `"two"`), quantity(1, "5"))
	s.DLQ("replay", "--yes", "--set", "qty=2").Expect(3, "cannot be told apart")
	expectRows(t, s, "1|5")
}

func TestALaterRowThatTheJobNoLongerReadsIsNotOverwritten(t *testing.T) {
	t.Parallel()
	separated := func(delimiter string) e2e.Job {
		return e2e.Job{
			Source: fmt.Sprintf("format = text, field_delimiter = %q, %s", delimiter, declaredQuantities),
			Sink:   upsert,
		}
	}
	s := newJob(t, e2e.Embedded(t), separated(","), quantities)
	s.ProduceRecords(keyed("1", "1;2"), keyed("1", "1,5"), keyed("a", "2;2"), keyed("b", "2,5"))
	s.Run("run").Expect(0)
	s.WriteJob(separated(";"))
	e2e.Equal(t, "the replay", s.Act(3, "replay"), e2e.Outcome{Selected: 2, Done: 2, Superseded: 1, Skipped: 1})
	expectRows(t, s, "1|5", "2|5")
}

func TestARowThatWasNeverWrittenSupersedesNothing(t *testing.T) {
	t.Parallel()
	const small = "CREATE TABLE t (id int PRIMARY KEY, qty int CHECK (qty < 9))"
	j := e2e.Job{Source: declaredQuantities, Sink: upsert}
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := newJob(t, o, j, small)
		consume(s, quantity(1, `"two"`), quantity(1, "50"), quantity(2, `"two"`))
		s.Act(0, "ignore", "--stage", "SINK")
		s.Act(0, "purge")
		s.Produce(quantity(2, "5"))
		s.Run("reset", "--to", "latest", "--yes").Expect(0)
		s.DLQ("replay", "--yes", "--set", "qty=2").
			Expect(3, "1 replayed, 0 superseded", "nothing tells whether it was written")
		expectRows(t, s, "1|2")
	})
	logging := j
	logging.Env = "sink_error_handler.mode = LOG"
	s := newJob(t, e2e.Embedded(t), logging, small)
	consume(s, quantity(1, `"two"`), quantity(1, "50"))
	s.DLQ("replay", "--yes", "--set", "qty=2").Expect(3, "nothing tells whether it was written")
}

func TestAnUpdateThatMissedARejectedInsertIsNotUndone(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t), e2e.Job{Source: debezium.Source, Sink: upsert + ", enable_upsert = false"}, quantities)
	consume(s, change("c", "null", quantity(1, `"two"`)), change("u", "null", quantity(1, "5")))
	s.DLQ("replay", "--yes", "--set", "qty=2").Expect(3, "cannot be told apart")
}

func TestACopiedJobFileDoesNotReplayIntoItsOwnTable(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, e2e.Job{Streaming: true}, quantities, "CREATE TABLE u (id int, qty int)")
	s.Produce(quantity(1, `"two"`))
	s.StartMember()
	e2e.Eventually(t, "the letter", func() bool { return s.Count("errors") == 1 })
	s.WriteJob(e2e.Job{Streaming: true, Sink: "table = u"})
	s.DLQ("replay", "--yes", "--set", "qty=2").Expect(2)
	e2e.Equal(t, "rows in the copy's table", s.Count("u"), 0)
}

func TestANestedRowWithExtraPartsIsRejected(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t),
		e2e.Job{Source: "format = text, schema { fields { id = int, r { a = string, b = string } } }"},
		"CREATE TABLE t (id int, r text)")
	consume(s, "1,x\x02y", "2,x\x02y\x02z")
	expectRows(t, s, `1|{"a":"x","b":"y"}`)
	e2e.Equal(t, "the letter", s.Queue()[0].Code, "MALFORMED")
}

func TestATombstoneThatIsReadAgainBuriesNoLaterRow(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, e2e.Job{Sink: upsert + ", version_field = v, delete_on_tombstone = true"}, visits)
	tombstone := keyed("1", "")
	tombstone.Value = nil
	s.ProduceRecords(keyed("1", `{"id":1,"v":5}`), tombstone)
	consume(s, `{"id":1,"street":9,"v":6}`, `{"id":1,"visits":2,"v":7}`)
	s.Run("reset", "--to", "earliest", "--yes").Expect(0)
	s.Run("run").Expect(0)
	expectRows(t, s, "1|9|2|7")
}

func TestATombstoneThatIsRejectedWhenReadAgainResetsNoLaterColumn(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t), e2e.Job{Sink: upsert + ", version_field = v, delete_on_tombstone = true"},
		visits, "CREATE TABLE kids (parent int REFERENCES t (id))")
	s.ProduceRecords(keyed(`{"id":1}`, `{"id":1,"v":1}`), &kgo.Record{Key: []byte(`{"id":1}`)},
		keyed(`{"id":1}`, `{"id":1,"street":5,"v":2}`), keyed(`{"id":1}`, `{"id":1,"visits":6,"v":3}`))
	s.Run("run").Expect(0)
	s.Exec("INSERT INTO kids VALUES (1)")
	s.Run("reset", "--to", "1", "--yes").Expect(0)
	s.Run("run").Expect(0)
	e2e.EqualList(t, "the statuses", s.Statuses(), "pending")
	s.Act(0, "replay")
	expectRows(t, s, "1|5|6|3")
}

func TestAReplayRightAfterAResetKnowsTheRowsBeyondThePosition(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t), e2e.Job{Source: declaredQuantities, Sink: upsert}, quantities)
	consume(s, quantity(1, `"two"`), quantity(1, "5"))
	s.Run("reset", "--to", "1", "--yes").Expect(0)
	e2e.Equal(t, "the replay", s.Act(0, "replay", "--set", "qty=2"), e2e.Outcome{Selected: 1, Done: 1, Superseded: 1})
	expectRows(t, s, "1|5")
}
