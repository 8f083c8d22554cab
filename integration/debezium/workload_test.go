//go:build integration

package debezium

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// workload changes the tables of a source database.
type workload struct {
	db     *e2e.Database
	tables []table
	random *rand.Rand
	lastID int
}

func newWorkload(db *e2e.Database, seed uint64) *workload {
	w := &workload{db: db, random: rand.New(rand.NewPCG(seed, 0))}
	if db.Server.IsPostgres() {
		db.Exec(postgresSetUp...)
		w.tables = slices.Concat(postgresTypes(), shapes(true))
	} else {
		w.tables = slices.Concat(mysqlTypes(), shapes(false))
	}
	for number := range *drifting {
		w.tables = append(w.tables, newDrifting(number))
	}
	marks.create(db, true)
	for _, table := range w.tables {
		table.create(db, true)
		if table.inSource != "" {
			db.Exec(table.inSource)
		}
	}
	return w
}

// insertEveryValue gives each table rows that hold every value of every column, and a row of nulls.
// It leaves out the tables that have one of some needs.
func (w *workload) insertEveryValue(except need) {
	for _, table := range w.tables {
		if table.has(except) {
			continue
		}
		count := 0
		for _, column := range table.columns {
			count = max(count, len(column.values))
		}
		for i := range count {
			w.db.Exec(w.insert(table, func(c column) string { return c.values[i%len(c.values)] }))
		}
		w.db.Exec(w.insert(table, func(column) string { return "NULL" }))
	}
}

// changeAtRandom runs some random statements on each table, the tables taking turns.
func (w *workload) changeAtRandom(statements int) {
	for range statements {
		for i, table := range w.tables {
			if table.has(evolution) && w.random.IntN(3) == 0 {
				w.alter(&w.tables[i])
				continue
			}
			if table.change != nil {
				w.db.Exec(table.change(w, table))
			} else {
				w.db.Exec(w.changeByID(table))
			}
		}
	}
}

func (w *workload) newID() string {
	w.lastID++
	return fmt.Sprint(w.lastID)
}

// storedID returns the id of a random row, or one that no row has if the table is empty.
func (w *workload) storedID(table table) string {
	ids := w.db.Rows("SELECT id FROM " + table.name + " ORDER BY id")
	if len(ids) == 0 {
		return "0"
	}
	return pick(w, ids)
}

func pick[T any](w *workload, choices []T) T { return choices[w.random.IntN(len(choices))] }

func (w *workload) anyValue(c column) string {
	if w.random.IntN(8) == 0 {
		return "NULL"
	}
	return pick(w, c.values)
}

func (w *workload) insert(table table, valueOf func(column) string) string {
	values := make([]string, len(table.columns))
	for i, column := range table.columns {
		switch {
		case column.name == id.name:
			values[i] = w.newID()
		case i < table.keys:
			values[i] = pick(w, column.values)
		default:
			values[i] = column.allowed(valueOf(column))
		}
	}
	return "INSERT INTO " + table.name + " VALUES (" + strings.Join(values, ", ") + ")"
}

func (w *workload) changeByID(table table) string {
	where := " WHERE id = " + w.storedID(table)
	switch w.random.IntN(6) {
	case 0, 1:
		return w.insert(table, w.anyValue)
	case 2:
		return "DELETE FROM " + table.name + where
	case 3:
		if key := pick(w, table.columns[:table.keys]); key.name != id.name {
			return "UPDATE " + table.name + " SET " + key.name + " = " + pick(w, key.values) + where
		}
		return "UPDATE " + table.name + " SET id = " + w.newID() + where
	default:
		column := pick(w, table.columns[table.keys:])
		return "UPDATE " + table.name + " SET " + column.name + " = " + column.allowed(w.anyValue(column)) + where
	}
}

// changeKeyOnlyOnce marks a row that has moved by a negative id.
func (w *workload) changeKeyOnlyOnce(table table) string {
	statement := w.changeByID(table)
	if strings.Contains(statement, " SET id = ") {
		return "UPDATE " + table.name + " SET id = -id WHERE id > 0 AND id = " + w.storedID(table)
	}
	return statement
}

// changeKeyless makes equal rows, and changes only one of them.
func (w *workload) changeKeyless(table table) string {
	word := table.columns[0]
	condition := pick(w, []string{"word IS NULL", "word = " + pick(w, word.values)})
	one := " WHERE " + condition + " LIMIT 1"
	if w.db.Server.IsPostgres() {
		one = " WHERE ctid = (SELECT ctid FROM " + table.name + one + ")"
	}
	switch w.random.IntN(4) {
	case 0:
		return w.insert(table, w.anyValue)
	case 1:
		return "INSERT INTO " + table.name + " SELECT * FROM " + table.name + " WHERE " + condition + " LIMIT 3"
	case 2:
		return "DELETE FROM " + table.name + one
	default:
		column := pick(w, table.columns)
		return "UPDATE " + table.name + " SET " + column.name + " = " + w.anyValue(column) + one
	}
}

// changeOrTruncate inserts an id again now and then, so that it is on both sides of a truncate.
func (w *workload) changeOrTruncate(table table) string {
	switch w.random.IntN(8) {
	case 0:
		return "TRUNCATE TABLE " + table.name
	case 1, 2:
		again := -1 - w.random.IntN(4)
		w.db.Exec(fmt.Sprintf("DELETE FROM %s WHERE id = %d", table.name, again))
		return fmt.Sprintf("INSERT INTO %s VALUES (%d, 'again %s')", table.name, again, w.newID())
	default:
		return w.changeByID(table)
	}
}

// changeOrder sometimes deletes an order, and with it its lines, and then inserts it again with a new line.
func (w *workload) changeOrder(table table) string {
	if w.random.IntN(3) > 0 {
		return w.changeByID(table)
	}
	order := w.storedID(table)
	w.db.Exec("DELETE FROM orders WHERE id = "+order, "INSERT INTO orders VALUES ("+order+", 'again')")
	return "INSERT INTO order_lines VALUES (" + w.newID() + ", " + order + ", 1)"
}
