// Package tablepath splits a row's table into its database, schema and name, and joins them again.
package tablepath

import (
	"slices"
	"strings"
)

// separator parts a table whose dots would be read wrongly.
const separator = "\x1f"

// Path is a table. Only its Name is always there, and the zero Path is a table that is not known yet.
type Path struct{ Database, Schema, Name string }

// Parse reads a row's table: t, db.t or db.schema.t. The dots of the row's own topic part nothing.
func Parse(table, topic string) Path {
	parts := strings.SplitN(table, separator, 3)
	if len(parts) < 3 {
		parts = strings.SplitN(table, ".", 3)
	}
	switch {
	case len(parts) == 1, table == topic:
		return Path{Name: table}
	case len(parts) == 2:
		return Path{Database: parts[0], Name: parts[1]}
	default:
		return Path{parts[0], parts[1], parts[2]}
	}
}

// String joins the parts that are there with dots.
func (p Path) String() string {
	return strings.Join(slices.DeleteFunc([]string{p.Database, p.Schema, p.Name}, func(part string) bool { return part == "" }), ".")
}

// Spell returns the table that Parse reads as p in a row of the topic.
func (p Path) Spell(topic string) string {
	if plain := p.String(); Parse(plain, topic) == p {
		return plain
	}
	return p.Database + separator + p.Schema + separator + p.Name
}

// Readable returns a row's table as people write it.
func Readable(table string) string {
	if !strings.Contains(table, separator) {
		return table
	}
	return Parse(table, "").String()
}
