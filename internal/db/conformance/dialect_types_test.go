package conformance

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/schema/convert"
	"github.com/spillway/spillway/row"
)

// awkwardText has what must be escaped in a constant, in an array or in a bulk load.
const awkwardText = "it's \"q\" \\N \\ ? $1 {a,b}\t\n\r é😀"

// sample is a type, one of its values, and a close one that must not be taken for it.
type sample struct {
	of           row.Type
	value, other row.Value
}

func samples() []sample {
	moment := time.Date(2100, time.February, 3, 4, 5, 6, 123456000, time.UTC)
	later := moment.Add(time.Microsecond)
	integer := func(bits int, value int64) sample {
		return sample{row.Type{Kind: row.Int, Bits: bits}, row.IntValue(value), row.IntValue(value + 1)}
	}
	return []sample{
		{row.Type{Kind: row.Bool}, row.BoolValue(true), row.BoolValue(false)},
		integer(8, math.MinInt8),
		integer(16, math.MinInt16),
		integer(32, math.MinInt32),
		integer(64, math.MaxInt64-1),
		{row.Type{Kind: row.Float, Bits: 32}, row.FloatValue(1.5), row.FloatValue(1.25)},
		{row.Type{Kind: row.Float, Bits: 64}, row.FloatValue(0.1), row.FloatValue(math.Nextafter(0.1, 1))},
		{
			row.Type{Kind: row.Decimal, Precision: 30, Scale: 2},
			row.StringValue("12345678901234567890.12"), row.StringValue("12345678901234567890.13"),
		},
		{row.Type{Kind: row.String}, row.StringValue(awkwardText), row.StringValue(awkwardText + " ")},
		{row.Type{Kind: row.Bytes}, row.BytesValue([]byte("\x00\xff'\\\n")), row.BytesValue([]byte("\x00"))},
		{row.Type{Kind: row.Date}, row.DateValue(moment), row.DateValue(moment.AddDate(0, 0, 1))},
		{row.Type{Kind: row.Time}, row.TimeValue(moment), row.TimeValue(later)},
		{row.Type{Kind: row.Timestamp}, row.TimestampValue(moment), row.TimestampValue(later)},
		{row.Type{Kind: row.Instant}, row.InstantValue(moment), row.InstantValue(later)},
		{row.Type{Kind: row.Array, Element: &row.Type{Kind: row.Int}}, row.ArrayValue("[1,2]"), row.ArrayValue("[2,1]")},
		{row.Type{Kind: row.Object}, row.ObjectValue(`{"a":"\\"}`), row.ObjectValue(`{"a":""}`)},
	}
}

// manyRows are enough for a dialect to use its arrays.
const manyRows = 2 * db.MinArray

// fieldTypes makes a column for each type of field. It then writes a value in each of the ways that the sink has.
func (s *suite) fieldTypes() {
	all := samples()
	def := db.TableDef{Name: s.name}
	for i, sample := range all {
		def.Columns = append(def.Columns, db.ColumnFor(row.Field{Name: fmt.Sprint("c", i), Type: sample.of}, 0, nil))
	}
	table := s.createAndCompare(def)

	for i, sample := range all {
		column := &table.Columns[i]
		values := make([]row.Value, len(all))
		values[i] = s.converted(sample.value, column)
		written := s.writeEachWay(table, i, values)
		count := func(v row.Value) string {
			return s.dialect.Select(db.Query{Columns: "COUNT(*)", From: s.from(), Where: s.dialect.Holds(column, v)})
		}
		s.expect(s.pool, count(values[i]), fmt.Sprint(written))
		s.expect(s.pool, count(s.converted(sample.other, column)), "0")

		// A mistake in escaping would be the same in the condition, so these are read back too.
		if kind := sample.of.Kind; kind == row.String || kind == row.Bytes {
			read := db.Query{Columns: column.Name, From: s.from(), Where: column.Name + " IS NOT NULL", Limit: 1}
			s.expect(s.pool, s.dialect.Select(read), sample.value.Text())
		}
	}
}

// readBack checks that verify can tell each sample from its close neighbour, and can foretell what is stored.
func (s *suite) readBack() {
	d := s.dialect
	all := samples()
	def := db.TableDef{Name: s.name}
	for i, sample := range all {
		def.Columns = append(def.Columns, db.ColumnFor(row.Field{Name: fmt.Sprint("c", i), Type: sample.of}, 0, nil))
	}
	table := s.create(def)
	for i, sample := range all {
		column := &table.Columns[i]
		var texts []string
		for _, v := range []row.Value{sample.value, sample.other} {
			values := make([]row.Value, len(all))
			values[i] = s.converted(v, column)
			_, err := s.write(string(d.AppendInsert(nil, table, []int{i}, [][]row.Value{values})))
			s.must(err)
			read := db.Query{
				Columns: d.ReadText(d.Quote(column.Name), column),
				From:    s.from(),
				Where:   d.Holds(column, values[i]),
			}
			text := s.readText(d.Select(read), column)
			texts = append(texts, text)
			if foretold := d.StoredText(values[i], column); foretold != "" {
				s.expect(s.pool, d.Select(db.Query{Columns: foretold}), text)
			}
			if isVerbatim := v.Kind() == row.String || v.Kind() == row.Bytes; isVerbatim && text != v.Text() {
				s.Errorf("%s gives %q for %q", column.Type, text, v.Text())
			}
		}
		if texts[0] == texts[1] {
			s.Errorf("%s gives %q for two values", column.Type, texts[0])
		}
	}
}

func (s *suite) readText(query string, column *db.Column) (text string) {
	s.Helper()
	s.must(s.pool.InTx(s.Context(), func(tx *db.Tx) error {
		return s.dialect.ReadRows(s.Context(), tx, query, []*db.Column{column}, func(texts [][]byte) error {
			text = string(texts[0])
			return nil
		})
	}))
	return text
}

func (s *suite) converted(v row.Value, column *db.Column) row.Value {
	s.Helper()
	converted, fits := convert.ForColumn(row.Coercer{Zone: time.UTC}, v, column)
	if !fits {
		s.Fatalf("%s does not fit the %s that was made for it", v, column.Type)
	}
	return converted
}

// writeEachWay writes one column of a row alone, among many, and in bulk if it can. It returns how many rows it wrote.
func (s *suite) writeEachWay(table *db.Table, column int, values []row.Value) (written int64) {
	s.Helper()
	columns := []int{column}
	many := slices.Repeat([][]row.Value{values}, manyRows)
	s.must(s.pool.InTx(s.Context(), func(tx *db.Tx) error {
		for _, rows := range [][][]row.Value{many[:1], many} {
			matched, err := s.dialect.Exec(s.Context(), tx, string(s.dialect.AppendInsert(nil, table, columns, rows)))
			if err != nil {
				return err
			}
			written += matched
		}
		err := s.dialect.Load(s.Context(), tx, table, columns, many)
		if errors.Is(err, db.ErrNoLoad) {
			return nil
		}
		written += manyRows
		return err
	}))
	if written <= manyRows {
		s.Errorf("only %d rows were written", written)
	}
	return written
}

func (s *suite) ownTypes() {
	def := db.TableDef{Name: s.name, PrimaryKey: []string{"c0"}}
	for i, column := range []db.Column{
		db.Int32(), db.Int64(), db.Varchar(1024), db.ExactVarchar(249), db.LongText(), db.Blob().OrNull(),
		db.Timestamp().OrNull(), db.DateTimeMillis(),
	} {
		def.Columns = append(def.Columns, column.Named(fmt.Sprint("c", i)))
	}
	table := s.createAndCompare(def)
	if !slices.Equal(table.PrimaryKey, []int{0}) {
		s.Errorf("the primary key is %v", table.PrimaryKey)
	}
	if !table.Columns[3].ExactText {
		s.Error("an ExactVarchar is not compared exactly")
	}
}

// createAndCompare makes a table, and checks that each column that the catalog shows can hold what was asked for.
func (s *suite) createAndCompare(def db.TableDef) *db.Table {
	s.Helper()
	table := s.create(def)
	if len(table.Columns) != len(def.Columns) {
		s.Fatalf("the table has %d columns, want %d", len(table.Columns), len(def.Columns))
	}
	for i, wanted := range def.Columns {
		found := table.Columns[i]
		if found.Name != wanted.Name || found.Nullable != wanted.Nullable || !hasRoomFor(found, wanted) {
			s.Errorf("asked for %+v\nand got %+v", wanted, found)
		}
	}
	return table
}

// substitutes are the classes that a database may use for one that it lacks.
var substitutes = map[db.Class][]db.Class{
	db.Boolean: {db.Integer},
	db.Decimal: {db.Text},
	db.Instant: {db.DateTime},
	db.Array:   {db.JSON, db.Text},
	db.JSON:    {db.Text},
}

func hasRoomFor(found, wanted db.Column) bool {
	if found.Class != wanted.Class {
		return slices.Contains(substitutes[wanted.Class], found.Class)
	}
	// A limit of zero is no limit.
	reaches := func(limit, needed int64) bool { return limit == 0 || limit >= needed }
	return found.Min <= wanted.Min && found.Max >= wanted.Max &&
		reaches(found.MaxChars, wanted.MaxChars) && reaches(found.MaxBytes, wanted.MaxBytes) &&
		reaches(int64(found.Precision), int64(wanted.Precision)) && reaches(int64(found.Scale), int64(wanted.Scale))
}
