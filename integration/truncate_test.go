//go:build integration

package integration_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

const (
	debeziumSource = "format = debezium_json, schema = auto"
	shortTextTable = "CREATE TABLE t (id int PRIMARY KEY, s varchar(3) CHECK (length(s) <= 3))"
)

// logged returns an event of a PostgreSQL table. Its row is empty for a truncate.
func logged(table string, lsn int, op, row string) string {
	source := fmt.Sprintf(`"source":{"connector":"postgresql","db":"shop","schema":"public","table":%q,"lsn":%d}`, table,
		lsn)
	switch op {
	case "t":
		return `{"op":"t",` + source + "}"
	case "d":
		return `{"op":"d","before":` + row + "," + source + "}"
	default:
		return fmt.Sprintf(`{"op":%q,"after":%s,%s}`, op, row, source)
	}
}

func created(lsn, id int, text string) string {
	return logged("t", lsn, "c", fmt.Sprintf(`{"id":%d,"s":%q}`, id, text))
}

func truncate(lsn int) string { return logged("t", lsn, "t", "") }

func produceTo(s *e2e.Sandbox, partition int32, messages ...string) {
	var records []*kgo.Record
	for _, message := range messages {
		records = append(records, &kgo.Record{Partition: partition, Value: []byte(message)})
	}
	s.ProduceRecords(records...)
}

func TestATruncateRemovesExactlyTheRowsFromBeforeIt(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 3
		s := sandbox(t, o, shortTextTable)
		s.WriteJob(e2e.Job{Source: debeziumSource})
		// One partition runs ahead of the truncate, with a letter on each side of it.
		produceTo(s, 1, created(1, 1, "old"), created(2, 2, "old, long"), created(11, 3, "new"), created(12, 4, "new, long"))
		s.Run("run").Expect(0)
		s.Exec("DROP TABLE t", "CREATE TABLE t (id int PRIMARY KEY, s varchar(20))",
			"INSERT INTO t VALUES (1, 'old'), (3, 'new')")
		produceTo(s, 0, created(3, 5, "old"), truncate(10), created(13, 6, "new"))
		s.Run("run").Expect(0)
		expectRows(t, s, "3|new", "6|new")
		// Another lags behind it, and then has it delivered again.
		produceTo(s, 2, created(4, 7, "old"), created(14, 8, "new"), truncate(10))
		s.Run("run").Expect(0)
		expectRows(t, s, "3|new", "6|new", "8|new")
		e2e.Equal(t, "the ledger", s.Status().Ledger, e2e.Ledger{Consumed: 10, Written: 6, Filtered: 2, Rejected: 2})

		s.Act(0, "replay")
		e2e.EqualList(t, "the letters", s.Statuses(), "superseded", "replayed")
		want := []string{"3|new", "4|new, long", "6|new", "8|new"}
		expectRows(t, s, want...)
		for _, flags := range [][]string{{"--partition", "0"}, {}} {
			s.Run("reset", append(flags, "--to", "earliest", "--yes")...).Expect(0)
			s.Run("run").Expect(0)
			expectRows(t, s, want...)
		}
	})
}

func TestATruncateFollowsItsTable(t *testing.T) {
	t.Parallel()
	s := sandbox(t, e2e.Embedded(t), "CREATE TABLE x_t (id int PRIMARY KEY, v int)",
		"CREATE TABLE x_u (id int PRIMARY KEY, v int)")
	s.WriteJob(
		e2e.Job{
			Source:    debeziumSource,
			Transform: "TableRename { prefix = x_ }",
			Sink:      `table = "${table_name}", version_field = v`,
		},
	)
	s.Produce(
		logged("t", 1, "c", `{"id":1,"v":8}`), logged("t", 2, "d", `{"id":1,"v":9}`), logged("t", 3, "c", `{"id":2,"v":8}`),
		logged("u", 4, "c", `{"id":1,"v":1}`), truncate(5), logged("absent", 6, "t", ""),
		// The delete that is remembered from before the truncate has a higher version.
		logged("t", 7, "c", `{"id":1,"v":5}`))
	s.Run("run").Expect(0)
	e2e.EqualList(t, "the rows", s.Rows("SELECT 't', id, v FROM x_t UNION ALL SELECT 'u', id, v FROM x_u"), "t|1|5",
		"u|1|1")
	e2e.Equal(t, "the ledger", s.Status().Ledger, e2e.Ledger{Consumed: 7, Written: 6, Filtered: 1})
}

func TestATruncateIsPartOfARunThatIsAllOrNothing(t *testing.T) {
	t.Parallel()
	o := e2e.Embedded(t)
	o.Partitions = 2
	s := sandbox(t, o, shortTextTable)
	s.WriteJob(e2e.Job{Source: debeziumSource, Sink: "table = t, commit = ALL_OR_NOTHING"})
	produceTo(s, 0, created(1, 1, "old"), created(11, 2, "new"))
	produceTo(s, 1, created(2, 3, "old"), truncate(10), created(12, 4, "new"))
	s.Run("run").Expect(0)
	expectRows(t, s, "2|new", "4|new")
}

func TestCanalsTimesOrderATruncateUnlessTheyAreEqual(t *testing.T) {
	t.Parallel()
	o := e2e.Embedded(t)
	o.Partitions = 2
	s := sandbox(t, o, idTable)
	s.WriteJob(e2e.Job{Source: "format = canal_json, schema = auto"})
	insert := func(id, sentAt int) string {
		return fmt.Sprintf(`{"type":"INSERT","table":"t","data":[{"id":"%d"}],"ts":%d}`, id, sentAt)
	}
	produceTo(s, 0, `{"type":"TRUNCATE","table":"t","isDdl":true,"ts":5}`, insert(1, 5))
	produceTo(s, 1, insert(2, 4), insert(3, 6))
	s.Run("run").Expect(0)
	expectRows(t, s, "1", "3")
	produceTo(s, 1, insert(4, 5))
	s.Run("run").Expect(3, "do not say which", "offset 2")
	expectRows(t, s, "1", "3")
}

func TestAPauseVouchesForEventsThatHaveExpired(t *testing.T) {
	t.Parallel()
	o := e2e.Embedded(t)
	o.Partitions = 2
	s := sandbox(t, o, shortTextTable)
	s.WriteJob(e2e.Job{Source: debeziumSource})
	s.ProduceRecords(&kgo.Record{Partition: 1, Value: []byte(created(1, 1, "old")), Timestamp: time.Now().Add(-time.Hour)})
	produceTo(s, 1, created(11, 2, "new"))
	s.Run("run").Expect(0)
	s.DeleteRecords(s.Name, 1, 1)
	produceTo(s, 0, truncate(10))
	s.Run("run").Expect(0)
	expectRows(t, s, "2|new")
}

func TestATruncateThatCannotBeExactStopsTheJob(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		job e2e.Job
		// ahead is read from another partition before the truncate, and between is done after that.
		ahead    []string
		between  func(*e2e.Sandbox)
		truncate string
		says     string
	}{
		"no position": {truncate: `{"op":"t","source":{"db":"shop","schema":"public","table":"t"}}`,
			says: "do not say which"},
		"an unplaced event": {ahead: []string{`{"op":"c","after":{"id":2},"source":{"db":"shop","schema":"public","table":"t"}}`}, says: "do not say which"},
		"a shared table":    {ahead: []string{logged("u", 2, "c", `{"id":2}`)}, says: "also holds rows of shop.public.u"},
		"a query":           {job: e2e.Job{Sink: `query = "INSERT INTO t (id, s) VALUES (:id, :s)"`}, says: "has a query"},
		"a field's table":   {job: e2e.Job{Sink: `table = "${field:s}", tables = [t]`}, says: "a field chooses"},
		"state":             {job: e2e.Job{Transform: "Deduplicate { key_field = id }"}, says: "keeps state"},
		"kept deletes":      {job: e2e.Job{Transform: "FilterRowKind { exclude_kinds = [DELETE] }"}, says: "keeps deletes"},
		"expired events": {
			ahead: []string{created(11, 2, "new"), created(12, 3, "new")}, says: "no longer has",
			between: func(s *e2e.Sandbox) { s.DeleteRecords(s.Name, 1, 1) },
		},
		"a row that no longer fits": {
			ahead: []string{created(11, 2, "new")}, says: "is now CHECK",
			between: func(s *e2e.Sandbox) {
				s.Exec("CREATE TRIGGER no BEFORE INSERT ON t WHEN NEW.id = 2 BEGIN SELECT RAISE(ABORT, 'no'); END")
			},
		},
		"a repaired row": {
			ahead: []string{created(11, 2, "new"), logged("t", 12, "c", `{"id":"three"}`)}, says: "a replay has repaired that row",
			between: func(s *e2e.Sandbox) { s.Act(0, "replay", "--set", "id=3") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := e2e.Embedded(t)
			o.Partitions = 2
			s := sandbox(t, o, shortTextTable)
			c.job.Source = debeziumSource
			s.WriteJob(c.job)
			s.ProduceRecords(&kgo.Record{Key: []byte("1"), Value: []byte(created(1, 1, "t"))})
			produceTo(s, 1, c.ahead...)
			s.Run("run").Expect(0)
			if c.between != nil {
				c.between(s)
			}
			rows := s.Rows("SELECT * FROM t ORDER BY 1")
			produceTo(s, 0, cmp.Or(c.truncate, truncate(10)))
			s.Run("run").Expect(3, c.says, "on_truncate = SKIP")
			expectRows(t, s, rows...)

			c.job.Sink = cmp.Or(c.job.Sink, "table = t") + ", on_truncate = SKIP"
			s.WriteJob(c.job)
			s.Run("run").Expect(0)
			expectRows(t, s, rows...)
			e2e.Contains(t, "the first row", rows[0], "1|")
		})
	}
}
