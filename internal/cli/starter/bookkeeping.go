package starter

import (
	"context"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/store"
)

// chooseBookkeeping keeps a new installation's tables out of the user's schema, where the user may. The pool is nil
// if the first run will make the database.
func (d *draft) chooseBookkeeping(ctx context.Context, database db.Settings, pool *db.Pool) error {
	if database.Abilities().IsFile {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	name := ownSchemaName(database)
	if pool == nil {
		d.OwnSchema = chooseForNewDatabase(ctx, database, name)
		return nil
	}
	format, err := store.Format(ctx, pool)
	if format != 0 || pool.Dialect().Refused(err) {
		return nil // jobs that share a table must share their bookkeeping too
	}
	if err != nil {
		return err
	}
	may, err := store.MayUseSchema(ctx, pool, name)
	if may {
		d.OwnSchema = name
	}
	return err
}

// ownSchemaName gives each database its own. Where a schema is a database, as on MySQL, one name would be shared by
// the whole server, and a job would meet the positions of its namesake that writes elsewhere.
func ownSchemaName(database db.Settings) string {
	if database.Name != "" && database.DefaultSchema() == database.Name {
		return database.Name + "_spillway"
	}
	return "spillway"
}

// chooseForNewDatabase asks through a database that is always there. A user who may not enter that gets no schema.
func chooseForNewDatabase(ctx context.Context, database db.Settings, name string) string {
	idle, err := db.Open(database, 1, false)
	if err != nil {
		return ""
	}
	defer idle.Close()
	database.Name = idle.Dialect().Syntax().AnyDatabase
	server, _ := inspect.Connect(ctx, database)
	if server == nil {
		return ""
	}
	defer server.Close()
	if may, _ := store.MayUseSchema(ctx, server, name); !may {
		return ""
	}
	return name
}
