package postgres

import (
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// arrays spells a column of values as one constant, which the server reads several times faster than as many constants.
type arrays struct{}

// arrayTypes leave cutting and rounding to the assignment, which refuses what a cast to a length would cut.
var arrayTypes = map[uint32]string{
	pgtype.BoolOID: "bool", pgtype.Int2OID: "int2", pgtype.Int4OID: "int4", pgtype.Int8OID: "int8",
	pgtype.Float4OID: "float8", pgtype.Float8OID: "float8", pgtype.NumericOID: "numeric",
	pgtype.TextOID: "text", pgtype.VarcharOID: "text", pgtype.BPCharOID: "bpchar", pgtype.ByteaOID: "bytea",
	pgtype.JSONOID: "json", pgtype.JSONBOID: "jsonb", pgtype.UUIDOID: "uuid",
	pgtype.DateOID: "date", pgtype.TimeOID: "time", pgtype.TimestampOID: "timestamp", pgtype.TimestamptzOID: "timestamptz",
}

// AppendRows unnests in the select list, which streams. In FROM, the server would first store each column.
func (arrays) AppendRows(dst []byte, table *db.Table, columns []int, rows [][]row.Value) ([]byte, bool) {
	if table.NoLoad || !db.Loadable(table, columns, rows) {
		return dst, false
	}
	spelled := dst
	spelled = append(spelled, "SELECT "...)
	for _, position := range columns {
		var ok bool
		spelled, ok = appendArray(append(spelled, "unnest("...), arrayTypes[table.Columns[position].NativeType], position,
			rows)
		if !ok {
			return dst, false
		}
		spelled = append(spelled, ')', ',')
	}
	return spelled[:len(spelled)-1], true
}

// AppendAny hides the array in a subquery. Seeing its length, the planner would scan a table that has no statistics
// yet.
func (arrays) AppendAny(dst []byte, column *db.Column, position int, rows [][]row.Value) ([]byte, bool) {
	element := "text"
	if column != nil {
		element = arrayTypes[column.NativeType]
	}
	spelled, ok := appendArray(append(dst, " = ANY((SELECT "...), element, position, rows)
	if !ok {
		return dst, false
	}
	return append(spelled, ")::pg_catalog."+element+"[])"...), true
}

func appendArray(dst []byte, element string, position int, rows [][]row.Value) ([]byte, bool) {
	if element == "" || len(rows) == 0 {
		return dst, false
	}
	dst = append(dst, "'{"...)
	for _, values := range rows {
		switch v := values[position]; v.Kind() {
		case row.Absent, row.Null:
			dst = append(dst, "NULL"...)
		case row.String, row.Array, row.Object:
			if strings.IndexByte(v.Text(), 0) >= 0 {
				return dst, false
			}
			dst = append(appendElement(append(dst, '"'), v.Text()), '"')
		case row.Bytes:
			dst = db.AppendPlain(append(dst, '\\'), v)
		default:
			dst = db.AppendPlain(dst, v)
		}
		dst = append(dst, ',')
	}
	return append(dst[:len(dst)-1], "}'::pg_catalog."+element+"[]"...), true
}

// elementEscapes holds what goes before a byte: the array's own escape, or the constant's.
var elementEscapes = [256]byte{'"': '\\', '\\': '\\', '\'': '\''}

func appendElement(dst []byte, text string) []byte {
	start := 0
	for i := range len(text) {
		if escape := elementEscapes[text[i]]; escape != 0 {
			dst = append(append(dst, text[start:i]...), escape)
			start = i
		}
	}
	return append(dst, text[start:]...)
}
