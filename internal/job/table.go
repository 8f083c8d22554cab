package job

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/hocon"
)

// splitQualified splits a name at the dots that are in neither quotes nor a placeholder, and unquotes the parts.
func splitQualified(written string) []string {
	var parts []string
	var part strings.Builder
	var closer rune
	for _, r := range strings.TrimSpace(written) {
		switch {
		case closer == 0 && r == '.':
			parts = append(parts, part.String())
			part.Reset()
		case closer == 0 && (r == '`' || r == '"'):
			closer = r
		case closer == 0 && r == '{':
			closer = '}'
			part.WriteRune(r)
		case closer == '}' && r == '}':
			closer = 0
			part.WriteRune(r)
		case closer != 0 && r == closer:
			closer = 0
		default:
			part.WriteRune(r)
		}
	}
	return append(parts, part.String())
}

func (l *loader) tableName(node *hocon.Node, parts []string) (TableName, bool) {
	switch {
	case len(parts) > 2 || slices.Contains(parts, ""):
		l.fail(node.Errorf("must be table or database.table").Suggest("put a name that has a dot in `backticks`"))
		return TableName{}, false
	case len(parts) == 2:
		return TableName{Schema: parts[0], Name: parts[1]}, true
	}
	return TableName{Name: parts[0]}, true
}

// place settles which database a table is in, and gives the connection one if its URL has none.
func (l *loader) place(block *hocon.Node, options connectionOptions, database *Database, table *TableName) bool {
	if !l.isFilledIn(at(block, "database"), options.Database) || !l.isFilledIn(at(block, "schema"), options.Schema) {
		return false
	}
	if database.Engine == SQLite {
		if table.Schema != "" && table.Schema != "main" {
			l.fail(at(block, "table", "error_table").Errorf("a SQLite file holds one database").
				Suggest("give the table's name alone, in `backticks` if it has a dot"))
			return false
		}
		table.Schema = ""
		return true
	}
	home := cmp.Or(options.Schema, table.Schema, options.Database)
	if database.Name = cmp.Or(database.Name, home); database.Name == "" {
		l.fail(at(block, "url", "base-url").Errorf("names no database").Suggest("add it after the port, as in :3306/shop"))
		return false
	}
	if table.Schema = ""; home != database.Name && table.Name != "" {
		table.Schema = home
	}
	return true
}

// fillPlaceholders puts what is known of the source's one table into a sink's option.
func (l *loader) fillPlaceholders(node *hocon.Node, text string) string {
	return hocon.Expand(text, func(name string, fallback *string) (string, bool) {
		if !hocon.IsPlaceholder(name) {
			return "", false
		}
		value, mistake := l.placeholder(node, name)
		if mistake != nil {
			l.fail(mistake)
		}
		if value == "" && fallback != nil {
			value = *fallback
		}
		return value, true
	})
}

func (l *loader) placeholder(node *hocon.Node, name string) (string, *hocon.Error) {
	table := l.job.Source.Feeds[0].declared
	if table.name == "" && len(l.job.Source.Topics) == 1 {
		table.name = l.job.Source.Topics[0]
	}
	qualified := func(parts ...string) string {
		return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ".")
	}
	switch name {
	case "field":
		return "", notSupported(node, "routing by a field").Suggest("name one table")
	case "database_name":
		return table.database, nil
	case "schema_name":
		return table.schema, nil
	case "schema_full_name":
		return qualified(table.database, table.schema), nil
	case "primary_key":
		return strings.Join(table.primaryKey, ","), nil
	case "unique_key":
		return strings.Join(table.uniqueKey, ","), nil
	case "field_names":
		// Output is nil when the chain has a mistake of its own.
		if l.job.Output == nil {
			return "", nil
		}
		if l.job.Output.Open() {
			return "", node.Errorf("${field_names} is not known with schema = auto").Suggest("declare the schema, or list the fields")
		}
		return strings.Join(l.job.Output.Names(), ","), nil
	}
	if table.name == "" {
		return "", notSupported(node, "a table for each of several topics").Suggest("name one table, or write a job for each topic")
	}
	if name == "table_full_name" {
		return qualified(table.database, table.schema, table.name), nil
	}
	return table.name, nil
}
