//go:build integration

package debezium

import (
	"fmt"
	"slices"
	"strings"
)

// narrowColumns are what a drifting table gets. Each has the columns that it may later become.
var narrowColumns = []struct {
	column
	becomes []column
}{
	{col("", "int", "", asNumber, "7", "-2147483648"), []column{
		col("", "bigint", "", asNumber, "7", "5000000000"),
		col("", "decimal(14,2)", "", asNumber, "7", "0.25"),
		col("", "varchar(30)", "", asText, "'007'", "'seven'"),
	}},
	{col("", "decimal(6,2)", "", asNumber, "1.5", "-9999.99"), []column{
		col("", "decimal(14,5)", "", asNumber, "1.00001", "123456789.5"),
	}},
	{col("", "varchar(5)", "", asText, "'tea'", "'süß'"), []column{
		col("", "varchar(300)", "", asText, "'tea'", "REPEAT('x', 300)"),
	}},
	{col("", "date", "", asTime, "'2024-02-29'", "'1969-12-31'"), nil},
}

func newDrifting(number int) table {
	first := narrowColumns[0].column
	first.name = "first"
	first.own += " NOT NULL"
	first.required = true
	return byID(fmt.Sprint("drifting_", number), evolution|envelopes, first)
}

// alter changes a drifting table in the source, and its description with it.
func (w *workload) alter(t *table) {
	t.columns = slices.Clone(t.columns)
	isPostgres := w.db.Server.IsPostgres()
	position := 1 + w.random.IntN(len(t.columns)-1)
	c := &t.columns[position]
	var change string
	switch w.random.IntN(8) {
	case 0, 1:
		change = w.widen(c)
	case 2:
		if !isPostgres { // whose log does not tell a rename from a new column
			name := "renamed_" + w.newID()
			change = "RENAME COLUMN " + c.name + " TO " + name
			c.name = name
		}
	case 3:
		if len(t.columns) > 3 {
			change = "DROP COLUMN " + c.name
			t.columns = slices.Delete(t.columns, position, position+1)
		}
	case 4, 5:
		if !isPostgres {
			change = w.reuseName(t, position)
		}
	}
	if change == "" {
		added := pick(w, narrowColumns).column
		added.name = "added_" + w.newID()
		if w.random.IntN(2) == 0 {
			added.own += " NOT NULL DEFAULT " + added.values[0]
			added.required = true
		}
		change = "ADD COLUMN " + added.name + " " + added.own
		t.columns = append(t.columns, added)
	}
	w.db.Exec("ALTER TABLE " + t.name + " " + change)
}

// reuseName returns the clauses that give a column's name to another column.
func (w *workload) reuseName(t *table, position int) string {
	name := t.columns[position].name
	other := &t.columns[1+w.random.IntN(len(t.columns)-1)]
	var change string
	switch {
	case other.name == name:
		added := pick(w, narrowColumns).column
		added.name = name
		change = "DROP COLUMN " + name + ", ADD COLUMN " + name + " " + added.own
		t.columns = append(t.columns, added)
	case w.random.IntN(2) == 0:
		change = "DROP COLUMN " + name + ", RENAME COLUMN " + other.name + " TO " + name
		other.name = name
	default:
		t.columns[position].name = other.name
		other.name = name
		// Debezium itself fails after a swap in one statement.
		w.db.Exec("ALTER TABLE "+t.name+" RENAME COLUMN "+name+" TO spare",
			"ALTER TABLE "+t.name+" RENAME COLUMN "+t.columns[position].name+" TO "+name)
		return "RENAME COLUMN spare TO " + t.columns[position].name
	}
	t.columns = slices.Delete(t.columns, position, position+1)
	return change
}

// widen returns the clause that gives a column another type, or "" if it has had one. With no default, the column
// then allows null too.
func (w *workload) widen(c *column) string {
	base, attributes, _ := strings.Cut(c.own, " ")
	for _, narrow := range narrowColumns {
		if narrow.own != base || narrow.becomes == nil {
			continue
		}
		wider := pick(w, narrow.becomes)
		wider.name = c.name
		wider.required = strings.Contains(attributes, "DEFAULT")
		*c = wider
		switch {
		case w.db.Server.IsPostgres() && wider.required:
			return "ALTER " + c.name + " TYPE " + c.own
		case w.db.Server.IsPostgres():
			return "ALTER " + c.name + " TYPE " + c.own + ", ALTER " + c.name + " DROP NOT NULL"
		case wider.required:
			return "MODIFY " + c.name + " " + c.own + " " + attributes
		default:
			return "MODIFY " + c.name + " " + c.own
		}
	}
	return ""
}
