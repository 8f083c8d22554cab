package format

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// TablePath is where a change event comes from. Any part may be empty.
type TablePath struct{ Database, Schema, Table string }

// tableNamer joins paths, and allocates only when the table differs from the last.
type tableNamer struct {
	last TablePath
	name string
}

func (n *tableNamer) join(path TablePath) string {
	if path.Table == "" {
		return ""
	}
	if path != n.last {
		n.last = TablePath{strings.Clone(path.Database), strings.Clone(path.Schema), strings.Clone(path.Table)}
		n.name = n.last.Table
		for _, outer := range []string{path.Schema, path.Database} {
			if outer != "" {
				n.name = outer + "." + n.name
			}
		}
	}
	return n.name
}

// change is one row's event. An image that it lacks has no Shape.
type change struct {
	// kind is Insert, UpdateAfter or Delete.
	kind          row.Change
	before, after logical.Image
	how           fitting
	// madeUp is set if a delete may hold values that its source did not log.
	madeUp, isSnapshot bool
}

// change makes the source row of an event.
func (f *fitter) change(c change) Decoded {
	c.before = f.producer.explained(c.before)
	c.after = f.producer.explained(c.after)
	if c.kind == row.Delete {
		if c.before.Shape == nil {
			deleted := rejected(row.Malformed, "the delete event has no image of its row, and the record has no key")
			deleted.lacks = lacksImage
			return deleted
		}
		return f.deletion(c.before, c.madeUp)
	}
	if c.after.Shape == nil {
		return rejected(row.Malformed, "the change event has no image of its new row")
	}
	after, rejections := f.fit(c.after, c.how)
	if rejections != nil {
		return Decoded{Rejection: rejections}
	}
	after.Change = c.kind
	decoded := Decoded{Row: after}
	decoded.noteIfIncomplete()
	if c.isSnapshot {
		decoded.lacks = lacksOldImage
	}
	if c.kind == row.Insert || c.before.Shape == nil {
		return decoded
	}
	// The old image only finds the stored row, and one that does not fit was never stored.
	before, _ := f.fit(c.before, fitting{partial: true})
	before.Change = row.UpdateBefore
	decoded.Before = &before
	return decoded
}

func (d Decoded) from(table string) Decoded {
	d.Row.Table = table
	if d.Before != nil {
		d.Before.Table = table
	}
	return d
}

func (d Decoded) at(eventTime int64) Decoded {
	d.EventTime = eventTime
	return d
}

// millisOf reads an event's time, which counts a unit since 1970. Anything else is 0: it is no reason to reject a row.
func millisOf(v row.Value, unit time.Duration) int64 {
	const latest = 1 << 47
	var count float64
	switch v.Kind() {
	case row.Int:
		count = float64(v.Int())
	case row.Decimal, row.String:
		count, _ = strconv.ParseFloat(v.Text(), 64)
	}
	if millis := math.Round(count * float64(unit/time.Millisecond)); millis > 0 && millis < latest {
		return int64(millis)
	}
	return 0
}

// eventReader is what the JSON formats with an envelope share.
type eventReader struct {
	fitter  *fitter
	connect *connectReader
	tables  tableNamer
}

// untyped reads an image that may be missing.
func (r *eventReader) untyped(object row.Value) (logical.Image, *row.Rejection) {
	switch {
	case object.IsMissing():
		return logical.Image{}, nil
	case object.Kind() != row.Object:
		return logical.Image{}, row.Reject(row.Malformed, "", "an image in the change event is not a JSON object")
	default:
		return r.connect.objects.image(object)
	}
}

// withOld reads an event whose one image is data, and whose update has the former values of what changed in old.
func (r *eventReader) withOld(kind row.Change, data, old row.Value, types *connectSchema) Decoded {
	image, rejection := r.untyped(data)
	switch {
	case rejection != nil:
		return Decoded{Rejection: rejection}
	case image.Shape == nil:
		return rejected(row.Malformed, "the change event has no data")
	case kind == row.Delete:
		return r.fitter.change(change{kind: kind, before: r.connect.typed(image, types)})
	}
	c := change{kind: kind, after: image, how: fitting{partial: kind == row.UpdateAfter}}
	if kind == row.UpdateAfter && !old.IsMissing() {
		former, rejection := r.untyped(old)
		if rejection != nil {
			return Decoded{Rejection: rejection}
		}
		c.before = r.connect.objects.overlay(image, former)
		if len(c.before.Values) > len(image.Values) {
			// A column that changed and is not in data has become null, which the producer leaves out.
			c.after = logical.Image{Shape: c.before.Shape, Values: r.fitter.slab.take(len(c.before.Values))}
			for i := copy(c.after.Values, image.Values); i < len(c.after.Values); i++ {
				c.after.Values[i] = row.NullValue()
			}
		}
		c.before = r.connect.typed(c.before, types)
	}
	c.after = r.connect.typed(c.after, types)
	return r.fitter.change(c)
}

// unknownOperation quotes the event only in Detail.
func unknownOperation(format Name, key string, operation row.Value) Decoded {
	if operation.Kind() != row.String {
		return rejected(row.Malformed, "the message is not a "+string(format)+" event: it has no "+key)
	}
	unknown := rejected(row.Malformed, "the change event's "+key+" is not one that "+string(format)+" has")
	unknown.Rejection.Detail = "got " + row.StringValue(operation.Text()[:min(len(operation.Text()), maxReportedName)]).
		String()
	return unknown
}

// textOf returns a String's text, and nothing for any other value.
func textOf(v row.Value) string {
	if v.Kind() != row.String {
		return ""
	}
	return v.Text()
}
