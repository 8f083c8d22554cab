package sqlite

import (
	"errors"
	"os"
	"regexp"

	"github.com/spillway/spillway/internal/db"

	"github.com/spillway/spillway/row"
)

// Driver is the db.Driver of SQLite.
type Driver struct{}

var abilities = db.Abilities{
	Title:        "SQLite",
	SingleWriter: true,
	IsFile:       true,
	ColumnNames:  regexp.MustCompile(`^[^\x00]+$`),
	SystemTables: regexp.MustCompile(`(?i)^sqlite_`),
}

// Name implements db.Driver.
func (Driver) Name() string { return "sqlite" }

// Abilities implements db.Driver.
func (Driver) Abilities() *db.Abilities { return &abilities }

// Schemes implements jdbc.Driver.
func (Driver) Schemes() []string { return []string{"sqlite"} }

// DefaultPort implements jdbc.Driver.
func (Driver) DefaultPort() int { return 0 }

// ChooseDatabase implements jdbc.Driver.
func (Driver) ChooseDatabase(inURL, _, _, _ string) (string, bool) { return inURL, true }

// SameServer implements db.Driver.
func (Driver) SameServer(one, other db.Settings) bool {
	if one.Name == other.Name {
		return true
	}
	file, err := os.Stat(one.Name)
	otherFile, otherErr := os.Stat(other.Name)
	return err == nil && otherErr == nil && os.SameFile(file, otherFile)
}

// DefaultSchema implements db.Driver.
func (Driver) DefaultSchema(db.Settings) string { return "" }

var errOneDatabase = errors.New("has a database in it, and a SQLite file holds one database")

// Qualify implements db.Driver.
func (Driver) Qualify(_ db.Settings, parts []string, _, _ string) (row.TableName, error) {
	table, err := db.JoinName(parts)
	if err != nil {
		return row.TableName{}, err
	}
	if table.Schema != "" && table.Schema != "main" {
		return row.TableName{}, errOneDatabase
	}
	return row.TableName{Name: table.Name}, nil
}

// Shorten implements db.Driver.
func (Driver) Shorten(_ db.Settings, table row.TableName) row.TableName { return table }
