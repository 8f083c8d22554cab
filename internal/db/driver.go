package db

import "errors"

// Driver is one family of databases: all that can be known of it without a connection. What needs one is in the
// Dialect of the Pool that it opens. Package drivers lists them.
type Driver interface {
	// Abilities says how the database differs from others, in ways that its users must allow for.
	Abilities() *Abilities
	// Open returns a pool that connects when it is first used. Only with create may it make a database that is a file.
	Open(settings Settings, connections int, create bool) (*Pool, error)
}

// Abilities are the facts about a database that code outside its driver may act on.
type Abilities struct {
	// SingleWriter is set if a transaction holds the whole database. The pool then has one connection, so whoever
	// waits for it while holding a transaction waits for ever, and row locks are needless.
	SingleWriter bool
	// IsFile is set if the database is a local file, which Open can create, and Settings.Name is its path.
	IsFile bool
	// Privileges is set if the database has users, who log in and may lack the right to do something.
	Privileges bool
}

// Open returns a pool that connects when it is first used. Only with create may it make a database that is a file.
func Open(settings Settings, connections int, create bool) (*Pool, error) {
	if settings.Driver == nil {
		return nil, errors.New("no database is configured")
	}
	return settings.Driver.Open(settings, connections, create)
}
