// Package schema keeps track of the tables that rows are written to: it caches their descriptions, notices when
// they change, works out the columns that messages need, and alters tables to make room for them.
package schema

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/db"

	"github.com/spillway/spillway/row"
)

// lockTries bounds how often tables may be replaced while one transaction tries to lock them.
const lockTries = 3

// Catalog keeps the descriptions of tables, and reads one again only when the server shows a change.
// While a table stays the same, so does its pointer. It may be shared by goroutines.
type Catalog struct {
	dialect db.Dialect

	mu      sync.Mutex
	entries map[row.TableName]catalogEntry
	// waitsUntil is when LockLater may stop waiting for its answers, after it has failed.
	waitsUntil time.Time
}

type catalogEntry struct {
	table *db.Table
	// fingerprint is empty unless the table was described while it was locked.
	fingerprint string
}

// NewCatalog returns a Catalog that knows no table.
func NewCatalog(dialect db.Dialect) *Catalog {
	return &Catalog{dialect: dialect, entries: map[row.TableName]catalogEntry{}}
}

// Describe reads a table's catalog anew. The table may change at once; rows are converted only by what Lock returns.
func (c *Catalog) Describe(ctx context.Context, q db.Querier, name row.TableName) (*db.Table, error) {
	entry, err := c.read(ctx, q, name, "")
	return entry.table, err
}

// Lock returns tables as they are, and keeps them so until the transaction ends or rolls back to an earlier savepoint.
func (c *Catalog) Lock(ctx context.Context, tx *db.Tx, names ...row.TableName) ([]*db.Table, error) {
	for try := 1; ; try++ {
		tables, err := c.tryLock(ctx, tx, names, try > 1)
		if !errors.Is(err, db.ErrTableGone) || try == lockTries {
			return tables, err
		}
	}
}

// ErrChanged is the failure of a transaction whose tables were not as LockLater had said. All that was concluded in it
// is void, and it can be tried again at once.
var ErrChanged = errors.New("a table has changed")

// LockLater is Lock without a round trip of its own, if the transaction is pipelined and the tables are well known. It
// then returns them as they last were, and the server confirms that with its next answer. A wait for their locks that
// times out is passed through blame.
func (c *Catalog) LockLater(
	ctx context.Context, tx *db.Tx, blame func(error) error, names ...row.TableName,
) ([]*db.Table, error) {
	tables := make([]*db.Table, len(names))
	expected := make([]string, len(names))
	for i, name := range names {
		entry := c.entry(name)
		tables[i] = entry.table
		expected[i] = entry.fingerprint
	}
	if !tx.IsPipelined() || slices.Contains(expected, "") || c.mustWait() {
		return c.Lock(ctx, tx, names...)
	}
	requests, found := c.dialect.LockRequests(tables)
	if len(requests) == 0 {
		return c.Lock(ctx, tx, names...)
	}
	requests[len(requests)-1].Done = func(int64) error {
		if !slices.Equal(found, expected) {
			return ErrChanged
		}
		return nil
	}
	// Whatever else has gone wrong, Lock will either cope with it or report it.
	explain := func(err error) error {
		for i, name := range names {
			if found[i] != expected[i] || !errors.Is(err, ErrChanged) {
				c.Forget(name)
			}
		}
		if c.dialect.Conflict(err) == db.LockWaitTimeout {
			return blame(err)
		}
		c.waitAfter(err)
		return ErrChanged
	}
	for i := range requests {
		requests[i].Explain = explain
	}
	return tables, tx.Later(ctx, requests...)
}

func (c *Catalog) mustWait() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Before(c.waitsUntil)
}

// waitAfter keeps LockLater from failing again and again. A refusal is likely to last, as for lack of a privilege.
func (c *Catalog) waitAfter(failure error) {
	pause := 10 * time.Second
	if c.dialect.Refused(failure) {
		pause = 10 * time.Minute
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waitsUntil = time.Now().Add(pause)
}

func (c *Catalog) tryLock(ctx context.Context, tx *db.Tx, names []row.TableName, distrust bool) ([]*db.Table, error) {
	tables := make([]*db.Table, len(names))
	for i, name := range names {
		entry := c.entry(name)
		if entry.table == nil || distrust {
			var err error
			entry, err = c.read(ctx, tx, name, "")
			if err != nil {
				return nil, err
			}
		}
		tables[i] = entry.table
	}
	found, err := c.dialect.LockTables(ctx, tx, tables)
	if err != nil {
		return nil, err
	}
	for i, fingerprint := range found {
		entry := c.entry(names[i]) // which another worker may just have read
		if fingerprint == "" || fingerprint != entry.fingerprint {
			entry, err = c.read(ctx, tx, names[i], fingerprint)
			if err != nil {
				return nil, err
			}
		}
		tables[i] = entry.table
	}
	return tables, nil
}

// Forget makes the next Lock describe a table again, whatever its fingerprint.
func (c *Catalog) Forget(name row.TableName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries[name] = catalogEntry{table: c.entries[name].table}
}

func (c *Catalog) entry(name row.TableName) catalogEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[name]
}

func (c *Catalog) read(
	ctx context.Context, q db.Querier, name row.TableName, fingerprint string,
) (catalogEntry, error) {
	table, err := c.dialect.Describe(ctx, q, name)
	if err != nil {
		return catalogEntry{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.entries[name].table; table.Equal(known) {
		table = known
	}
	c.entries[name] = catalogEntry{table: table, fingerprint: fingerprint}
	return c.entries[name], nil
}
