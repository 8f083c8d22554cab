package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
)

// schemaLockWait is how long a member waits for another's change of tables.
const schemaLockWait = 30 * time.Second

// lockName is the same in every release, so that old and new members exclude each other.
const lockName = "CONCAT('spillway.', LEFT(DATABASE(), 50))"

// WithSchemaLock prefers a named lock, which ends with its holder's connection and needs no table. A Galera
// cluster refuses one or keeps it to one node, and so gets a lease.
func (d *dialect) WithSchemaLock(ctx context.Context, conn *db.Tx, body func() error) error {
	var name, replicates string
	err := db.Select(ctx, conn, db.Into(&name, &replicates), "SHOW GLOBAL VARIABLES LIKE 'wsrep_on'")
	if err != nil {
		return err
	}
	if replicates == "ON" {
		return d.withLease(ctx, conn, leaseLifetime, body)
	}
	names := d.lockNames()
	for _, name := range names {
		var granted sql.NullBool
		err = db.Select(ctx, conn, db.Into(&granted),
			fmt.Sprintf("SELECT GET_LOCK(%s, %.0f)", name, schemaLockWait.Seconds()))
		switch {
		case hasNumber(err, errNotSupported):
			return d.withLease(ctx, conn, leaseLifetime, body)
		case err != nil:
			return db.SchemaLockError(err)
		case !granted.Bool:
			return db.SchemaLockError(errStillHeld)
		}
	}
	if err := body(); err != nil {
		return err // the connection ends, and the lock with it
	}
	_, err = conn.ExecContext(ctx, "DO RELEASE_LOCK("+strings.Join(names, "), RELEASE_LOCK(")+")")
	return err
}

// lockNames has one for the sink's database, and one for the bookkeeping's if that is another. Jobs may share either
// without the other.
func (d *dialect) lockNames() []string {
	if d.OwnSchema() == "" {
		return []string{lockName}
	}
	return []string{lockName, db.Literal(d, "spillway."+db.CutChars(d.OwnSchema(), 50))}
}

var errStillHeld = fmt.Errorf("it has taken more than %s", schemaLockWait)
