package mysql

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/db"
)

// strictMode replaces the server's sql_mode. It must never hold NO_BACKSLASH_ESCAPES, which would
// change the meaning of our literals.
const strictMode = "STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE,ERROR_FOR_DIVISION_BY_ZERO," +
	"NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"

// keptModes change only how a user's query reads, so a server that has them keeps them.
var keptModes = []string{"ANSI_QUOTES", "PIPES_AS_CONCAT"}

func modeFor(serverModes string) string {
	mode := strictMode
	for _, kept := range keptModes {
		if strings.Contains(serverModes, kept) {
			mode += "," + kept
		}
	}
	return mode
}

// settings returns the statement that makes all the settings which can change inside a transaction.
func (d *dialect) settings() string {
	return fmt.Sprintf("SET NAMES utf8mb4, sql_mode = '%s', time_zone = %s, sql_safe_updates = 0, "+
		"wait_timeout = %d, net_read_timeout = %[3]d, net_write_timeout = %[3]d, "+
		"innodb_lock_wait_timeout = %d, lock_wait_timeout = %[4]d",
		d.server.Load().mode, d.sessionZone(), int(db.IdleTimeout.Seconds()), int(db.LockTimeout.Seconds()))
}

// sessionStatements set up a session.
func (d *dialect) sessionStatements() []string {
	return []string{
		d.settings() + ", sql_notes = 1, autocommit = 1",
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
	}
}

// beginTries bounds on how many of a proxy's server connections one transaction tries to begin.
const beginTries = 8

func (d *dialect) Begin(ctx context.Context, conn *db.Tx) error {
	if err := d.begin(ctx, conn); err != nil || !d.followsWriter {
		return err
	}
	return refuseDemoted(ctx, conn)
}

// begin makes the settings again once the transaction is open, by when a proxy has chosen a server connection
// for it. The isolation level cannot change by then, so if that is wrong it mends the session and begins anew.
func (d *dialect) begin(ctx context.Context, conn *db.Tx) error {
	isolated := failUnless("@@session." + d.server.Load().isolationVariable + " = 'READ-COMMITTED'")
	settings := d.settings() + ", sql_notes = (" + isolated + " > 0)"
	if conn.IsPipelined() && !d.mendsSessions.Load() {
		explain := func(err error) error {
			if !hasNumber(err, errOverflow) {
				return err
			}
			d.mendsSessions.Store(true)
			return errors.New("a transaction did not get the isolation level READ COMMITTED, and is begun again")
		}
		return conn.Later(ctx, db.Request{SQL: "BEGIN"}, db.Request{SQL: settings, Explain: explain})
	}
	for range beginTries {
		err := db.ExecAll(ctx, conn, "BEGIN", settings)
		if !hasNumber(err, errOverflow) {
			return err
		}
		if err := db.ExecAll(ctx, conn, append(d.sessionStatements(), "ROLLBACK")...); err != nil {
			return err
		}
	}
	return errors.New("transactions do not get the isolation level READ COMMITTED; " +
		"make it the server's default, or have the proxy keep each client's settings")
}

// LocalSettings is empty, as MySQL has no setting that ends with a transaction.
func (*dialect) LocalSettings() string { return "" }
