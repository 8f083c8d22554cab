// Package postgres is the driver for PostgreSQL.
package postgres

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
)

// Open returns a pool of connections that are all UTF-8, and keep nothing else in their sessions.
func (own Driver) Open(settings db.Settings, connections int, _ bool) (*db.Pool, error) {
	connector, err := db.NewConnector(settings, roleQuery, own.connectorFor)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", settings, err)
	}
	given, _ := own.givenSettings()
	d := &dialect{settings: localSettings(given)}
	d.Standard = db.Standard{Dialect: d, Schema: settings.OwnSchema}
	return db.NewPool(settings, connector, d, connections), nil
}

// roleQuery tells servers apart by when they started, as a primary and its replicas have the same system identifier.
var roleQuery = db.RoleQuery{
	SQL: "SELECT current_setting('transaction_read_only'), extract(epoch FROM pg_postmaster_start_time())::text",
	Read: func(rows [][]string) db.Role {
		return db.Role{IsWritable: rows[0][0] == "off", Cluster: rows[0][1]}
	},
}

func (dialect) RoleQuery() db.RoleQuery { return roleQuery }

// connectorFor takes the settings of one host.
func (own Driver) connectorFor(settings db.Settings) (driver.Connector, error) {
	config, err := pgx.ParseConfig("sslmode=disable channel_binding=" + cmp.Or(own.ChannelBinding, "prefer"))
	if err != nil {
		return nil, err
	}
	host, portText, _ := net.SplitHostPort(settings.Address)
	port, _ := strconv.ParseUint(portText, 10, 16) // the job file's reader has checked it
	config.Host = host
	config.Port = uint16(port)
	config.Database = settings.Name
	config.TLSConfig = settings.TLS
	config.User = cmp.Or(settings.User, config.User)
	config.Password = settings.Password.Reveal()
	config.Fallbacks = nil
	if settings.TLSOptional {
		config.Fallbacks = []*pgconn.FallbackConfig{{Host: host, Port: uint16(port)}}
	}
	config.ConnectTimeout = cmp.Or(settings.ConnectTimeout, 10*time.Second)
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol // one round trip, and nothing kept in the session
	// Every pooler keeps these for each client. The last must hold before a message is parsed.
	config.RuntimeParams = map[string]string{
		"application_name":            "spillway",
		"client_encoding":             "UTF8",
		"standard_conforming_strings": "on",
	}
	given, options := own.givenSettings()
	if options != "" {
		config.RuntimeParams["options"] = options
	}
	var pathIsSettled atomic.Bool
	pathIsSettled.Store(slices.ContainsFunc(given, isSearchPath))
	withToken := stdlib.OptionBeforeConnect(func(ctx context.Context, one *pgx.ConnConfig) error {
		if settings.Tokens == nil {
			return nil
		}
		token, err := settings.Tokens.Token(ctx, settings.Address, settings.User)
		one.Password = token.Reveal()
		return err
	})
	return stdlib.GetConnector(
		*config,
		withToken,
		stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
			err := prepare(ctx, conn.PgConn())
			if err == nil && !pathIsSettled.Load() {
				err = checkSearchPath(ctx, conn)
				pathIsSettled.CompareAndSwap(false, err == nil)
			}
			if err != nil {
				_ = conn.Close(ctx)
				return fmt.Errorf("set up a session on %s: %w", settings, err)
			}
			return nil
		}),
	), nil
}

// evictFrozen ends the sessions of members that froze where no timeout of the server's applies. That is so in the
// middle of a COPY or a pipeline. It is so after a refused COPY too, whose remaining data stops the timer of an idle
// transaction. Whoever waits for their locks fails, connects again, and so comes here.
var evictFrozen = fmt.Sprintf(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
	WHERE application_name = 'spillway' AND usename = current_user AND datname = current_database()
	AND state IN ('active', 'idle in transaction (aborted)') AND wait_event IN ('ClientRead', 'ClientWrite')
	AND state_change < now() - interval '%d ms'`, db.IdleTimeout.Milliseconds())

func prepare(ctx context.Context, conn *pgconn.PgConn) error {
	if encoding := conn.ParameterStatus("server_encoding"); encoding != "UTF8" && encoding != "SQL_ASCII" {
		return retry.Permanent(
			fmt.Errorf("the database's encoding is %s, which could not hold every dead letter; use one in UTF8", encoding),
		)
	}
	_ = conn.Exec(ctx, evictFrozen).Close() // a hosted server may forbid it, and all else works without
	return nil
}

// checkSearchPath refuses to guess whether a pooler set the session's path on purpose, or another client left it there.
func checkSearchPath(ctx context.Context, conn *pgx.Conn) error {
	var found, usual string
	err := conn.QueryRow(ctx, "SELECT current_setting('search_path'), set_config('search_path', NULL, TRUE)").
		Scan(&found, &usual)
	if err != nil || found == usual {
		return err
	}
	return retry.Permanent(fmt.Errorf("the pooler's connection has the search path %q, and the server's is %q; "+
		"set currentSchema in the URL to the schema that you mean", found, usual))
}
