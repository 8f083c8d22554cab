package config

import (
	"cmp"
	"strings"

	"github.com/spillway/spillway/internal/db"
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

func nameMistake(node *hocon.Node, err error) *hocon.Error {
	return node.Errorf("%v", err).Suggest("put a name that has a dot in `backticks`")
}

// settle gives a connection whose URL names no database the one that the block's other options name.
func (l *loader) settle(block *hocon.Node, d *db.Settings, database, schema, qualifier string) bool {
	switch {
	case d.Engine == db.SQLite:
	case d.Engine == db.MySQL:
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
