package format

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// DebeziumValues settles what the values of a message with no schema cannot tell.
type DebeziumValues struct {
	TimeUnit ByColumn[TimeUnit]
	Decimals ByColumn[DecimalText]
	Binary   ByColumn[BinaryText]
}

// ByColumn is a setting that columns may each have their own value of.
type ByColumn[T ~string] struct {
	// Single is the value for the whole source.
	Single T
	// Named is keyed by a column, which may follow the last parts of its table's path. The column * is any other.
	Named map[string]T
}

const anyColumn = "*"

// setting is what a ByColumn comes to for one column.
type setting[T ~string] struct {
	value T
	scope scope
}

// scope says how much a setting knows of a column.
type scope uint8

const (
	wholeSource scope = iota
	everyColumn
	oneColumn
)

func (b ByColumn[T]) of(table, column string) setting[T] {
	if value, found := b.find(table, column); found && column != anyColumn {
		return setting[T]{value, oneColumn}
	}
	if value, found := b.find(table, anyColumn); found {
		return setting[T]{value, everyColumn}
	}
	return setting[T]{b.Single, wholeSource}
}

// find prefers the key that names most of the table's path.
func (b ByColumn[T]) find(table, column string) (T, bool) {
	for ; table != ""; _, table, _ = strings.Cut(table, ".") {
		if value, found := b.Named[table+"."+column]; found {
			return value, true
		}
	}
	value, found := b.Named[column]
	return value, found
}

func (b ByColumn[T]) columns() []string {
	var columns []string
	for key := range b.Named {
		columns = append(columns, key[strings.LastIndexByte(key, '.')+1:])
	}
	return columns
}

// readAllWith returns the types of an object all of whose fields one reader reads.
func readAllWith(reader row.Reader) *connectSchema {
	return &connectSchema{items: readWith(reader)}
}

func readWith(reader row.Reader) *connectSchema {
	return &connectSchema{Type: logical.Type{Row: row.Type{Reader: reader}}}
}

// debeziumValues reads the values of Debezium's messages that have no schema to explain them.
type debeziumValues struct {
	config  DebeziumValues
	coercer row.Coercer
	// named are the columns that have a setting of their own in some table.
	named  []string
	types  memo[debeziumTable, *connectSchema]
	shapes memo[tableShape, debeziumShape]
}

type debeziumTable struct{ connector, table string }

func newDebeziumValues(config DebeziumConfig, coercer row.Coercer) *debeziumValues {
	d := &debeziumValues{config: config.DebeziumValues, coercer: coercer}
	d.named = append(d.named, config.TimeUnit.columns()...)
	d.named = append(d.named, config.Decimals.columns()...)
	d.named = append(d.named, config.Binary.columns()...)
	return d
}

// typesOf returns what stands for the schema of a table's rows. The connector's name may be empty.
func (d *debeziumValues) typesOf(connector, table string) *connectSchema {
	if d.named == nil {
		table = "" // all tables are read alike
	}
	if types, known := d.types.get(debeziumTable{connector, table}); known {
		return types
	}
	key := debeziumTable{strings.Clone(connector), strings.Clone(table)}
	types := readAllWith(d.readerOf(key, anyColumn))
	types.fields = map[string]*connectSchema{}
	for _, column := range d.named {
		types.fields[column] = readWith(d.readerOf(key, column))
	}
	d.types.put(key, types, len(connector)+len(table)+fieldBytes*(1+len(d.named)))
	return types
}

func (d *debeziumValues) readerOf(source debeziumTable, column string) *debeziumReader {
	return &debeziumReader{
		times: debeziumTimes{
			connector: source.connector,
			coercer:   d.coercer,
			unit:      d.config.TimeUnit.of(source.table, column),
		},
		decimals: d.config.Decimals.of(source.table, column),
		binary:   d.config.Binary.of(source.table, column),
	}
}

// debeziumReader reads one column's values. It keeps no state, so a replay reads a value as the job did.
type debeziumReader struct {
	times    debeziumTimes
	decimals setting[DecimalText]
	binary   setting[BinaryText]
}

func (r *debeziumReader) Read(v row.Value, as row.Type) (row.Value, *row.Rejection) {
	return r.ReadFor(v, logical.Declared(as))
}

func (r *debeziumReader) ReadFor(v row.Value, to logical.Destination) (row.Value, *row.Rejection) {
	isNumber := to.Kind == row.Int || to.Kind == row.Float || to.Kind == row.Decimal
	isText := v.Kind() == row.String
	switch {
	case to.Element != nil && v.Kind() == row.Array:
		return readElements(v, *to.Element, r)
	case isText && to.Form == logical.BitField:
		return readBits(v, to)
	case isText && r.binary == setting[BinaryText]{BitsBinary, oneColumn} && (isNumber || to.Kind == row.Bytes):
		return readBits(v, to)
	case isText && to.Kind == row.Bytes:
		return readBytes(v, r.binary.value)
	case isText && to.Form == logical.Literal:
		return readLiteral(v, r.binary)
	case isNumber:
		return readDecimal(v, to, r.decimals)
	case to.Form == logical.Interval && v.Kind() == row.Int:
		return r.times.interval(v)
	case to.Kind >= row.Date && to.Kind <= row.Instant:
		return r.times.read(v, to)
	case r.times.unit == setting[TimeUnit]{Days, oneColumn} && (to.Kind == row.String || to.Form == logical.Document):
		return r.readDays(v)
	default:
		return v, nil
	}
}

// readDays is for a column of text or JSON, whose type does not say that it holds dates.
func (r *debeziumReader) readDays(v row.Value) (row.Value, *row.Rejection) {
	date := logical.Destination{Kind: row.Date, IsColumn: true}
	if v.Kind() == row.Array {
		return readElements(v, date, r)
	}
	return r.times.read(v, date)
}

func readElements(array row.Value, to logical.Destination, r logical.ColumnReader) (row.Value, *row.Rejection) {
	json := []byte{'['}
	for _, element := range logical.Elements(array) {
		var rejection *row.Rejection
		switch {
		case element.Kind() == row.Array && to.Element == nil:
			element, rejection = readElements(element, to, r)
		case element.Kind() == row.String && to.Form == logical.Document:
			element = embedded(element)
		case !element.IsMissing():
			element, rejection = r.ReadFor(element, to)
		}
		if rejection != nil {
			return row.Value{}, logical.Within("an element", rejection)
		}
		json = element.AppendJSON(appendSeparator(json))
	}
	return row.ArrayValue(string(append(json, ']'))), nil
}

// embedded returns the document that text holds, as Debezium sends each element of a jsonb[].
func embedded(text row.Value) row.Value {
	document, err := row.ParseJSON(text.Text())
	if err != nil {
		return text
	}
	return document
}

// NewColumn returns the type for a column that is added for a field with no schema. It is the zero Type
// where nothing says that the value is encoded.
func NewColumn(name string, v row.Value, reader row.Reader) (row.Type, *row.Rejection) {
	r, isDebezium := reader.(*debeziumReader)
	switch {
	case !isDebezium:
		return row.Type{}, nil
	case isVariableScale(v), r.decimals == setting[DecimalText]{StringDecimals, oneColumn}:
		return row.Type{Kind: row.Decimal}, nil
	case r.binary.scope == oneColumn && v.Kind() == row.String:
		return row.Type{Kind: row.Bytes}, nil
	case r.decimals.scope == oneColumn:
		return row.Type{}, row.Reject(row.UnknownField, "",
			"its message does not say how many decimal places a new column needs")
	case r.times.unit.scope != oneColumn && r.times.connector != "" && !event.IsAddedField(name) && looksEncoded(v):
		return row.Type{}, row.Reject(
			row.UnknownField,
			"",
			"its value may be a time, a decimal or bytes, which only a schema would tell; "+
				"add the column yourself, or set the converter's schemas.enable = true",
		)
	case r.times.unit.scope != oneColumn:
		return row.Type{}, nil
	case r.times.unit.value == Days && v.Kind() == row.Int:
		return row.Type{Kind: row.Date}, nil
	default:
		return row.Type{}, row.Reject(row.UnknownField, "", "its message does not say which type of time a new column needs")
	}
}

// looksEncoded reports whether a value is padded base64, or counts a time from 1980 to 2099 in one of Debezium's units.
func looksEncoded(v row.Value) bool {
	const from, to = 315_532_800, 4_102_444_800 // in seconds
	switch v.Kind() {
	case row.String:
		_, err := base64.StdEncoding.Strict().DecodeString(v.Text())
		return err == nil && strings.HasSuffix(v.Text(), "=")
	case row.Int:
		return slices.ContainsFunc([]int64{1e3, 1e6, 1e9}, func(perSecond int64) bool {
			seconds := v.Int() / perSecond
			return seconds >= from && seconds < to
		})
	default:
		return false
	}
}

// IsUnexplained reports whether a field is of one of Debezium's messages that have no schema.
func IsUnexplained(t row.Type) bool {
	_, isDebezium := t.Reader.(*debeziumReader)
	return isDebezium
}

// ErrUnsettled is the cause of rejecting a value that has more than one reading.
var ErrUnsettled = errors.New("the message does not say how to read the value")

// twoReadings rejects a value that only a setting of the job can explain.
func twoReadings(predicate string) (row.Value, *row.Rejection) {
	return row.Value{}, &row.Rejection{Code: row.BadValue, Message: predicate, Cause: ErrUnsettled}
}
