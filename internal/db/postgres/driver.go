package postgres

import "github.com/spillway/spillway/internal/db"

// Driver is the db.Driver of PostgreSQL.
type Driver struct{}

var abilities = db.Abilities{Privileges: true}

// Abilities implements db.Driver.
func (Driver) Abilities() *db.Abilities { return &abilities }
