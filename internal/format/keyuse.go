package format

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/row"
)

// lack is what a message's value leaves for its key to tell.
type lack uint8

const (
	// lacksValue is a null.
	lacksValue lack = iota + 1
	// lacksImage is a delete event with no old image.
	lacksImage
	// lacksCertainty is a delete whose producer may have made up the values outside its key.
	lacksCertainty
	// lacksOldImage is a snapshot's row, which may replace a stored one.
	lacksOldImage
)

// KeyColumns are the columns that a job's sinks match rows on.
type KeyColumns struct {
	Names []string
	// Unknown is set if a sink goes by its table's own key.
	Unknown bool
}

func (k KeyColumns) areMissingFrom(r row.Row) bool {
	return k.Unknown || slices.ContainsFunc(k.Names, func(name string) bool {
		position := findFolded(r.Schema, name)
		// A declared schema makes a null of a field that the value lacks.
		return position < 0 || !r.Schema.Open() && r.Values[position].IsMissing()
	})
}

func findFolded(shape *row.Schema, name string) int {
	for i := range shape.Len() {
		if strings.EqualFold(shape.Field(i).Name, name) {
			return i
		}
	}
	return -1
}

// consultKey completes a message's only row from the record's key and headers. Its error is an outage.
func (d *decoder) consultKey(ctx context.Context, record *kgo.Record, source *Decoded) (err error) {
	switch {
	case source.lacks == lacksValue && d.config.Name.HasChanges() && leavesKey(record):
		return nil // the row may be on its way to its new key, with its children
	// A key names no table, so among the events of several tables a tombstone may be another's.
	case source.lacks == lacksValue && d.config.Tombstones && d.config.Debezium.Only == (TablePath{}):
		*source, err = d.tombstone(ctx, record)
	case source.lacks == lacksImage && len(record.Key) > 0:
		var deleted Decoded
		deleted, err = d.deleteByKey(ctx, record)
		deleted.Origin = source.Origin
		*source = deleted.from(source.Row.Table).at(source.EventTime)
	case source.Rejection != nil || source.Filtered || len(record.Key) == 0:
		return nil //nolint:nilerr // a rejection is a verdict, not a failure
	case source.lacks == lacksCertainty:
		err = d.dropMadeUpValues(ctx, record, source)
	}
	if err != nil || source.Rejection != nil || source.Filtered {
		return err
	}
	if err := d.noteKeyChange(ctx, record, source); err != nil {
		return err
	}
	if d.config.MayFilter && source.mayReplace() {
		if err := d.noteKey(ctx, record, source); err != nil {
			return err
		}
	}
	if source.IsTombstone() || !d.config.KeyColumns.areMissingFrom(source.Row) {
		return nil
	}
	key, rejection, err := d.readKey(ctx, record)
	if rejection == nil {
		source.details().Key = &row.Row{Schema: key.Shape, Values: key.Values}
	}
	source.details().KeyFault = rejection
	return err
}

// mayReplace reports whether the row may take the place of a stored one that it has no image of.
func (d *Decoded) mayReplace() bool {
	mayBeMoved := d.Details != nil && (d.Details.MayBeUpdate || d.Details.KeyChange != "")
	return d.Before == nil &&
		(d.Row.Change == row.UpdateAfter || d.Row.Change == row.Insert && (d.lacks == lacksOldImage || mayBeMoved))
}

// keyRow returns the record's key with the declared fields, if it has names.
func (d *decoder) keyRow(ctx context.Context, record *kgo.Record) (row.Row, *row.Rejection, error) {
	key, rejection, err := d.readKey(ctx, record)
	if rejection != nil || err != nil || key.Shape == BareKey {
		return row.Row{Schema: key.Shape, Values: key.Values}, rejection, err
	}
	fitted, rejections := d.fitter.fit(key, fitting{partial: true})
	return fitted, rejections, nil
}
