package format

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// Debezium sends a change of a row's key as a delete and an insert, each of which names the other's key.
const (
	newKeyHeader = "__debezium.newkey"
	oldKeyHeader = "__debezium.oldkey"
)

func headerOf(record *kgo.Record, name string) (value []byte, found bool) {
	// The last one counts.
	for _, header := range record.Headers {
		if header.Key == name {
			value = header.Value
			found = true
		}
	}
	return value, found
}

func leavesKey(record *kgo.Record) bool {
	_, found := headerOf(record, newKeyHeader)
	return found
}

// noteKeyChange gives both halves of a key change one name: their place in the source's log, else their two keys.
func (d *decoder) noteKeyChange(ctx context.Context, record *kgo.Record, source *Decoded) error {
	isDelete := source.Row.Change == row.Delete
	name := oldKeyHeader
	if isDelete {
		name = newKeyHeader
	}
	header, found := headerOf(record, name)
	if !found {
		return nil
	}
	if position := source.Origin.Position; position.Log != "" {
		source.details().KeyChange = fmt.Sprint(position.Log, position.At)
		source.details().HasPosition = true
		return nil
	}
	own, ownFailure, err := d.readKey(ctx, record)
	if err != nil {
		return err
	}
	other, otherFailure := d.plainKey(view(header))
	if ownFailure != nil || otherFailure != nil {
		return nil //nolint:nilerr // an insert that needs the old row becomes a letter
	}
	keys := []string{spellKey(other), spellKey(own)}
	if isDelete {
		slices.Reverse(keys)
	}
	source.details().KeyChange = fmt.Sprintf("%q", keys)
	return nil
}

func spellKey(key logical.Image) string {
	texts := make([]string, len(key.Values))
	for i, v := range key.Values {
		texts[i] = v.Text()
	}
	return fmt.Sprintf("%q", texts)
}
