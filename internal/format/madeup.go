package format

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/row"
)

// makesUpValues reports whether a connector's delete may hold more than its source has logged. PostgreSQL logs only
// the key by default, and Debezium gives each other column its default, a null or a blank.
func makesUpValues(connector string) bool { return connector == "postgresql" || connector == "" }

// dropMadeUpValues makes unavailable the blanks that a delete has outside the record's key. Any other value there
// may be real or a default, so it stays, and KeyOnly is the delete without it.
func (d *decoder) dropMadeUpValues(ctx context.Context, record *kgo.Record, deleted *Decoded) error {
	key, failure, err := d.readKey(ctx, record)
	if failure != nil || err != nil || key.Shape == BareKey {
		return err
	}
	image := deleted.Row
	var blanks, others []int
	hasKey := false
	for i, v := range image.Values {
		switch name := image.Schema.Field(i).Name; {
		case findFolded(key.Shape, name) >= 0:
			hasKey = true
		case isAddedByDebezium(name) || v.Kind() == row.Absent:
		case isBlank(v):
			blanks = append(blanks, i)
		default:
			others = append(others, i)
		}
	}
	if !hasKey {
		return nil
	}
	if others != nil {
		deleted.KeyOnly = new(withUnavailable(image, slices.Concat(blanks, others)))
	}
	if others == nil || !d.config.StoresDeletes {
		deleted.Row = withUnavailable(image, blanks)
	}
	return nil
}

// isAddedByDebezium goes by the prefix that ExtractNewRecordState gives its fields.
func isAddedByDebezium(field string) bool {
	return strings.HasPrefix(field, "__")
}

func withUnavailable(r row.Row, positions []int) row.Row {
	r.Values = slices.Clone(r.Values)
	for _, position := range positions {
		r.Values[position] = row.UnavailableValue()
	}
	return r
}

// blankTexts are what Debezium makes up for the types that it writes as text or as a struct.
var blankTexts = []string{"{}", "[]", "AA==", "1970-01-01T00:00:00Z", "1970-01-01T00:00:00.000000Z", "00:00:00Z", `{"scale":0,"value":"AA=="}`}

func isBlank(v row.Value) bool {
	switch v.Kind() {
	case row.Bool:
		return !v.Bool()
	case row.Date, row.Time, row.Timestamp, row.Instant:
		return v.Time().Unix() == 0
	default:
		return strings.Trim(v.Text(), "0.:-") == "" || slices.Contains(blankTexts, v.Text())
	}
}
