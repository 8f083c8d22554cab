//go:build integration

package audit_test

import (
	"context"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

var seed = flag.Uint64("tamper.seed", 1, "the seed of the workloads and of the tampering")

// mode is one way of writing the table t.
type mode struct {
	name, source, sink string
	// key follows the type of id.
	key string
	// label is the column by which a finding names a row.
	label string
}

var modes = []mode{
	{name: "mirror", source: debezium, key: "PRIMARY KEY", label: "id"},
	{name: "versions", source: debezium, sink: "version_field = v", key: "PRIMARY KEY", label: "id"},
	{name: "soft_delete", source: debezium, sink: "write_mode = SOFT_DELETE", key: "PRIMARY KEY", label: "id"},
	{name: "history", source: debezium, sink: "write_mode = HISTORY", label: "_offset"},
	{name: "no_key", source: debezium, label: "id"},
	{name: "inserts", key: "PRIMARY KEY", label: "id"},
	{name: "inserts_with_no_key", label: "id"},
}

func (m mode) sandbox(t *testing.T, o e2e.Options, env string) *e2e.Sandbox {
	s := e2e.New(t, o)
	s.Exec("CREATE TABLE t (id int " + m.key + ", v int, name varchar(20), price decimal(8,2), n int CHECK (n < 90))")
	s.WriteJob(e2e.Job{Streaming: env != "", Env: env, Source: m.source, Sink: "table = t, " + m.sink})
	return s
}

const sourceRows = 40

// workload makes a source's changes. One in ten breaks the table's check.
type workload struct {
	mode
	random     *rand.Rand
	partitions int
	rows       map[int]string
	// deleted has the rows whose last change is a delete.
	deleted   map[int]bool
	changes   int
	truncates bool
}

func (m mode) workload(t *testing.T, partitions int) *workload {
	random := rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE([]byte(t.Name())))))
	return &workload{mode: m, random: random, partitions: partitions, rows: map[int]string{}, deleted: map[int]bool{}}
}

func (w *workload) next(count int) (records []*kgo.Record) {
	for range count {
		records = append(records, w.change())
	}
	return records
}

func (w *workload) change() *kgo.Record {
	w.changes++
	id := w.changes
	if w.source != "" {
		id = w.random.IntN(sourceRows)
	}
	n := w.random.IntN(100)
	if w.name == "no_key" {
		n %= 90 // an update of a row that is a letter would become one too
	}
	after := fmt.Sprintf(`{"id":%d,"v":%d,"name":"Name %d","price":%d.%03d,"n":%d}`,
		id, w.changes, w.random.IntN(1000), w.random.IntN(1000), w.random.IntN(1000), n)
	record := &kgo.Record{
		Partition: int32(id % w.partitions),
		Key:       fmt.Appendf(nil, `{"id":%d}`, id),
		Value:     []byte(after),
	}
	if w.source == "" {
		return record
	}
	before := w.rows[id]
	change := `"op":"u","before":` + before + `,"after":` + after
	w.rows[id] = after
	switch {
	case w.truncates && w.changes == 40:
		change = `"op":"t"`
		record.Key = nil
		clear(w.rows)
	case before == "":
		delete(w.deleted, id)
		change = `"op":"c","after":` + after
	case w.random.IntN(4) == 0:
		change = `"op":"d","before":` + before
		delete(w.rows, id)
		w.deleted[id] = true
	}
	record.Value = fmt.Appendf(nil, `{%s,"source":{"connector":"postgresql","schema":"public","table":"t","lsn":%d,`+
		`"ts_ms":%d}}`, change, w.changes, 1_700_000_000_000+w.changes)
	return record
}

// tamper changes some rows, each in one way, and returns the findings that must follow.
func (w *workload) tamper(s *e2e.Sandbox) (want []string) {
	// The row of a delete may have only its key, and so no value to change.
	isUnique := "1 = 1"
	switch w.name {
	case "history": // an offset may be in both partitions
		isUnique = "_partition = 0 AND n IS NOT NULL"
	case "soft_delete":
		isUnique = "n IS NOT NULL"
	}
	labels := s.Rows("SELECT " + w.label + " FROM t WHERE " + isUnique + " ORDER BY 1")
	w.random.Shuffle(len(labels), reflect.Swapper(labels))
	for i, label := range labels[:6] {
		where := " WHERE " + isUnique + " AND " + w.label + " = " + label
		switch {
		case i < 2:
			s.Exec("DELETE FROM t" + where)
			want = append(want, "missing "+label)
		case i == 2 && w.key == "":
			s.Exec("INSERT INTO t SELECT * FROM t" + where)
			want = append(want, "extra "+label)
		default:
			column, change, _ := strings.Cut([]string{"name UPPER(name)", "price price + 0.01", "n NULL"}[w.random.IntN(3)], " ")
			s.Exec("UPDATE t SET " + column + " = " + change + where)
			if w.key == "" && w.label == "id" { // with no key, that is another row
				want = append(want, "missing "+label)
			} else {
				want = append(want, "different "+label+" "+column)
			}
		}
	}
	if w.name != "mirror" {
		return want
	}
	for id := range w.deleted {
		s.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d, 1, 'back', 1, 1)", id))
		want = append(want, fmt.Sprint("extra ", id))
	}
	return want
}

func TestVerifyFindsExactlyWhatWasTamperedWith(t *testing.T) {
	t.Parallel()
	for _, m := range modes {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
				o.Partitions = 2
				s := m.sandbox(t, o, "")
				w := m.workload(t, o.Partitions)
				w.truncates = true
				s.ProduceRecords(w.next(150)...)
				s.Run("run").Expect(0)
				if pending := s.Queue(); len(pending) > 2 {
					s.DLQ("replay", "--yes", "--set", "n=7", "--id", pending[0].ID, "--id", pending[len(pending)-1].ID)
					s.Act(0, "ignore", "--id", pending[1].ID)
				}
				clean := expect(t, s)
				if clean.Checked < 20 || clean.Unknown+clean.Unchecked > 0 {
					t.Errorf("too little was checked: %+v", clean)
				}

				const all = "SELECT * FROM t WHERE name = name AND price = price AND n = n ORDER BY v, id"
				right := s.Rows(all)
				found := expect(t, s, w.tamper(s)...)
				repair(t, s)
				if found.Unknown == 0 { // a row that no message mentions stays
					e2e.EqualList(
						t,
						"the repaired rows",
						slices.Sorted(slices.Values(s.Rows(all))),
						slices.Sorted(slices.Values(right))...)
				}
			})
		})
	}
}

func TestVerifyAndRepairBesideTwoMembersAndReplays(t *testing.T) {
	t.Parallel()
	for _, m := range modes[:5] {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
				o.Partitions = 4
				s := m.sandbox(t, o, "parallelism = 1")
				w := m.workload(t, o.Partitions)
				s.StartMember()
				s.StartMember()
				s.ProduceRecords(w.next(50)...)
				e2e.Eventually(t, "two members and rows", func() bool { return s.GroupMembers(s.Group) == 2 && s.Count("t") > 0 })

				stop := w.keepWriting(t, s)
				first := verify(t, s)
				for range 3 {
					replay := s.StartDLQ(nil, "replay", "--yes", "--set", "n=7", "--rate", "100")
					// The rate leaves time for rows to change between the readings of topic and table.
					if r := verify(t, s, "--rate", "5000"); len(r.findings) > 0 {
						t.Fatalf("false alarms: %+v", r.findings)
					}
					replay.Wait()
				}
				if m.key != "" {
					for id := range sourceRows { // one statement would deadlock with the job
						s.Exec(fmt.Sprint("UPDATE t SET name = 'wrong' WHERE id = ", id))
					}
					verify(t, s, "--repair", "--yes", "--rate", "5000")
				}
				stop()
				e2e.Eventually(t, "no lag", func() bool { return slices.Equal(s.Committed(), s.Ends(s.Name)) })
				// A repair leaves alone what moves under it, but must never have put an older value there.
				last := verify(t, s)
				for _, f := range last.findings {
					if f.brief() != "different "+*f.Key["id"]+" name" || *f.Columns[0].Stored != "wrong" {
						t.Errorf("after the repair: %+v", f)
					}
				}
				if len(first.findings) > 0 || last.Partitions[0].To <= first.Partitions[0].To {
					t.Errorf("the job stood still, or there were false alarms: %+v, %+v", first, last)
				}
			})
		})
	}
}

// keepWriting produces a few hundred changes a second until it is stopped.
func (w *workload) keepWriting(t *testing.T, s *e2e.Sandbox) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	writing.Go(func() {
		for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
			s.ProduceRecords(w.next(3)...)
		}
	})
	stop = func() {
		cancel()
		writing.Wait()
	}
	t.Cleanup(stop)
	return stop
}
