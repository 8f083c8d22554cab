package drivers

import (
	"strings"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/row"

	"github.com/spillway/spillway/internal/db"
)

// SplitName splits a name at the dots that are in neither quotes nor a placeholder, and unquotes the parts.
func SplitName(written string) []string {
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

// NameMistake reports an error of db.Settings.Qualify.
func NameMistake(node *hocon.Node, err error) *hocon.Error {
	return node.Errorf("%v", err).Suggest("put a name that has a dot in `backticks`")
}

// ReadTable reads a transform's block that has a sink's connection keys and a table. The keys of own, a
// pointer to a struct, may be there too.
func ReadTable(
	block *hocon.Node, own any,
) (database db.Settings, table row.TableName, warnings []*hocon.Error, err error) {
	var options struct {
		Options
		Table string `key:"table" required:"true"`
	}
	r := block.NewReport()
	if !r.DecodeAll(block, &options, own) {
		return database, table, nil, r.Err()
	}
	parts := SplitName(options.Table)
	qualifier := ""
	if len(parts) == 2 {
		qualifier = parts[0]
	}
	database, ok := options.Read(r, block, nil)
	database.OnlyReads = true
	if ok && ChooseDatabase(r, block, &database, options.Database, options.Schema, qualifier) {
		table, err = database.Qualify(parts, options.Database, options.Schema)
		if err != nil {
			r.Fail(NameMistake(hocon.At(block, "table"), err))
		}
	}
	return database, table, r.Warnings, r.Err()
}
