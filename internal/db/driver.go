package db

import (
	"errors"
	"regexp"

	"github.com/spillway/spillway/row"
)

// Driver is one family of databases: all that can be known of it without a connection. What needs one is in the
// Dialect of the Pool that it opens. Package drivers lists them.
type Driver interface {
	// Name is the scheme of its URLs, or the first if there are several.
	Name() string
	// Abilities says how the database differs from others, in ways that its users must allow for.
	Abilities() *Abilities
	// Open returns a pool that connects when it is first used. Only with create may it make a database that is a file.
	Open(settings Settings, connections int, create bool) (*Pool, error)

	// The rest are behind the methods of Settings, which are all this driver's.

	// SameServer reports whether a connection to one reaches the other's tables with the same rights.
	SameServer(one, other Settings) bool
	// DefaultSchema is where a connection looks for a table that is not qualified, as far as its settings say.
	DefaultSchema(settings Settings) string
	// Qualify names a table from the parts of its name, and the options database and schema, which may be empty.
	Qualify(settings Settings, parts []string, database, schema string) (row.TableName, error)
	// Shorten drops the schema from a table's name if the name is sure to lead to the same table without.
	Shorten(settings Settings, table row.TableName) row.TableName
}

// Abilities are the facts about a database that code outside its driver may act on.
type Abilities struct {
	// Title is the name of the database in messages.
	Title string
	// SingleWriter is set if a transaction holds the whole database. The pool then has one connection, so whoever
	// waits for it while holding a transaction waits for ever, and row locks are needless.
	SingleWriter bool
	// IsFile is set if the database is a local file, which Open can create, and Settings.Name is its path.
	IsFile bool
	// Privileges is set if the database has users, who log in and may lack the right to do something.
	Privileges bool
	// SuspendsKeys is set if foreign keys can be turned off and on again within a transaction.
	SuspendsKeys bool
	// Instants is set if the database has a type for moments that covers all years.
	Instants bool
	// ReservedColumns are the names, in lower case, that no column of a user's can have.
	ReservedColumns []string
	// ColumnNames matches the names that a column can have, and NameBytes, unless zero, is their greatest size.
	ColumnNames *regexp.Regexp
	NameBytes   int
	// NamesKeepCase is set if two columns' names may differ only in case.
	NamesKeepCase bool
	// SystemTables and SystemSchemas match the names that the database keeps for itself. Either may be nil.
	SystemTables, SystemSchemas *regexp.Regexp
}

// Open returns a pool that connects when it is first used. Only with create may it make a database that is a file.
func Open(settings Settings, connections int, create bool) (*Pool, error) {
	if !settings.IsSet() {
		return nil, errors.New("no database is configured")
	}
	if settings.Pools != nil && !settings.Abilities().IsFile && !settings.KeepTransaction {
		return settings.Pools.open(settings, connections)
	}
	return settings.Driver.Open(settings, connections, create)
}
