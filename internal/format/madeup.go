package format

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/row"
)

// makesUpValues reports whether a connector's delete may hold more than its source has logged. PostgreSQL logs only
// the key by default, and Debezium gives each other column its default, a null or a blank.
func makesUpValues(connector string) bool { return connector == "postgresql" || connector == "" }

// dropMadeUpValues makes unavailable what a delete has outside the record's key, if that is all blank. Otherwise
// each value may be real or a default, and only the stored row can tell.
func (d *decoder) dropMadeUpValues(ctx context.Context, record *kgo.Record, deleted *Decoded) error {
	if err := d.noteKey(ctx, record, deleted); err != nil || deleted.Key == nil {
		return err
	}
	details := deleted.details()
	details.Doubtful = true
	details.FromPostgres = cmp.Or(deleted.Origin.Connector, d.producer.connector) != ""
	details.Key = deleted.Key
	hasOthers := false
	withoutBlanks := deleted.withoutValues(func(v row.Value) bool {
		hasOthers = hasOthers || !IsBlank(v)
		return IsBlank(v)
	})
	if !hasOthers {
		deleted.Row = withoutBlanks
	}
	return nil
}

// noteKey sets the row's Key, if the record's key names some of its fields.
func (d *decoder) noteKey(ctx context.Context, record *kgo.Record, source *Decoded) error {
	key, rejection, err := d.readKey(ctx, record)
	if rejection != nil || err != nil || key.Shape == BareKey {
		return err
	}
	for i := range key.Shape.Len() {
		if findFolded(source.Row.Schema, key.Shape.Field(i).Name) >= 0 {
			source.Key = &row.Row{Schema: key.Shape, Values: key.Values}
			break
		}
	}
	return nil
}

// KeyOnly returns the row with only the fields of its Key, and those that Debezium has added.
func (d *Decoded) KeyOnly() row.Row { return d.withoutValues(func(row.Value) bool { return true }) }

// withoutValues returns the row with some of the values outside its Key unavailable.
func (d *Decoded) withoutValues(drops func(row.Value) bool) row.Row {
	r := d.Row
	r.Values = slices.Clone(r.Values)
	for i, v := range r.Values {
		name := r.Schema.Field(i).Name
		isKey := d.Key != nil && findFolded(d.Key.Schema, name) >= 0
		if !isKey && !event.IsAddedField(name) && drops(v) {
			r.Values[i] = row.UnavailableValue()
		}
	}
	return r
}

// blankTexts are what Debezium makes up for the types that it writes as text or as a struct.
var blankTexts = []string{
	"{}",
	"[]",
	"AA==",
	"1970-01-01T00:00:00Z",
	"1970-01-01T00:00:00.000000Z",
	"00:00:00Z",
	`{"scale":0,"value":"AA=="}`,
}

// IsBlank reports whether a value is one that Debezium makes up for a column with no default.
func IsBlank(v row.Value) bool {
	switch v.Kind() {
	case row.Bool:
		return !v.Bool()
	case row.Date, row.Time, row.Timestamp, row.Instant:
		return v.Time().Unix() == 0
	default:
		return strings.Trim(v.Text(), "0.:-") == "" || slices.Contains(blankTexts, v.Text())
	}
}
