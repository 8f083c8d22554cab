package lookup

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/schema/convert"
	"github.com/spillway/spillway/row"
)

// query joins a table to a numbered list of keys, so that the server alone says which row is whose.
type query struct {
	dialect db.Dialect
	table   *db.Table
	// keys are the positions of the columns that are matched.
	keys   []int
	wanted []*db.Column
	// join lacks only the list.
	join   db.Query
	madeAt time.Time
}

// asked is a question whose key has been written as SQL, each part after a comma.
type asked struct {
	*Question
	literals []byte
}

type noColumnError struct {
	table *db.Table
	name  string
}

func (e noColumnError) Error() string {
	return fmt.Sprintf("table %s has no column %q that this user may see", e.table.Name, e.name)
}

func newQuery(pool *db.Pool, table *db.Table, keyColumns []string, wanted []Wanted) (*query, error) {
	d := pool.Dialect()
	q := &query{dialect: d, table: table, madeAt: time.Now()}
	from := db.QuoteTable(d, table.Name)
	var selected, names string
	var conditions []string
	for i, name := range keyColumns {
		position := table.Find(name)
		if position < 0 {
			return nil, noColumnError{table, name}
		}
		column := d.Quote(table.Columns[position].Name)
		part := "k" + strconv.Itoa(i)
		q.keys = append(q.keys, position)
		names = names + ", " + part
		conditions = append(conditions, "t."+column+" = k."+part)
	}
	for _, w := range wanted {
		position := table.Find(w.source())
		if position < 0 {
			return nil, noColumnError{table, w.source()}
		}
		column := &table.Columns[position]
		q.wanted = append(q.wanted, column)
		selected += ", " + d.ReadColumn("t."+d.Quote(column.Name), column)
	}
	q.join = db.Query{
		Columns: "k.n" + selected,
		From:    "spillway_asked k JOIN " + from + " t ON " + strings.Join(conditions, " AND "),
		With:    db.With{Name: "spillway_asked (n" + names + ")"},
	}
	return q, nil
}

// convert gives a key its columns' types. Left to itself, MySQL would find 7 by "7up", and any word by 0.
func (q *query) convert(coercer row.Coercer, key []row.Value) (converted []row.Value, fits bool) {
	converted = make([]row.Value, len(key))
	for i, part := range key {
		column := &q.table.Columns[q.keys[i]]
		converted[i], fits = convert.ForColumn(coercer, part, column)
		if !fits || column.Class == db.Decimal && wasRounded(part, converted[i]) {
			return nil, false
		}
	}
	return converted, true
}

func wasRounded(from, to row.Value) bool {
	before, _, err := apd.NewFromString(strings.TrimSpace(from.Text()))
	after, _, afterErr := apd.NewFromString(to.Text())
	return err != nil || afterErr != nil || before.Cmp(after) != 0
}

func (q *query) appendKey(dst []byte, key []row.Value) []byte {
	for _, part := range key {
		dst = q.dialect.AppendLiteral(append(dst, ", "...), part)
	}
	return dst
}

func (q *query) keyList(keys []asked) string {
	literals := make([][]byte, len(keys))
	for i, key := range keys {
		literals[i] = key.literals
	}
	return q.dialect.ListKeys(q.table, q.keys, literals)
}

func (q *query) text(keys []asked) string {
	join := q.join
	join.With.Rows = q.keyList(keys)
	return q.dialect.Select(join)
}
