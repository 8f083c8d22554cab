package format

import (
	"strings"
	"time"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/internal/jsonscan"
	"github.com/spillway/spillway/row"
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
	time                                       int64
	isDDL                                      bool
	path                                       TablePath
}

func (f *canalFormat) readObject(scanner *jsonscan.Scanner, out []Decoded) []Decoded {
	var e canalEvent
	for i := 0; scanner.Member(i); i++ {
		switch name, value := scanner.Name().Text(), logical.TokenValue(scanner.Value()); name {
		case "type":
			e.operation = value
		case "data":
			e.data = value
		case "old":
			e.old = value
		case "mysqlType":
			e.mysqlTypes = value
		case "sqlType":
			e.sqlTypes = value
		case "es":
			e.time = millisOf(value, time.Millisecond)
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
	table := f.tables.join(e.path)
	switch operation := strings.ToUpper(textOf(e.operation)); operation {
	case "TRUNCATE":
		return append(out, truncated(table))
	case "CREATE", "ALTER", "ERASE", "QUERY", "RENAME", "CINDEX", "DINDEX", "GTID", "XACOMMIT", "XAROLLBACK", "MHEARTBEAT", "TIDB_WATERMARK":
		return append(out, Decoded{Filtered: true})
	default:
		kind, known := canalOperations[operation]
		switch {
		case e.isDDL:
			return append(out, Decoded{Filtered: true})
		case !known:
			return append(out, unknownOperation(CanalJSON, "type", e.operation).from(table))
		case e.data.Kind() != row.Array || !e.old.IsMissing() && e.old.Kind() != row.Array && kind == row.UpdateAfter:
			return append(out, rejected(row.Malformed, "the change event's data and old must be arrays of rows").from(table))
		}
		return f.appendRows(out, kind, &e, table)
	}
}

// INIT is the full load of some services that speak Canal's format.
var canalOperations = map[string]row.Change{"INSERT": row.Insert, "INIT": row.Insert, "UPDATE": row.UpdateAfter, "DELETE": row.Delete}

func (f *canalFormat) appendRows(out []Decoded, kind row.Change, e *canalEvent, table string) []Decoded {
	types, first := f.typesOf(e), len(out)
	olds, hasOld := jsonscan.New(e.old.Text()), e.old.Kind() == row.Array
	for i, data := range logical.Elements(e.data) {
		var old row.Value
		if hasOld = hasOld && olds.Element(i); hasOld {
			old = logical.TokenValue(olds.Value())
		}
		if out = append(out, f.withOld(kind, data, old, types).from(table).at(e.time)); i == f.maxRows {
			break
		}
	}
	if len(out) == first {
		return append(out, Decoded{Filtered: true})
	}
	return out
}

// typesOf picks out the binary columns. Canal writes all values as text, and the rest need no help.
func (f *canalFormat) typesOf(e *canalEvent) *connectSchema {
	if e.mysqlTypes.Kind() != row.Object {
		return nil
	}
	key := [2]string{e.mysqlTypes.Text(), e.sqlTypes.Text()}
	if types, known := f.types.get(key); known {
		return types
	}
	types := &connectSchema{fields: map[string]*connectSchema{}}
	for name, written := range logical.Members(e.mysqlTypes) {
		column := &connectSchema{}
		if base, _, _ := strings.Cut(strings.ToLower(textOf(written)), "("); strings.HasSuffix(base, "blob") || strings.HasSuffix(base, "binary") {
			column.Type = logical.Type{Row: row.Type{Kind: row.Bytes}, Convert: latin1Bytes}
		}
		types.fields[strings.Clone(name)] = column
	}
	for name, code := range logical.Members(e.sqlTypes) {
		// The binary log calls a TEXT a blob. These are JDBC's CHAR, VARCHAR, LONGVARCHAR and CLOB.
		if column := types.fields[name]; column != nil && code.Kind() == row.Int && (code.Int() == 1 || code.Int() == 12 || code.Int() == -1 || code.Int() == 2005) {
			column.Type = logical.Type{}
		}
	}
	f.types.put([2]string{strings.Clone(key[0]), strings.Clone(key[1])}, types, compiledBytes*(len(key[0])+len(key[1])))
	return types
}

// latin1Bytes reads bytes that are written as one character each.
func latin1Bytes(raw row.Value) (row.Value, *row.Rejection) {
	bytes := make([]byte, 0, len(raw.Text()))
	for _, char := range raw.Text() {
		if char > 0xff || raw.Kind() != row.String {
			return row.Value{}, row.Reject(row.BadValue, "", "is not bytes written as ISO 8859-1 text")
		}
		bytes = append(bytes, byte(char))
	}
	return row.BytesValue(bytes), nil
}
