package format

import (
	"strings"
	"time"

	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

type maxwellFormat struct{ eventReader }

func (f *maxwellFormat) readObject(scanner *jsonscan.Scanner, out []Decoded) []Decoded {
	var operation, data, old, seconds, statement row.Value
	var path TablePath
	for i := 0; scanner.Member(i); i++ {
		name := scanner.Name().Text()
		value := logical.TokenValue(scanner.Value())
		switch name {
		case "type":
			operation = value
		case "data":
			data = value
		case "old":
			old = value
		case "sql":
			statement = value
		case "ts":
			seconds = value
		case "database":
			path.Database = textOf(value)
		case "table":
			path.Table = textOf(value)
		}
	}
	if scanner.Err() != nil {
		return out
	}
	var decoded Decoded
	table := f.tables.join(path)
	switch strings.ToLower(textOf(operation)) {
	case "insert", "bootstrap-insert":
		decoded = f.withOld(row.Insert, data, old, maxwellTypes).from(table)
	case "update":
		decoded = f.withOld(row.UpdateAfter, data, old, maxwellTypes).from(table)
	case "delete":
		decoded = f.withOld(row.Delete, data, old, maxwellTypes).from(table)
	case "table-alter", "table-create", "table-drop": // whose ts is in milliseconds
		decoded = schemaChange(textOf(statement), table, event.Position{ChangedAt: millisOf(seconds, time.Millisecond)})
	case "table-truncate":
		decoded = truncated(table)
	case "bootstrap-start", "bootstrap-complete", "heartbeat", "ddl",
		"database-create", "database-alter", "database-drop":
		decoded.Filtered = true
	default:
		decoded = unknownOperation(MaxwellJSON, "type", operation).from(table)
	}
	return append(out, decoded.at(millisOf(seconds, time.Second)))
}

var maxwellTypes = readAllWith(maxwellReader{})

// maxwellReader reads what Maxwell writes alike for columns of different types.
type maxwellReader struct{}

func (r maxwellReader) Read(v row.Value, as row.Type) (row.Value, *row.Rejection) {
	return r.ReadFor(v, logical.Declared(as))
}

func (maxwellReader) ReadFor(v row.Value, to logical.Destination) (row.Value, *row.Rejection) {
	if v.Kind() != row.String {
		return v, nil
	}
	switch {
	case to.Form == logical.Document: // the document is embedded, so this text is a JSON string
		return row.StringValue(string(v.AppendJSON(nil))), nil
	case to.Kind == row.Instant: // a TIMESTAMP is in UTC, and does not say so
		if moment, notATime := (row.Coercer{}).To(v, row.Type{Kind: row.Instant}); notATime == nil {
			v = moment
		}
	}
	return logical.Exact{}.ReadFor(v, to)
}
