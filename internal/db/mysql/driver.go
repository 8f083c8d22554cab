package mysql

import "github.com/spillway/spillway/internal/db"

// Driver is the db.Driver of MySQL 8 and MariaDB.
type Driver struct{}

var abilities = db.Abilities{Privileges: true}

// Abilities implements db.Driver.
func (Driver) Abilities() *db.Abilities { return &abilities }
