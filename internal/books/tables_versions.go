package books

import "github.com/spillway/spillway/internal/sqldb"

// versionTables hold what version_field needs besides the rows themselves.
var versionTables []sqldb.TableDef
