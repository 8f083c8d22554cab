package postgres

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/spillway/spillway/internal/db"

	"github.com/spillway/spillway/row"
)

// Driver is the db.Driver of PostgreSQL, with the settings that only it has.
type Driver struct {
	// These are the URL's currentSchema, options and channelBinding.
	SearchPath, Options, ChannelBinding string
}

var abilities = db.Abilities{
	Title:           "PostgreSQL",
	Privileges:      true,
	SuspendsKeys:    true,
	Instants:        true,
	ReservedColumns: []string{"tableoid", "xmin", "xmax", "cmin", "cmax", "ctid"},
	ColumnNames:     regexp.MustCompile(`^[^\x00]+$`),
	NameBytes:       nameLimit,
	NamesKeepCase:   true,
	SystemTables:    regexp.MustCompile(`(?i)^pg_`),
	SystemSchemas:   regexp.MustCompile(`(?i)^(information_schema|pg_.*)$`),
}

// Name implements db.Driver.
func (Driver) Name() string { return "postgresql" }

// Abilities implements db.Driver.
func (Driver) Abilities() *db.Abilities { return &abilities }

// Schemes implements jdbc.Driver.
func (Driver) Schemes() []string { return []string{"postgresql", "postgres"} }

// DefaultPort implements jdbc.Driver.
func (Driver) DefaultPort() int { return 5432 }

// ChooseDatabase implements jdbc.Driver. A connection reaches only its own database.
func (Driver) ChooseDatabase(inURL, database, _, _ string) (string, bool) {
	name := cmp.Or(inURL, database)
	return name, database == "" || database == name
}

// SameServer implements db.Driver.
func (Driver) SameServer(one, other db.Settings) bool {
	return one.Address == other.Address && one.User == other.User && one.Name == other.Name
}

// DefaultSchema implements db.Driver.
func (d Driver) DefaultSchema(db.Settings) string {
	first, _, _ := strings.Cut(d.SearchPath, ",")
	first = strings.TrimSpace(first)
	if quoted, isQuoted := strings.CutPrefix(first, `"`); isQuoted {
		return strings.TrimSuffix(quoted, `"`)
	}
	return cmp.Or(strings.ToLower(first), "public")
}

var errOtherDatabase = errors.New("is in another database than the URL's, which a PostgreSQL connection cannot reach")

// Qualify implements db.Driver.
func (Driver) Qualify(settings db.Settings, parts []string, _, schema string) (row.TableName, error) {
	if len(parts) == 3 {
		if parts[0] != settings.Name {
			return row.TableName{}, errOtherDatabase
		}
		parts = parts[1:]
	}
	table, err := db.JoinName(parts)
	if err != nil {
		return row.TableName{}, err
	}
	table.Schema = cmp.Or(schema, table.Schema)
	return table, nil
}

// Shorten implements db.Driver. It keeps the schema, as the search path may lead to several.
func (Driver) Shorten(_ db.Settings, table row.TableName) row.TableName { return table }
