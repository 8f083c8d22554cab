package lookup

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/row"
)

// query joins a table to a numbered list of keys, so that the server alone says which row is whose.
type query struct {
	dialect      db.Dialect
	keys, wanted []*db.Column
	// head comes before the list and tail after it.
	head, tail string
	// model is the list's first entry. It matches nothing, and lends the keys their columns' types and collations.
	model string
	// opener and closer go around each of the other entries.
	opener, closer string
	madeAt         time.Time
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
	q := &query{dialect: d, madeAt: time.Now()}
	from := db.QuoteTable(d, table.Name)
	var selected, names, model string
	var conditions []string
	for i, name := range keyColumns {
		position := table.Find(name)
		if position < 0 {
			return nil, noColumnError{table, name}
		}
		column := d.Quote(table.Columns[position].Name)
		part := "k" + strconv.Itoa(i)
		q.keys = append(q.keys, &table.Columns[position])
		names = names + ", " + part
		conditions = append(conditions, "t."+column+" = k."+part)
		switch pool.Settings.Engine {
		case db.MySQL:
			model += ", " + column
		case db.Postgres:
			model += ", (SELECT " + column + " FROM " + from + " LIMIT 0)"
		default: // SQLite takes both from the comparison's left side
			model += ", NULL"
		}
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
	q.head = "WITH spillway_asked (n" + names + ") AS ("
	q.tail = ") SELECT k.n" + selected + " FROM spillway_asked k JOIN " + from + " t ON " + strings.Join(conditions, " AND ")
	if pool.Settings.Engine == db.MySQL {
		q.model = "SELECT -1" + model + " FROM " + from + " WHERE FALSE"
		q.opener = " UNION ALL SELECT "
	} else {
		q.model = "VALUES (-1" + model + ")"
		q.opener = ", ("
		q.closer = ")"
	}
	return q, nil
}

// convert gives a key its columns' types. Left to itself, MySQL would find 7 by "7up", and any word by 0.
func (q *query) convert(coercer row.Coercer, key []row.Value) (converted []row.Value, fits bool) {
	converted = make([]row.Value, len(key))
	for i, part := range key {
		converted[i], fits = sqlsink.Convert(coercer, part, q.keys[i])
		if !fits || q.keys[i].Class == db.Decimal && wasRounded(part, converted[i]) {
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
	list := []byte(q.model)
	for i, key := range keys {
		list = strconv.AppendInt(append(list, q.opener...), int64(i), 10)
		list = append(append(list, key.literals...), q.closer...)
	}
	return string(list)
}

func (q *query) text(keys []asked) string { return q.head + q.keyList(keys) + q.tail }
