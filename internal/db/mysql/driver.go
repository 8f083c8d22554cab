package mysql

import (
	"cmp"
	"crypto/rsa"
	"regexp"

	"github.com/spillway/spillway/internal/db"

	"github.com/spillway/spillway/row"
)

// Driver is the db.Driver of MySQL 8 and MariaDB, with the settings that only they have.
type Driver struct {
	// ServerKey is the server's public key, which encrypts the password where there is no TLS. If it is nil,
	// FetchServerKey allows asking the server for it.
	ServerKey      *rsa.PublicKey
	FetchServerKey bool
	// NoLocalInfile is an explicit allowLoadLocalInfile=false.
	NoLocalInfile bool
	// NoMultiQueries is allowMultiQueries=false.
	NoMultiQueries bool
}

var abilities = db.Abilities{
	Title:           "MySQL",
	Privileges:      true,
	SuspendsKeys:    true,
	ReservedColumns: []string{"db_row_id", "db_trx_id", "db_roll_ptr", "fts_doc_id"},
	ColumnNames:     regexp.MustCompile(`^[\x01-\x{FFFF}]{0,63}[\x21-\x{FFFF}]$`),
	SystemSchemas:   regexp.MustCompile(`(?i)^(mysql|sys|(information|performance)_schema)$`),
}

// Name implements db.Driver.
func (Driver) Name() string { return "mysql" }

// Abilities implements db.Driver.
func (Driver) Abilities() *db.Abilities { return &abilities }

// Schemes implements jdbc.Driver.
func (Driver) Schemes() []string { return []string{"mysql", "mariadb"} }

// DefaultPort implements jdbc.Driver.
func (Driver) DefaultPort() int { return 3306 }

// ChooseDatabase implements jdbc.Driver. Any database will do, as a connection reaches them all.
func (Driver) ChooseDatabase(inURL, database, schema, qualifier string) (string, bool) {
	return cmp.Or(inURL, schema, qualifier, database), true
}

// SameServer implements db.Driver.
func (Driver) SameServer(one, other db.Settings) bool {
	return one.Address == other.Address && one.User == other.User
}

// DefaultSchema implements db.Driver. A schema and a database are the same thing.
func (Driver) DefaultSchema(settings db.Settings) string { return settings.Name }

// Qualify implements db.Driver.
func (d Driver) Qualify(settings db.Settings, parts []string, database, schema string) (row.TableName, error) {
	table, err := db.JoinName(parts)
	if err != nil {
		return row.TableName{}, err
	}
	table.Schema = cmp.Or(schema, table.Schema, database)
	return d.Shorten(settings, table), nil
}

// Shorten implements db.Driver.
func (Driver) Shorten(settings db.Settings, table row.TableName) row.TableName {
	if table.Schema == settings.Name {
		table.Schema = ""
	}
	return table
}
