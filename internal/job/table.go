package job

import (
	"cmp"
	"errors"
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

var (
	errTooManyParts  = errors.New("must be table or database.table, or on PostgreSQL schema.table")
	errOneDatabase   = errors.New("has a database in it, and a SQLite file holds one database")
	errOtherDatabase = errors.New("is in another database than the URL's, which a PostgreSQL connection cannot reach")
)

func nameMistake(node *hocon.Node, err error) *hocon.Error {
	return node.Errorf("%v", err).Suggest("put a name that has a dot in `backticks`")
}

// qualify names a table as this connection would, from the parts of its name and a block's database and schema.
func (d Database) qualify(parts []string, database, schema string) (TableName, error) {
	if d.Engine == Postgres && len(parts) == 3 {
		if parts[0] != d.Name {
			return TableName{}, errOtherDatabase
		}
		parts = parts[1:]
	}
	if len(parts) > 2 || slices.Contains(parts, "") {
		return TableName{}, errTooManyParts
	}
	table := TableName{Name: parts[len(parts)-1]}
	if len(parts) == 2 {
		table.Schema = parts[0]
	}
	switch d.Engine {
	case SQLite:
		if table.Schema != "" && table.Schema != "main" {
			return TableName{}, errOneDatabase
		}
		table.Schema = ""
	case Postgres:
		table.Schema = cmp.Or(schema, table.Schema)
	default:
		table.Schema = cmp.Or(schema, table.Schema, database)
		if table.Schema == d.Name {
			table.Schema = ""
		}
	}
	return table, nil
}

// defaultSchema is where the connection looks for a table that is not qualified, as far as its settings say.
func (d Database) defaultSchema() string {
	switch d.Engine {
	case MySQL:
		return d.Name
	case Postgres:
		first, _, _ := strings.Cut(d.SearchPath, ",")
		if quoted, isQuoted := strings.CutPrefix(strings.TrimSpace(first), `"`); isQuoted {
			return strings.TrimSuffix(quoted, `"`)
		}
		return cmp.Or(strings.ToLower(strings.TrimSpace(first)), "public")
	default:
		return ""
	}
}

// NameFor returns the name by which d reaches a table that another connection to its server names.
func (d Database) NameFor(other Database, table TableName) TableName {
	if table.Schema == "" && other.defaultSchema() != d.defaultSchema() {
		table.Schema = other.defaultSchema()
	} else if d.Engine == MySQL && table.Schema == d.Name {
		table.Schema = ""
	}
	return table
}

// settle gives a connection whose URL names no database the one that the block's other options name.
func (l *loader) settle(block *hocon.Node, d *Database, database, schema, qualifier string) bool {
	switch {
	case d.Engine == SQLite:
	case d.Engine == MySQL:
		d.Name = cmp.Or(d.Name, schema, qualifier, database)
	case d.Name != "" && database != "" && database != d.Name && !hocon.HasVariable(at(block, "database").Text):
		l.fail(at(block, "database").Errorf("differs from the database in the URL").Suggest("keep one; a schema goes in table, as schema.table"))
		return false
	default:
		d.Name = cmp.Or(d.Name, database)
	}
	if d.Name == "" {
		l.fail(at(block, "url", "base-url").Errorf("names no database").Suggest("add it after the port, as in :%d/shop", defaultPorts[d.Engine]))
	}
	return d.Name != ""
}
