package sqlite

import "github.com/spillway/spillway/internal/db"

// Driver is the db.Driver of SQLite.
type Driver struct{}

var abilities = db.Abilities{SingleWriter: true, IsFile: true}

// Abilities implements db.Driver.
func (Driver) Abilities() *db.Abilities { return &abilities }
