// Package drivers lists the databases that Spillway supports, and reads the blocks of a job file that name one.
package drivers

import (
	"regexp"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/db/jdbc"
	"github.com/spillway/spillway/internal/db/mysql"
	"github.com/spillway/spillway/internal/db/postgres"
	"github.com/spillway/spillway/internal/db/sqlite"
	"github.com/spillway/spillway/row"
)

// All returns every driver. A new one is added here and to forms.
func All() []jdbc.Driver {
	return []jdbc.Driver{mysql.Driver{}, postgres.Driver{}, sqlite.Driver{}}
}

const forms = "write jdbc:mysql://host:3306/database, the same with mariadb or postgresql, or jdbc:sqlite:FILE"

// forScheme returns nil if no driver reads such URLs.
func forScheme(scheme string) jdbc.Driver {
	for _, driver := range All() {
		if slices.Contains(driver.Schemes(), scheme) {
			return driver
		}
	}
	return nil
}

// InMemory returns the settings for the bookkeeping of a job that has no database.
func InMemory() db.Settings { return db.Settings{Driver: sqlite.Driver{}} }

// IsSystemTable reports whether any of the databases keeps a name for itself. All are asked, so that the tables
// which a message may choose do not depend on the job's database.
func IsSystemTable(name row.TableName) bool {
	matches := func(pattern *regexp.Regexp, text string) bool { return pattern != nil && pattern.MatchString(text) }
	return slices.ContainsFunc(All(), func(driver jdbc.Driver) bool {
		abilities := driver.Abilities()
		return matches(abilities.SystemTables, name.Name) || matches(abilities.SystemSchemas, name.Schema)
	})
}
