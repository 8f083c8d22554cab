package format

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/row"
)

// nullValue is the source row of a message that has no value, or whose value is null.
var nullValue = Decoded{Filtered: true, lacks: lacksValue}

// tombstone makes a Delete of a message's key. Its error is an outage.
func (d *decoder) tombstone(ctx context.Context, record *kgo.Record) (Decoded, error) {
	deleted, err := d.deleteByKey(ctx, record)
	if err != nil {
		return deleted, err
	}
	if deleted.Rejection != nil {
		explained := *deleted.Rejection
		explained.Message = "the message is a tombstone, and " + explained.Message + "; delete_on_tombstone = false " +
			"filters tombstones"
		return Decoded{Rejection: &explained}, nil //nolint:nilerr // a rejection is a verdict, not a failure
	}
	deleted.details().Tombstone = true
	return deleted, nil
}

func (d *decoder) deleteByKey(ctx context.Context, record *kgo.Record) (Decoded, error) {
	key, rejection, err := d.keyRow(ctx, record)
	if rejection != nil || err != nil {
		return Decoded{Rejection: rejection}, err
	}
	key.Change = row.Delete
	return Decoded{Row: key}, nil
}

// IsTombstone reports whether the row is a Delete that was made of a tombstone's key.
func (d *Decoded) IsTombstone() bool { return d.Details != nil && d.Details.Tombstone }
