package format

import (
	"cmp"
	"strings"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// oggFormat reads what Oracle GoldenGate's JSON formatter writes for an operation.
type oggFormat struct{ eventReader }

func (f *oggFormat) readObject(scanner *jsonscan.Scanner, out []Decoded) []Decoded {
	var operation, before, after, moment row.Value
	var path TablePath
	for i := 0; scanner.Member(i); i++ {
		name := scanner.Name().Text()
		value := logical.TokenValue(scanner.Value())
		switch name {
		case "op_type":
			operation = value
		case "before":
			before = value
		case "after":
			after = value
		case "op_ts":
			moment = value
		case "table":
			path.Table = textOf(value)
		}
	}
	if scanner.Err() != nil {
		return out
	}
	var decoded Decoded
	table := f.tables.join(path)
	switch strings.ToUpper(textOf(operation)) {
	case "I":
		decoded = f.row(row.Insert, row.Value{}, after).from(table)
	case "U":
		decoded = f.row(row.UpdateAfter, before, after).from(table)
	case "D":
		decoded = f.row(row.Delete, before, row.Value{}).from(table)
	case "T":
		decoded = truncated(table)
	case "DDL":
		decoded.Filtered = true
	default:
		decoded = unknownOperation(OggJSON, "op_type", operation).from(table)
	}
	return append(out, decoded.at(f.timeOf(moment)))
}

// timeOf reads op_ts in the job's time zone. Its date_format and epoch_unit are about the rows.
func (f *oggFormat) timeOf(moment row.Value) int64 {
	if moment.Kind() != row.String {
		return 0
	}
	instant := row.Type{Kind: row.Instant}
	moment, _ = adaptOggTime(moment, instant)
	moment, bad := row.Coercer{Zone: f.fitter.coercer.Zone}.To(moment, instant)
	if bad != nil || moment.IsMissing() {
		return 0
	}
	return moment.Time().UnixMilli()
}

func (f *oggFormat) row(kind row.Change, before, after row.Value) Decoded {
	c := change{kind: kind, how: fitting{partial: kind == row.UpdateAfter}}
	var badBefore, badAfter *row.Rejection
	c.before, badBefore = f.untyped(before)
	c.after, badAfter = f.untyped(after)
	if rejection := cmp.Or(badAfter, badBefore); rejection != nil {
		return Decoded{Rejection: rejection}
	}
	// A compressed update has only what changed, which may leave its key in the old image alone.
	if c.before.Shape != nil && c.after.Shape != nil && c.before.Shape != c.after.Shape {
		c.after = f.connect.objects.overlay(c.before, c.after)
	}
	if c.before.Shape != nil {
		c.before = f.connect.typed(c.before, oggTypes)
	}
	if c.after.Shape != nil {
		c.after = f.connect.typed(c.after, oggTypes)
	}
	return f.fitter.change(c)
}

var oggTypes = readAllWith(oggReader{})

type oggReader struct{}

func (oggReader) Read(v row.Value, as row.Type) (row.Value, *row.Rejection) {
	return adaptOggTime(v, as)
}

// adaptOggTime reads 2024-03-10:02:30:00, in which a colon joins the date and the time.
func adaptOggTime(v row.Value, declared row.Type) (row.Value, *row.Rejection) {
	const date = len("2024-03-10")
	text := textOf(v)
	switch declared.Kind {
	case row.Date, row.Time, row.Timestamp, row.Instant:
		if len(text) > date && text[4] == '-' && text[date] == ':' {
			return row.StringValue(text[:date] + " " + text[date+1:]), nil
		}
	}
	return v, nil
}
