package kafkaconnect

import (
	"time"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

var precisions = map[string]time.Duration{
	"seconds": time.Second, "milliseconds": time.Millisecond, "microseconds": time.Microsecond,
	"nanoseconds": time.Nanosecond,
}

var timestampTargets = map[string]*row.Field{
	"string": stringField, "unix": int64Field, "Date": dateField, "Time": timeField, "Timestamp": timestampField,
}

type timestampConverter struct {
	Field     string `key:"field"`
	Target    string `key:"target.type" required:"true" enum:"string,unix,Date,Time,Timestamp"`
	Format    string `key:"format"`
	Precision string `key:"unix.precision" enum:"seconds,milliseconds,microseconds,nanoseconds" default:"milliseconds"`

	layout dateLayout
}

func (c *timestampConverter) prepare() *badOption {
	if c.Target == "string" && c.Format == "" {
		return &badOption{"target.type", "needs a format"}
	}
	var err error
	if c.layout, err = parseDateLayout(c.Format); err != nil {
		return &badOption{"format", err.Error()}
	}
	return nil
}

func (c *timestampConverter) apply(r *Record, s side) (bool, *row.Rejection) {
	if c.Field == "" {
		return true, c.convert(s.of(r)).About("the record's " + s.String())
	}
	whole, rejection := s.structIn(r)
	if member := whole.Member(c.Field); member != nil {
		rejection = c.convert(member).About(c.Field)
	}
	return true, rejection
}

func (c *timestampConverter) convert(d *datum) *row.Rejection {
	asCarried(d)
	from := d.Type()
	d.Field = timestampTargets[c.Target]
	if d.Value.IsMissing() {
		return nil
	}
	clock := logical.Clock{Kind: row.Instant, Unit: precisions[c.Precision]}
	moment, rejection := c.read(d.Value, from, clock)
	if rejection != nil {
		return rejection
	}
	t := moment.Time().Truncate(time.Millisecond) // Java's Date holds no more
	switch c.Target {
	case "string":
		d.Value = row.StringValue(c.layout.format(t))
	case "unix":
		count, rejection := clock.Count(row.InstantValue(t))
		d.Value = row.IntValue(count)
		return rejection
	case "Date":
		d.Value = row.DateValue(t)
	case "Time":
		d.Value = row.TimeValue(t)
	default:
		d.Value = row.InstantValue(t)
	}
	return nil
}

func (c *timestampConverter) read(v row.Value, from row.Type, clock logical.Clock) (row.Value, *row.Rejection) {
	switch kind := v.Kind(); {
	case isTemporal(kind):
		return v, nil
	case kind == row.Int && (from.Bits == 64 || from.Bits == 0):
		return clock.Value(v.Int())
	case kind != row.String:
		return v, row.Reject(row.BadValue, "", "is not a time, a string or an int64")
	case c.Format == "":
		return v, row.Reject(row.BadValue, "", "is a string, and the transform has no format")
	}
	t, ok := c.layout.parse(v.Text())
	if !ok {
		return v, row.Reject(row.BadValue, "", "is not a real date or time in the transform's format")
	}
	return row.InstantValue(t), nil
}
