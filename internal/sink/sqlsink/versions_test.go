package sqlsink

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/sink/sinktest"
)

const versioned = "table = t, primary_keys = [id], version_field = v"

// openForEvents is open for a source of change events, in which an insert says that the row is new.
func (d database) openForEvents(t failer, options string) *subject {
	s := d.open(t, "schema_save_mode = IGNORE\n"+options)
	s.sink.options.Source.Feeds[0].Format.Name = format.DebeziumJSON
	return s
}

func TestVersionsOrderDeletes(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		columns, options string
		events           bool
		messages         []string
		// elsewhere are the messages that come from a second partition.
		elsewhere      []int
		verdicts, rows string
	}{
		"a late update stays deleted, and an older delete removes nothing": {
			messages: []string{
				`{"id":1,"v":5}`, `{"_":"-D","id":1,"v":5}`, `{"_":"+U","id":1,"v":4}`, `{"_":"+U","id":1,"v":5}`,
				`{"id":2,"v":9}`, `{"_":"-D","id":2,"v":3}`,
			},
			verdicts: "2:skipped 3:skipped 5:skipped", rows: "2",
		},
		"a delete that comes before its row is remembered at its highest": {
			messages: []string{
				`{"_":"-D","id":1,"v":10}`, `{"_":"-D","id":1,"v":2}`, `{"id":1,"v":9}`,
				`{"_":"-D","id":2,"v":9}`, `{"id":2,"v":10}`,
			},
			verdicts: "2:skipped", rows: "2",
		},
		"a delete with no version takes the row's": {
			messages: []string{
				`{"id":1,"v":5}`, `{"_":"-D","id":1}`, `{"id":1,"v":4}`, `{"id":2,"v":5}`, `{"_":"-D","id":2,"v":0}`,
				`{"id":2,"v":4}`, `{"id":2,"v":6}`, `{"_":"-D","id":3,"v":0}`, `{"id":3,"v":-1}`,
			},
			verdicts: "2:skipped 5:skipped", rows: "2 3",
		},
		"a default that is filled in is no version": {
			columns:  "id int PRIMARY KEY, v int NOT NULL DEFAULT 100",
			messages: []string{`{"id":1,"v":105}`, `{"_":"-D","id":1,"v":100}`},
		},
		"nor is a 1 among blanks": {
			columns: "id int PRIMARY KEY, v int, s varchar(9)",
			messages: []string{
				`{"id":1,"v":5}`, `{"_":"-D","id":1,"v":1,"s":""}`, `{"id":2,"v":5}`, `{"_":"-D","id":2,"v":1,"s":"real"}`,
			},
			verdicts: "3:skipped", rows: "2",
		},
		"nor is the epoch": {
			columns: "id int PRIMARY KEY, v timestamp(6) NULL",
			messages: []string{
				`{"id":1,"v":"2024-01-02 03:04:05.25"}`, `{"_":"-D","id":1,"v":0}`, `{"id":1,"v":"2024-01-02 03:04:05.125"}`,
				`{"id":2,"v":"2024-01-02 03:04:05"}`, `{"_":"-D","id":2,"v":"1970-01-01T00:00:00Z"}`,
				`{"id":2,"v":"2024-01-02 03:04:05.5"}`,
			},
			verdicts: "2:skipped", rows: "2",
		},
		"a version is rounded as its column rounds it": {
			columns:  "id int PRIMARY KEY, v timestamp(0) NULL",
			messages: []string{`{"id":1,"v":"2024-01-02 03:04:05.75"}`, `{"_":"-D","id":1,"v":"2024-01-02 03:04:05.75"}`},
		},
		"text is compared as text": {
			columns: "id int PRIMARY KEY, v varchar(9)",
			messages: []string{
				`{"id":1,"v":"9"}`, `{"_":"-D","id":1,"v":""}`, `{"id":1,"v":"10"}`,
				`{"_":"-D","id":2,"v":"10"}`, `{"id":2,"v":"9"}`,
			},
			verdicts: "2:skipped", rows: "2",
		},
		"keys and versions follow their collation": {
			columns: "id FOLDED PRIMARY KEY, v FOLDED",
			messages: []string{
				`{"_":"-D","id":"ab","v":"B"}`, `{"id":"AB","v":"a"}`, `{"_":"-D","id":"cd","v":"a"}`, `{"id":"CD","v":"B"}`,
			},
			verdicts: "1:skipped", rows: "CD",
		},
		"keys that differ are not confused": {
			columns:  "id decimal(5,2) PRIMARY KEY, v int",
			messages: []string{`{"_":"-D","id":1.50,"v":5}`, `{"id":1.5,"v":4}`, `{"id":15.25,"v":4}`},
			verdicts: "1:skipped", rows: "15.25",
		},
		"a version that cannot be read is rejected": {
			messages: []string{`{"id":1,"v":5}`, `{"_":"-D","id":1,"v":"six"}`},
			verdicts: "1:BAD_VALUE(v)", rows: "1",
		},
		"a change with no version applies": {
			messages: []string{`{"_":"-D","id":1,"v":5}`, `{"id":1}`, `{"_":"-D","id":2,"v":5}`, `{"id":2,"v":null}`},
			rows:     "1 2",
		},
		"a move deletes its old key, and does not undo a delete of its new one": {
			messages: []string{
				`{"id":1,"v":4}`, `[{"_":"-U","id":1},{"_":"+U","id":2,"v":5}]`, `{"_":"+U","id":1,"v":4}`,
				`{"id":3,"v":1}`, `{"_":"-D","id":4,"v":9}`, `[{"_":"-U","id":3},{"_":"+U","id":4,"v":2}]`,
				`[{"_":"-U","id":2},{"_":"+U","id":1,"v":5}]`,
			},
			verdicts: "2:skipped", rows: "1",
		},
		"a delete that is rolled back is not remembered": {
			columns:  "id int PRIMARY KEY, v int CHECK (v < 99)",
			messages: []string{`[{"_":"-D","id":1,"v":5},{"id":2,"v":99}]`, `{"id":1,"v":4}`},
			verdicts: "0:CHECK_FAILED", rows: "1",
		},
		"a row that is created again starts its versions again": {
			events: true,
			messages: []string{
				`{"id":1,"v":5}`, `{"_":"-D","id":1,"v":5}`, `{"id":1,"v":1}`, `{"_":"+U","id":1,"v":3}`,
				`{"id":2,"v":1}`, `{"_":"-D","id":2,"v":1}`, `{"id":2,"v":1}`,
			},
			rows: "1 2",
		},
		"a late snapshot is no new row": {
			events:   true,
			messages: []string{`{"id":1,"v":5}`, `{"_":"-D","id":1,"v":5}`, `{"id":1,"v":4}`},
			verdicts: "2:skipped",
		},
		"a default beside real values has two readings": {
			columns: "id int PRIMARY KEY, v int DEFAULT 1, s varchar(9)",
			messages: []string{
				`{"id":1,"v":3}`,
				`{"_":"-D","id":1,"v":1,"s":"real"}`,
				`{"id":2,"v":1}`,
				`{"_":"-D","id":2,"v":1,"s":"real"}`,
			},
			verdicts: "1:BAD_VALUE(v)",
			rows:     "1",
		},
		"so does a plain message with a first version": {
			messages: []string{`{"id":1,"v":5}`, `{"_":"-D","id":1}`, `{"id":1,"v":1}`, `{"id":1,"v":2}`},
			rows:     "1",
		},
		"an insert from another partition is late": {
			events:    true,
			messages:  []string{`{"_":"+U","id":1,"v":2}`, `{"_":"-D","id":1,"v":2}`, `{"id":1,"v":1}`},
			elsewhere: []int{2}, verdicts: "2:skipped",
		},
		"even without upserts": {
			events: true, options: ", enable_upsert = false",
			messages:  []string{`{"_":"-D","id":1,"v":2}`, `{"id":1,"v":1}`, `{"id":2,"v":1}`},
			elsewhere: []int{1}, verdicts: "1:skipped", rows: "2",
		},
		"an insert that may be either is rejected": {
			events:   true,
			messages: []string{`{"_":"-D","id":1,"v":5}`, `{"id":1,"v":1}`},
			verdicts: "1:BAD_VALUE(v)",
		},
	}
	onAll(t, func(t *testing.T, d database) {
		t.Parallel()
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				d.createTable(t, cmp.Or(c.columns, "id int PRIMARY KEY, v int"))
				for _, batch := range []int{1, len(c.messages)} {
					units := unitsOf(t, c.messages...)
					for _, place := range c.elsewhere {
						units[place].Partition = 1
					}
					open := d.openForEvents
					if !c.events {
						open = func(t failer, options string) *subject { return d.open(t, options) }
					}
					s := open(t, versioned+c.options)
					d.exec(t, "DELETE FROM t", "DELETE FROM spillway_deletes")
					for part := range slices.Chunk(units, batch) {
						s.writer = s.sink.NewWriter() // only the database remembers
						must(t, s.try(t.Context(), part))
					}
					equal(t, fmt.Sprint("verdicts in batches of ", batch), withoutCheckedColumns(sinktest.Verdicts(units)), c.verdicts)
					d.holds(t, "SELECT id FROM t ORDER BY id", c.rows)
				}
			})
		}
	})
}

// Whatever their order, the changes of a row must end in the newest of them.
func TestShuffledVersionsEndInTheNewest(t *testing.T) {
	onAll(t, func(t *testing.T, d database) {
		d.createTable(t, "id FOLDED PRIMARY KEY, v int")
		s := d.open(t, versioned)
		checkFewer(t, 5, func(t *rapid.T) {
			r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
			d.exec(t, "DELETE FROM t", "DELETE FROM spillway_deletes")
			var messages, want []string
			for id := range 20 {
				last := 10*id + 2 + r.IntN(6)
				isDeleted := false
				for v := 10*id + 2; v <= last; v++ {
					kind := pick(r, "+U", "+U", "-D")
					isDeleted = kind == "-D"
					messages = append(messages, fmt.Sprintf(`{"_":%q,"id":"%s%d","v":%d}`, kind, pick(r, "k", "K"), id, v))
				}
				if !isDeleted {
					want = append(want, fmt.Sprint(last))
				}
			}
			r.Shuffle(len(messages), func(i, k int) { messages[i], messages[k] = messages[k], messages[i] })
			for part := range slices.Chunk(messages, pick(r, 7, 100)) {
				s.write(t, part...)
			}
			equal(t, "versions", fmt.Sprint(d.lines(t, "SELECT v FROM t ORDER BY v")), fmt.Sprint(want))
		})
	})
}

func TestADeleteIsForgottenAfterTheStatedTime(t *testing.T) {
	t.Parallel()
	onAll(t, func(t *testing.T, d database) {
		d.createTable(t, "id int PRIMARY KEY, v int")
		age := func(by time.Duration) {
			d.exec(t, fmt.Sprint("UPDATE spillway_deletes SET deleted_at = deleted_at - ", by.Milliseconds()))
		}
		s := d.open(t, versioned)
		s.write(t, `{"_":"-D","id":1,"v":5}`, `{"_":"-D","id":2,"v":5}`)
		age(7*24*time.Hour - time.Hour)
		equal(t, "within a week", sinktest.Verdicts(s.write(t, `{"id":1,"v":4}`)), "0:skipped")
		age(2 * time.Hour)
		longer := d.open(t, versioned+", remember_deletes = 30d")
		equal(t, "within the job's own time", sinktest.Verdicts(longer.write(t, `{"id":1,"v":4}`)), "0:skipped")
		equal(t, "after a week", sinktest.Verdicts(s.write(t, `{"id":1,"v":4}`)), "")
		d.holds(t, "SELECT COUNT(*) FROM spillway_deletes", "0")
	})
}

func TestATrialRemembersItsOwnDeletes(t *testing.T) {
	t.Parallel()
	d := newSQLite(t)
	d.createTable(t, "id int PRIMARY KEY, v int")
	s := d.open(t, versioned)
	units := unitsOf(t, `{"_":"-D","id":1,"v":5}`, `{"id":1,"v":4}`)
	must(t, s.db.InTx(t.Context(), func(tx *db.Tx) error {
		trial := &Trial{Writer: s.writer, Tx: tx}
		must(t, trial.Write(t.Context(), units[:1]))
		return trial.Write(t.Context(), units[1:])
	}))
	equal(t, "verdicts", sinktest.Verdicts(units), "1:skipped")
	d.holds(t, "SELECT COUNT(*) FROM spillway_deletes", "0")
}
