package db

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spillway/spillway/internal/retry"
)

// IdleTimeout is how long a server lets one of our connections say nothing. It bounds how long a
// frozen member can hold a lock.
const IdleTimeout = 15 * time.Second

// LockTimeout is how long a statement waits for a lock before it fails and is retried.
const LockTimeout = 5 * time.Second

// AlterWait is how long DDL waits for a table's other users.
const AlterWait = time.Second

// Querier runs statements, on a pool or in a transaction. Placeholders are question marks.
type Querier interface {
	Dialect() Dialect
	Abilities() *Abilities
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	Send(ctx context.Context, requests ...Request) error
	selectRows(ctx context.Context, scan func(*sql.Rows) error, query string, args []any) error
}

// Pool is a bounded pool of connections to one database. Whoever holds a Tx must not use the pool, which
// may have no other connection to give.
type Pool struct {
	Settings Settings
	// Anchor, if set, is a connection outside the pool that keeps a database in memory alive.
	Anchor      driver.Conn
	conns       *sql.DB
	dialect     Dialect
	connections int
	// roundTrip is the least time that a query on one connection has taken, or zero.
	roundTrip atomic.Int64
	// slots and release are nil unless the connections are shared. See Pools.
	slots   chan struct{}
	release func()
}

// NewPool returns a pool that connects when it is first used.
func NewPool(settings Settings, connector driver.Connector, dialect Dialect, connections int) *Pool {
	pool := sql.OpenDB(connector)
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	pool.SetConnMaxIdleTime(IdleTimeout / 2)
	if settings.FollowsWriter() {
		pool.SetConnMaxLifetime(listedLifetime)
	}
	return &Pool{Settings: settings, conns: pool, dialect: dialect, connections: connections}
}

// RoundTrip estimates the time that a message takes to the server and back. It is zero until a query has shown it.
func (pool *Pool) RoundTrip() time.Duration { return time.Duration(pool.roundTrip.Load()) }

func (pool *Pool) noteRoundTrip(took time.Duration) {
	if least := pool.RoundTrip(); least == 0 || took < least {
		pool.roundTrip.Store(int64(took))
	}
}

// Dialect returns the database's dialect.
func (pool *Pool) Dialect() Dialect { return pool.dialect }

// Abilities returns those of the database's driver.
func (pool *Pool) Abilities() *Abilities { return pool.dialect.Abilities() }

// AllowExtra sets how many connections the pool may have beyond its own number. A database with one writer gets none.
func (pool *Pool) AllowExtra(connections int) {
	if !pool.Abilities().SingleWriter {
		pool.conns.SetMaxOpenConns(pool.connections + connections)
	}
}

// Close closes every connection, unless others share them.
func (pool *Pool) Close() {
	if pool.release != nil {
		pool.release()
		return
	}
	_ = pool.conns.Close()
	if pool.Anchor != nil {
		_ = pool.Anchor.Close()
	}
}

// use runs something that takes one of the pool's connections.
func (pool *Pool) use(ctx context.Context, request func() error) error {
	return retry.Ask(ctx, pool.Settings.Server(), func() error {
		free, err := pool.takeSlot(ctx)
		if err != nil {
			return err
		}
		defer free()
		return request()
	})
}

// ExecContext runs a statement in a transaction of its own.
func (pool *Pool) ExecContext(ctx context.Context, query string, args ...any) (result sql.Result, err error) {
	err = pool.use(ctx, func() error {
		result, err = pool.conns.ExecContext(
			ctx,
			pool.dialect.LocalSettings()+numberParams(pool.dialect, query, args),
			args...)
		if err != nil {
			pool.DropIdle()
		}
		return err
	})
	return result, err
}

func (pool *Pool) selectRows(ctx context.Context, scan func(*sql.Rows) error, query string, args []any) error {
	if pool.dialect.LocalSettings() == "" {
		return pool.use(ctx, func() error {
			rows, err := pool.conns.QueryContext(ctx, numberParams(pool.dialect, query, args), args...)
			if err != nil {
				return err
			}
			return scanAll(rows, scan)
		})
	}
	// The driver reads only the first result of a message, so the settings cannot share the query's.
	return pool.Read(ctx, func(tx *Tx) error { return tx.selectRows(ctx, scan, query, args) })
}

// Read is InTx for queries, whose failure says nothing against the connection.
func (pool *Pool) Read(ctx context.Context, body func(*Tx) error) error {
	var failure error
	err := pool.InTx(ctx, func(tx *Tx) error {
		failure = retry.Ask(ctx, pool.Settings.Server(), func() error { return body(tx) })
		if failure != nil {
			return ErrRollback // which keeps the connection
		}
		return nil
	})
	return cmp.Or(failure, err)
}

// Try asks the server whether it understands and allows a statement with Params, and changes nothing.
func (pool *Pool) Try(ctx context.Context, statement string) error {
	return pool.OnConn(ctx, func(conn *Tx) error { return pool.dialect.Try(ctx, conn, statement) })
}

// WithSchemaLock runs body while no other process of ours changes tables in this database.
func (pool *Pool) WithSchemaLock(ctx context.Context, body func(*Tx) error) error {
	return pool.OnConn(ctx, func(conn *Tx) error {
		return pool.dialect.WithSchemaLock(ctx, conn, func() error { return body(conn) })
	})
}

// SchemaLockError says that the schema lock could not be had.
func SchemaLockError(cause error) error {
	return fmt.Errorf("wait for another member's change of tables: %w", cause)
}

// DropIdle closes the connections that are not in use. After a failover they may lead to a server that
// has become read-only, while a new one finds the primary.
func (pool *Pool) DropIdle() {
	pool.conns.SetMaxIdleConns(0)
	pool.conns.SetMaxIdleConns(pool.connections)
}

// ErrRollback is what the body of InTx returns, alone or wrapped, to undo its work when nothing is wrong
// with the connection.
var ErrRollback = errors.New("rolled back")

// InTx runs body in a transaction and commits it. If the error is from COMMIT, the outcome is unknown.
func (pool *Pool) InTx(ctx context.Context, body func(*Tx) error) error {
	return pool.inTx(ctx, false, body)
}

// InPipelinedTx is InTx in which statements may wait for the next, if the pool's settings allow that. See Tx.Later.
func (pool *Pool) InPipelinedTx(ctx context.Context, body func(*Tx) error) error {
	return pool.inTx(ctx, pool.Settings.Pipelines && !pool.Abilities().SingleWriter, body)
}

func (pool *Pool) inTx(ctx context.Context, isPipelined bool, body func(*Tx) error) error {
	return pool.OnConn(ctx, func(tx *Tx) error {
		tx.isPipelined = isPipelined
		if err := pool.dialect.Begin(ctx, tx); err != nil {
			return err
		}
		err := body(tx)
		if err == nil {
			err = tx.Confirm(ctx)
		}
		if err != nil {
			tx.rollBack(ctx)
			return cmp.Or(tx.failure, err) // body may have taken an earlier statement's failure for its own
		}
		_, err = tx.Write(ctx, "COMMIT")
		if IsEarlier(err) {
			tx.rollBack(ctx)
			return err
		}
		if err != nil {
			return fmt.Errorf("commit: %w", err)
		}
		return nil
	})
}

// rollBack is needed though closing the connection would do the same, since the next statement could overtake that.
func (tx *Tx) rollBack(ctx context.Context) {
	tx.waiting = nil
	if _, err := tx.Conn.ExecContext(ctx, "ROLLBACK"); err != nil {
		tx.broken = true
	}
}

// OnConn runs body on one connection, which is thrown away, with the idle ones, if body fails.
// Behind a pooler, only a transaction keeps its statements together.
func (pool *Pool) OnConn(ctx context.Context, body func(*Tx) error) error {
	return pool.use(ctx, func() error { return pool.onConn(ctx, body) })
}

func (pool *Pool) onConn(ctx context.Context, body func(*Tx) error) error {
	conn, err := pool.conns.Conn(ctx)
	if err != nil {
		return err
	}
	tx := &Tx{pool: pool, Conn: conn, dialect: pool.dialect}
	err = body(tx)
	failed := err != nil && !errors.Is(err, ErrRollback)
	if failed || tx.broken {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = conn.Close()
	if failed {
		pool.DropIdle()
	}
	return err
}

// Tx is one connection, inside InTx with a transaction open.
type Tx struct {
	*sql.Conn
	pool    *Pool
	dialect Dialect
	broken  bool

	// These are for Later. failure is the error of a statement that had waited.
	isPipelined bool
	waiting     []Request
	failure     error
}

// Dialect returns the database's dialect.
func (tx *Tx) Dialect() Dialect { return tx.dialect }

// ExecContext runs a statement.
func (tx *Tx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if err := tx.Send(ctx); err != nil {
		return nil, err
	}
	return tx.Conn.ExecContext(ctx, numberParams(tx.dialect, query, args), args...)
}

// Abilities returns those of the database's driver.
func (tx *Tx) Abilities() *Abilities { return tx.dialect.Abilities() }

// Savepoint marks the point in the transaction to which RollbackTo returns.
func (tx *Tx) Savepoint(ctx context.Context, name string) error {
	_, err := tx.ExecContext(ctx, tx.dialect.Savepoint(name))
	return err
}

// RollbackTo undoes all that was done since a savepoint, which stays.
func (tx *Tx) RollbackTo(ctx context.Context, name string) error {
	_, err := tx.ExecContext(ctx, tx.dialect.RollbackTo(name))
	return err
}

// Release forgets a savepoint, and keeps what was done since.
func (tx *Tx) Release(ctx context.Context, name string) error {
	statement := tx.dialect.Release(name)
	if statement == "" {
		return nil
	}
	_, err := tx.ExecContext(ctx, statement)
	return err
}

// QueryContext runs a query.
func (tx *Tx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if err := tx.Send(ctx); err != nil {
		return nil, err
	}
	return tx.Conn.QueryContext(ctx, numberParams(tx.dialect, query, args), args...)
}

func (tx *Tx) selectRows(ctx context.Context, scan func(*sql.Rows) error, query string, args []any) error {
	began := time.Now()
	rows, err := tx.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	tx.pool.noteRoundTrip(time.Since(began))
	return scanAll(rows, scan)
}

// Prepare has the server compile a statement with Params, without running it.
func (tx *Tx) Prepare(ctx context.Context, query string) error {
	statement, err := tx.PrepareContext(ctx, strings.ReplaceAll(query, Param, "?"))
	if err != nil {
		return err
	}
	return statement.Close()
}

// Select runs a query and calls scan for each row of its result.
func Select(ctx context.Context, q Querier, scan func(*sql.Rows) error, query string, args ...any) error {
	return q.selectRows(ctx, scan, query, args)
}

func scanAll(rows *sql.Rows, scan func(*sql.Rows) error) error {
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Into returns a scan function for Select that stores a row's columns.
func Into(targets ...any) func(*sql.Rows) error {
	return func(rows *sql.Rows) error { return rows.Scan(targets...) }
}

// Texts runs a query for one column of text.
func Texts(ctx context.Context, q Querier, query string, args ...any) (texts []string, err error) {
	err = Select(ctx, q, func(rows *sql.Rows) error {
		var text string
		err := rows.Scan(&text)
		texts = append(texts, text)
		return err
	}, query, args...)
	return texts, err
}

// Exists reports whether any row meets a condition. See Statements.Exists.
func Exists(ctx context.Context, q Querier, from, condition string, args ...any) (found bool, err error) {
	err = Select(ctx, q, Into(&found), q.Dialect().Exists(from, condition), args...)
	return found, err
}

// ExecAll runs statements until one fails.
func ExecAll(ctx context.Context, q Querier, statements ...string) error {
	for _, statement := range statements {
		if _, err := q.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// Update runs a statement and returns how many rows it matched.
func Update(ctx context.Context, q Querier, query string, args ...any) (int64, error) {
	result, err := q.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Final marks an error as permanent if the server is up and refuses the job's settings. It is for a
// start, where that is a mistake to report; to a running job the same error is an outage.
func (pool *Pool) Final(err error) error {
	if err != nil && pool.dialect.Refused(err) {
		return retry.Permanent(err)
	}
	return err
}
