package sqlsink

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/spillway/spillway/internal/sink"
)

// race has three members write at once what draw gives them, and returns what they log.
func (d database) race(t *testing.T, options string, keyless bool, draw func(r *rand.Rand, batch int) []string) string {
	t.Helper()
	const members, batches = 3, 4
	var logged bytes.Buffer
	log := slog.New(slog.NewTextHandler(&logged, nil))
	subjects := make([]*subject, members)
	for i := range subjects {
		subjects[i] = d.open(t, options)
		subjects[i].sink.log = log
	}
	r := rand.New(rand.NewPCG(1, 2))
	for batch := range batches {
		failures := make([]error, members)
		work := make([][]sink.Unit, members)
		for i := range work {
			work[i] = unitsOf(t, draw(r, batch)...)
			for k := range work[i] {
				work[i][k].Partition = int32(i)
				work[i][k].Keyless = keyless
			}
		}
		var running sync.WaitGroup
		for i, s := range subjects {
			running.Go(func() { failures[i] = s.try(t.Context(), work[i]) })
		}
		running.Wait()
		must(t, errors.Join(failures...))
	}
	return logged.String()
}

func TestUpsertsWithNoUniqueIndexLeaveNoDuplicates(t *testing.T) {
	t.Parallel()
	onServers(t, func(t *testing.T, d database) {
		t.Parallel()
		d.createTable(t, "id int, v int")
		d.race(t, "table = t, primary_keys = [id]", false, func(_ *rand.Rand, batch int) []string {
			return numbered(`{"id":#,"v":1}`, 20*batch, 20*batch+19)
		})
		d.holds(t, "SELECT COUNT(*) FROM t", "80")
	})
}

func TestADeleteAndALateUpsertDoNotPassEachOther(t *testing.T) {
	t.Parallel()
	onServers(t, func(t *testing.T, d database) {
		t.Parallel()
		d.createTable(t, "id int PRIMARY KEY, v int")
		member := 0
		d.race(t, versioned, false, func(_ *rand.Rand, batch int) []string {
			member++
			message := `{"id":#,"v":4}`
			if member%3 == 0 {
				message = `{"_":"-D","id":#,"v":5}`
			}
			return numbered(message, 100*batch, 100*batch+99)
		})
		d.holds(t, "SELECT COUNT(*) FROM t", "0")
	})
}

func TestKeysInEveryPartitionDoNotDeadlock(t *testing.T) {
	t.Parallel()
	const plain, partial, deletion = `{"to":"t","id":"#","v":1,"s":"a"}`, `{"to":"t","id":"#","v":2}`,
		`{"to":"t","_":"-D","id":"#"}`
	onServers(t, func(t *testing.T, d database) {
		t.Parallel()
		for name, c := range map[string]struct {
			key, options string
			messages     []string
			keyless      bool
		}{
			"upserts":       {key: "bigint", messages: []string{plain}},
			"text keys":     {key: "varchar(30)", messages: []string{plain}},
			"two tables":    {key: "bigint", messages: []string{plain, strings.Replace(plain, `"t"`, `"u"`, 1)}},
			"mixed changes": {key: "bigint", messages: []string{plain, partial, deletion}, keyless: d.engine != onPostgres},
			"versions":      {key: "bigint", options: ", version_field = v", messages: []string{plain}, keyless: true},
		} {
			t.Run(name, func(t *testing.T) {
				columns := "id " + c.key + " PRIMARY KEY, v int, s varchar(9)"
				d.createTable(t, columns)
				d.exec(t, "DROP TABLE IF EXISTS u", "CREATE TABLE u ("+columns+")")
				options := `table = "${field:to}", tables = [t, u], primary_keys = [id]` + c.options
				logged := d.race(t, options, c.keyless, func(r *rand.Rand, _ int) (messages []string) {
					for range 600 {
						id := 1<<60 + r.IntN(900) // too close for a float to tell apart
						messages = append(messages, strings.Replace(pick(r, c.messages...), "#", fmt.Sprint(id), 1))
					}
					return messages
				})
				equal(t, "the log", logged, "")
			})
		}
	})
}

func TestTheVictimOfADeadlockStartsAgainAtOnce(t *testing.T) {
	t.Parallel()
	onServers(t, func(t *testing.T, d database) {
		t.Parallel()
		// Inserts cannot be reordered here, as the server numbers them.
		d.createTable(t, "serial_no serial, id int PRIMARY KEY")
		d.race(t, "table = t, on_duplicate = skip", false, func(r *rand.Rand, batch int) []string {
			messages := numbered(`{"id":#}`, 50*batch, 50*batch+49)
			r.Shuffle(len(messages), func(i, k int) { messages[i], messages[k] = messages[k], messages[i] })
			return messages
		})
		d.holds(t, "SELECT COUNT(*) FROM t", "200")
	})
}
