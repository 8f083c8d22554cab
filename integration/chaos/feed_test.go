//go:build integration

package chaos

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// Each of the two topics has this many.
	partitions = 3
	// The table has no key, so a row that is written twice is there twice.
	keylessTable = "CREATE TABLE t (id BIGINT NOT NULL, qty INT, price INT, note VARCHAR(12), " +
		"CONSTRAINT priced CHECK (price >= 0))"
	// This one has no check, so that a batch may send only the last of a key's changes.
	keyedTable = "CREATE TABLE k (id BIGINT PRIMARY KEY, qty INT, price INT, note VARCHAR(12))"
	validator  = "DataValidator { field_rules = [{ field_name = qty, rule_type = RANGE, min_value = 1 }] }"
)

// feeder makes messages: mostly good rows, and some that each stage rejects. A fifth of them are change events.
type feeder struct {
	random                 *rand.Rand
	rowTopic, changesTopic string
	// keys is how many keys the change events are about.
	keys int
	// inserts and changes count what has been made so far.
	inserts, changes int
	// clean makes every row good.
	clean bool
}

func (f *feeder) made() int { return f.inserts + f.changes }

// next returns messages that hold at least so many rows.
func (f *feeder) next(rows int) []*kgo.Record {
	var records []*kgo.Record
	for goal := f.made() + rows; f.made() < goal; {
		if f.random.IntN(5) == 0 {
			records = append(records, f.change())
		} else {
			records = append(records, f.insert())
		}
	}
	return records
}

func (f *feeder) insert() *kgo.Record {
	record := &kgo.Record{Topic: f.rowTopic, Partition: f.random.Int32N(partitions)}
	switch dice := f.random.IntN(1000); {
	case dice < 2: // a tombstone
	case dice < 5 && !f.clean:
		record.Value = []byte(`{"id": "cut off`)
	case dice < 25:
		several := make([]string, 2+f.random.IntN(6))
		for i := range several {
			several[i] = f.newRow()
		}
		record.Value = []byte("[" + strings.Join(several, ",") + "]")
	default:
		record.Value = []byte(f.newRow())
	}
	return record
}

func (f *feeder) newRow() string {
	price := f.random.IntN(500)
	if f.random.IntN(1000) == 0 && !f.clean { // only the server can tell
		price = -1
	}
	f.inserts++
	return f.row(f.inserts, price)
}

// change keeps a key in one partition, as Debezium does. No two changes have the same price, so a stale row shows.
func (f *feeder) change() *kgo.Record {
	const source = `"source":{"db":"shop","table":"k"}`
	f.changes++
	id := f.random.IntN(f.keys)
	record := &kgo.Record{Topic: f.changesTopic, Partition: int32(id % partitions), Key: fmt.Appendf(nil, `{"id":%d}`, id)}
	switch f.random.IntN(4) {
	case 0:
		record.Value = fmt.Appendf(nil, `{"op":"d","before":{"id":%d},%s}`, id, source)
	case 1:
		record.Value = fmt.Appendf(nil, `{"op":"c","after":%s,%s}`, f.row(id, f.changes), source)
	default:
		record.Value = fmt.Appendf(nil, `{"op":"u","after":%s,%s}`, f.row(id, f.changes), source)
	}
	return record
}

func (f *feeder) row(id, price int) string {
	qty := 1 + f.random.IntN(9)
	note := "fine"
	switch dice := f.random.IntN(1000); {
	case f.clean:
	case dice < 3:
		qty = 0
	case dice < 7:
		note = "much too long for its column"
	}
	return fmt.Sprintf(`{"id":%d,"qty":%d,"price":%d,"note":%q}`, id, qty, price, note)
}
