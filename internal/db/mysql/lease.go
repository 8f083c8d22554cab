package mysql

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
)

// leaseLifetime is for how long a lease must show no sign of life before it is taken over. The server has
// closed a frozen holder's connection by then, so that it cannot go on.
const leaseLifetime = db.IdleTimeout + 5*time.Second

// leaseTable is with the other spillway_* tables.
func leaseTable(d db.Dialect) string {
	if d.OwnSchema() == "" {
		return "spillway_schema_lock"
	}
	return d.Quote(d.OwnSchema()) + ".spillway_schema_lock"
}

func createLeaseTable(d db.Dialect) string {
	return "CREATE TABLE IF NOT EXISTS " + leaseTable(d) +
		" (id INT PRIMARY KEY, holder VARCHAR(32) NOT NULL, renewals BIGINT NOT NULL) ENGINE = InnoDB"
}

// lease is the one row of spillway_schema_lock. A cluster lets only one of two writes to a row commit.
type lease struct {
	holder   string
	renewals int64
}

// withLease runs body while it holds the lease. It renews that on a connection of its own, as DDL may take long.
func (d *dialect) withLease(ctx context.Context, conn *db.Tx, lifetime time.Duration, body func() error) error {
	holder := rand.Text()
	side := sql.OpenDB(d.connector)
	defer func() { _ = side.Close() }()
	// This comes first, since a write that takes the lease may take effect and yet seem to fail.
	defer releaseLease(ctx, side, leaseTable(d), holder)
	if err := acquireLease(ctx, conn, holder, lifetime); err != nil {
		return db.SchemaLockError(err)
	}

	renewing, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	var lost error
	renewer.Go(func() {
		lost = renewLease(renewing, side, leaseTable(d), holder, lifetime/8)
		if lost != nil {
			_ = conn.Close() // body must run no further statement
		}
	})
	err := body()
	stop()
	renewer.Wait()
	if lost != nil {
		return fmt.Errorf("renew the lock in spillway_schema_lock: %w", lost)
	}
	return err
}

// acquireLease times another holder by its own clock, so the nodes' clocks need not agree.
func acquireLease(ctx context.Context, conn *db.Tx, holder string, lifetime time.Duration) error {
	var seen lease
	var seenAt time.Time
	for began := time.Now(); time.Since(began) < schemaLockWait; {
		current, err := readLease(ctx, conn)
		if err != nil {
			return err
		}
		if current != seen {
			seen = current
			seenAt = time.Now()
		}
		if current.holder == "" || time.Since(seenAt) > lifetime {
			taken, err := takeLease(ctx, conn, holder, current)
			if taken || err != nil {
				return err
			}
		}
		if err := retry.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	return errStillHeld
}

// readLease makes the table if it is missing, so it needs the privilege to only then.
func readLease(ctx context.Context, conn *db.Tx) (lease, error) {
	table := leaseTable(conn.Dialect())
	create := createLeaseTable(conn.Dialect())
	var current lease
	err := db.Select(ctx, conn, db.Into(&current.holder, &current.renewals), "SELECT holder, renewals FROM "+table)
	if hasNumber(err, errNoTable) {
		_, err = conn.ExecContext(ctx, create)
	}
	if hasNumber(err, errTableDenied) {
		return lease{}, fmt.Errorf("this server needs a table for the lock; have an administrator run `%s`, "+
			"and grant SELECT, INSERT, UPDATE and DELETE on it: %w", create, err)
	}
	return current, err
}

// takeLease reports whether it was the first to replace the lease that it saw.
func takeLease(ctx context.Context, conn *db.Tx, holder string, seen lease) (bool, error) {
	table := leaseTable(conn.Dialect())
	var matched int64
	var err error
	if seen.holder == "" {
		matched, err = db.Update(ctx, conn, "INSERT INTO "+table+" (id, holder, renewals) VALUES (1, ?, 0)", holder)
	} else {
		matched, err = db.Update(ctx, conn, "UPDATE "+table+" SET holder = ? WHERE holder = ? AND renewals = ?",
			holder, seen.holder, seen.renewals)
	}
	if hasNumber(err, errDuplicate, errDeadlock) {
		return false, nil
	}
	return matched > 0, err
}

// renewLease returns nil when ctx ends, and an error if the lease may have been lost.
func renewLease(ctx context.Context, side *sql.DB, table, holder string, every time.Duration) error {
	for {
		select {
		case <-time.After(every):
		case <-ctx.Done():
			return nil
		}
		var matched int64
		result, err := side.ExecContext(ctx, "UPDATE "+table+" SET renewals = renewals + 1 WHERE holder = ?", holder)
		if err == nil {
			matched, err = result.RowsAffected()
		}
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // the work is over, and the lease with it
		case err != nil:
			return err
		case matched == 0:
			return errors.New("another member has taken over the lock")
		}
	}
}

// releaseLease may fail, since a lease that is left behind runs out.
func releaseLease(ctx context.Context, side *sql.DB, table, holder string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), db.LockTimeout)
	defer cancel()
	_, _ = side.ExecContext(ctx, "DELETE FROM "+table+" WHERE holder = ?", holder)
}
