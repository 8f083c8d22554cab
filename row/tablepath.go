package row

import (
	"slices"
	"strings"
)

// tablePartSeparator parts a table whose dots would be read wrongly.
const tablePartSeparator = "\x1f"

// TablePath is a table. Only its Name is always there, and the zero Path is a table that is not known yet.
type TablePath struct{ Database, Schema, Name string }

// ParseTablePath reads a row's table: t, db.t or db.schema.t. The dots of the row's own topic part nothing.
func ParseTablePath(table, topic string) TablePath {
	parts := strings.SplitN(table, tablePartSeparator, 3)
	if len(parts) < 3 {
		parts = strings.SplitN(table, ".", 3)
	}
	switch {
	case len(parts) == 1, table == topic:
		return TablePath{Name: table}
	case len(parts) == 2:
		return TablePath{Database: parts[0], Name: parts[1]}
	default:
		return TablePath{parts[0], parts[1], parts[2]}
	}
}

// String joins the parts that are there with dots.
func (p TablePath) String() string {
	return strings.Join(
		slices.DeleteFunc([]string{p.Database, p.Schema, p.Name}, func(part string) bool { return part == "" }), ".")
}

// Spell returns the table that Parse reads as p in a row of the topic.
func (p TablePath) Spell(topic string) string {
	if plain := p.String(); ParseTablePath(plain, topic) == p {
		return plain
	}
	return p.Database + tablePartSeparator + p.Schema + tablePartSeparator + p.Name
}

// ReadableTable returns a row's table as people write it.
func ReadableTable(table string) string {
	if !strings.Contains(table, tablePartSeparator) {
		return table
	}
	return ParseTablePath(table, "").String()
}
