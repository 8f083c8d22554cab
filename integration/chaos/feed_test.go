//go:build integration

package chaos

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	partitions = 6
	// The table has no key, so a row that is written twice is there twice.
	keylessTable = "CREATE TABLE t (id BIGINT NOT NULL, qty INT, price INT, note VARCHAR(12), " +
		"CONSTRAINT priced CHECK (price >= 0))"
	validator = "DataValidator { field_rules = [{ field_name = qty, rule_type = RANGE, min_value = 1 }] }"
)

// feeder makes messages: mostly good rows, and some that each stage rejects.
type feeder struct {
	random *rand.Rand
	nextID int
	// clean makes every row good.
	clean bool
}

// next returns messages that hold at least so many rows.
func (f *feeder) next(rows int) []*kgo.Record {
	var records []*kgo.Record
	for goal := f.nextID + rows; f.nextID < goal; {
		record := &kgo.Record{Partition: f.random.Int32N(partitions)}
		switch dice := f.random.IntN(1000); {
		case dice < 2: // a tombstone
		case dice < 5 && !f.clean:
			record.Value = []byte(`{"id": "cut off`)
		case dice < 25:
			several := make([]string, 2+f.random.IntN(6))
			for i := range several {
				several[i] = f.row()
			}
			record.Value = []byte("[" + strings.Join(several, ",") + "]")
		default:
			record.Value = []byte(f.row())
		}
		records = append(records, record)
	}
	return records
}

func (f *feeder) row() string {
	qty := 1 + f.random.IntN(9)
	price := f.random.IntN(500)
	note := "fine"
	switch dice := f.random.IntN(1000); {
	case f.clean:
	case dice < 3:
		qty = 0
	case dice < 7:
		note = "much too long for its column"
	case dice < 8: // only the server can tell
		price = -1
	}
	f.nextID++
	return fmt.Sprintf(`{"id":%d,"qty":%d,"price":%d,"note":%q}`, f.nextID, qty, price, note)
}
