package format

import (
	"strings"
	"time"

	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// canalFormat reads Canal's flat messages, each of which may hold many rows.
type canalFormat struct {
	eventReader
	maxRows int
	// types are kept by the texts of mysqlType and sqlType.
	types memo[[2]string, *connectSchema]
}

type canalEvent struct {
	operation, data, old, mysqlTypes, sqlTypes row.Value
	keyNames, statement                        row.Value
	time, sentAt                               int64
	isDDL                                      bool
	path                                       TablePath
}

func (f *canalFormat) readObject(scanner *jsonscan.Scanner, out []Decoded) []Decoded {
	var e canalEvent
	for i := 0; scanner.Member(i); i++ {
		name := scanner.Name().Text()
		value := logical.TokenValue(scanner.Value())
		switch name {
		case "type":
			e.operation = value
		case "data":
			e.data = value
		case "old":
			e.old = value
		case "sql":
			e.statement = value
		case "pkNames":
			e.keyNames = value
		case "mysqlType":
			e.mysqlTypes = value
		case "sqlType":
			e.sqlTypes = value
		case "es":
			e.time = millisOf(value, time.Millisecond)
		case "ts":
			e.sentAt = millisOf(value, time.Millisecond)
		case "isDdl":
			e.isDDL = value == row.BoolValue(true)
		case "database":
			e.path.Database = textOf(value)
		case "table":
			e.path.Table = textOf(value)
		}
	}
	if scanner.Err() != nil {
		return out
	}
	first := len(out)
	out = f.appendEvent(out, &e)
	for i := first; i < len(out); i++ {
		out[i].Origin.Position = event.Position{ChangedAt: e.time, SentAt: e.sentAt}
	}
	return out
}

func (f *canalFormat) appendEvent(out []Decoded, e *canalEvent) []Decoded {
	table := f.tables.join(e.path)
	switch operation := strings.ToUpper(textOf(e.operation)); operation {
	case "TRUNCATE":
		return append(out, truncated(table).at(e.time))
	case "ALTER", "CREATE", "ERASE", "RENAME", "CINDEX", "DINDEX": // an ALTER gets the type of any of its clauses
		return append(out, schemaChange(textOf(e.statement), table, event.Position{}))
	case "QUERY",
		"GTID",
		"XACOMMIT",
		"XAROLLBACK",
		"MHEARTBEAT",
		"TIDB_WATERMARK":
		return append(out, Decoded{Filtered: true})
	default:
		kind, known := canalOperations[operation]
		switch {
		case e.isDDL:
			return append(out, Decoded{Filtered: true})
		case !known:
			return append(out, unknownOperation(CanalJSON, "type", e.operation).from(table))
		case e.data.Kind() != row.Array || kind == row.UpdateAfter && !isArrayOrMissing(e.old):
			return append(out, rejected(row.Malformed, "the change event's data and old must be arrays of rows").from(table))
		}
		return f.appendRows(out, kind, e, table)
	}
}

// INIT is the full load of some services that speak Canal's format.
var canalOperations = map[string]row.Change{
	"INSERT": row.Insert,
	"INIT":   row.Insert,
	"UPDATE": row.UpdateAfter,
	"DELETE": row.Delete,
}

func (f *canalFormat) appendRows(out []Decoded, kind row.Change, e *canalEvent, table string) []Decoded {
	types := f.typesOf(e)
	first := len(out)
	olds := jsonscan.New(e.old.Text())
	hasOld := e.old.Kind() == row.Array
	for i, data := range logical.Elements(e.data) {
		var old row.Value
		hasOld = hasOld && olds.Element(i)
		if hasOld {
			old = logical.TokenValue(olds.Value())
		}
		out = append(out, f.withOld(kind, data, old, types).from(table).at(e.time))
		if i == f.maxRows {
			break
		}
	}
	if len(out) == first {
		return append(out, Decoded{Filtered: true})
	}
	if kind == row.UpdateAfter {
		keepTakenKeys(out[first:], e.keyNames)
	}
	return out
}

func isArrayOrMissing(v row.Value) bool { return v.IsMissing() || v.Kind() == row.Array }
