package format

import (
	"strings"
	"time"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/internal/jsonscan"
	"github.com/spillway/spillway/row"
)

type maxwellFormat struct{ eventReader }

func (f *maxwellFormat) readObject(scanner *jsonscan.Scanner, out []Decoded) []Decoded {
	var operation, data, old, seconds row.Value
	var path TablePath
	for i := 0; scanner.Member(i); i++ {
		switch name, value := scanner.Name().Text(), logical.TokenValue(scanner.Value()); name {
		case "type":
			operation = value
		case "data":
			data = value
		case "old":
			old = value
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
	switch table := f.tables.join(path); strings.ToLower(textOf(operation)) {
	case "insert", "bootstrap-insert":
		decoded = f.withOld(row.Insert, data, old, nil).from(table)
	case "update":
		decoded = f.withOld(row.UpdateAfter, data, old, nil).from(table)
	case "delete":
		decoded = f.withOld(row.Delete, data, old, nil).from(table)
	case "table-truncate":
		decoded = truncated(table)
	case "bootstrap-start", "bootstrap-complete", "heartbeat", "ddl",
		"table-create", "table-alter", "table-drop", "database-create", "database-alter", "database-drop":
		decoded.Filtered = true
	default:
		decoded = unknownOperation(MaxwellJSON, "type", operation).from(table)
	}
	return append(out, decoded.at(millisOf(seconds, time.Second)))
}
