package schema

import (
	"context"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/db/drivers"

	"github.com/spillway/spillway/row"
)

// addableName is a name that every server takes for a column.
var addableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,62}$`)

// CanAdd reports whether a column with this name may be added to a table.
func CanAdd(table *db.Table, name string) bool {
	return addableName.MatchString(name) && !drivers.IsReservedColumn(name) && table.Find(name) < 0
}

// AddColumn adds a column to a table, and reports whether it did. It looks first, under the schema lock, since
// another worker may have added the same one.
func (c *Catalog) AddColumn(
	ctx context.Context, pool *db.Pool, name row.TableName, column db.Column,
) (added bool, err error) {
	defer c.Forget(name)
	err = pool.WithSchemaLock(ctx, func(conn *db.Tx) error {
		table, err := c.dialect.Describe(ctx, conn, name)
		if err != nil || table.Find(column.Name) >= 0 {
			return err
		}
		if _, err := conn.ExecContext(ctx, c.dialect.AddColumn(name, column, "")); err != nil {
			return fmt.Errorf("add the column %s to %s: %w", column.Name, name, err)
		}
		added = true
		return nil
	})
	return added, err
}

// refusalLifetime is how long a refused ALTER is not tried again. The privilege may be granted meanwhile.
const refusalLifetime = 30 * time.Second

// Refusals remembers the tables that the server has lately refused to alter.
type Refusals struct {
	mu      sync.Mutex
	byTable map[row.TableName]refusal
}

type refusal struct {
	reason string
	until  time.Time
}

// Add records the error with which the server has refused.
func (r *Refusals) Add(table row.TableName, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byTable == nil {
		r.byTable = map[row.TableName]refusal{}
	}
	r.byTable[table] = refusal{reason: "the server refuses to " + err.Error(), until: time.Now().Add(refusalLifetime)}
}

// Reason is empty for a table that may be tried.
func (r *Refusals) Reason(table row.TableName) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	latest := r.byTable[table]
	if time.Now().After(latest.until) {
		return ""
	}
	return latest.reason
}
