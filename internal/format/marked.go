package format

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/row"
)

const changeHeader = "spillway.kind"

// SetChange says what kind of row a record holds, to a decoder whose Config is Marked.
func SetChange(record *kgo.Record, change row.Change) {
	if change != row.Insert {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: changeHeader, Value: []byte(change.String())})
	}
}

func changeOf(record *kgo.Record) row.Change {
	for _, header := range record.Headers {
		for change := row.UpdateBefore; change <= row.Delete; change++ {
			if header.Key == changeHeader && string(header.Value) == change.String() {
				return change
			}
		}
	}
	return row.Insert
}
