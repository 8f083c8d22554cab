package pipeline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/row"
)

// Placeholders is all that a placeholder may stand for.
type Placeholders struct {
	DeclaredTable
	// Shape is nil for a row that is being routed.
	Shape  *row.Schema
	Fields map[string]string
}

func PlaceholdersOf(feed *Feed, topic, table string) Placeholders {
	return feed.Placeholders(row.ParseTablePath(table, topic))
}

func (o Placeholders) Fill(text string) string {
	qualified := func(parts ...string) string {
		return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ".")
	}
	return hocon.Expand(text, func(name string, fallback *string) (string, bool) {
		var value string
		switch name {
		case "field":
			return o.Fields[*cmp.Or(fallback, new(""))], true
		case "database_name":
			value = o.Database
		case "schema_name":
			value = o.Schema
		case "table_name":
			value = o.Name
		case "schema_full_name":
			value = qualified(o.Database, o.Schema)
		case "table_full_name":
			value = qualified(o.Database, o.Schema, o.Name)
		case "primary_key":
			value = strings.Join(o.PrimaryKey, ",")
		case "unique_key":
			value = strings.Join(o.UniqueKey, ",")
		case "field_names":
			if o.Shape != nil {
				value = strings.Join(o.Shape.Names(), ",")
			}
		default:
			return "", false
		}
		if value == "" && fallback != nil {
			value = *fallback
		}
		return value, true
	})
}
