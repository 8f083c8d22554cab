// Package postgres is the dialect of PostgreSQL.
package postgres

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/outage"
	"github.com/spillway/spillway/internal/sqldb"
)

// Open returns a pool of connections that are all UTF-8 and in UTC.
func Open(settings job.Database, connections int) (*sqldb.DB, error) {
	config, err := pgx.ParseConfig("sslmode=disable channel_binding=" + cmp.Or(settings.ChannelBinding, "prefer"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", settings, err)
	}
	host, portText, _ := net.SplitHostPort(settings.Address)
	port, _ := strconv.ParseUint(portText, 10, 16) // the job file's reader has checked it
	config.Host, config.Port, config.Database, config.TLSConfig = host, uint16(port), settings.Name, settings.TLS
	config.User, config.Password = cmp.Or(settings.User, config.User), settings.Password.Reveal()
	if config.Fallbacks = nil; settings.TLSOptional {
		config.Fallbacks = []*pgconn.FallbackConfig{{Host: host, Port: uint16(port)}}
	}
	config.ConnectTimeout = cmp.Or(settings.ConnectTimeout, 10*time.Second)
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol // one round trip, and nothing kept in the session
	config.RuntimeParams = map[string]string{"application_name": "spillway", "client_encoding": "UTF8"}
	if settings.Options != "" {
		config.RuntimeParams["options"] = settings.Options
	}
	connector := stdlib.GetConnector(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		err := prepare(ctx, conn.PgConn(), settings.SearchPath)
		if err != nil {
			_ = conn.Close(ctx)
			return fmt.Errorf("set up a session on %s: %w", settings, err)
		}
		return nil
	}))
	return sqldb.NewDB(settings, connector, dialect{}, connections), nil
}

// evictFrozen ends the sessions of members that froze in the middle of a COPY, where no timeout of the
// server's applies. Whoever waits for their locks fails, connects again, and so comes here.
var evictFrozen = fmt.Sprintf(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
	WHERE application_name = 'spillway' AND usename = current_user AND datname = current_database() AND state = 'active'
	AND wait_event IN ('ClientRead', 'ClientWrite') AND query_start < now() - interval '%d ms'`, sqldb.IdleTimeout.Milliseconds())

func prepare(ctx context.Context, conn *pgconn.PgConn, searchPath string) error {
	if encoding := conn.ParameterStatus("server_encoding"); encoding != "UTF8" && encoding != "SQL_ASCII" {
		return outage.Permanent(fmt.Errorf("the database's encoding is %s, which could not hold every dead letter; use one in UTF8", encoding))
	}
	settings := fmt.Sprintf("SET standard_conforming_strings = on; SET array_nulls = on; SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'; "+
		"SET default_transaction_isolation = 'read committed'; SET idle_in_transaction_session_timeout = %d; SET lock_timeout = %d",
		sqldb.IdleTimeout.Milliseconds(), sqldb.LockTimeout.Milliseconds())
	if err := conn.Exec(ctx, settings).Close(); err != nil {
		return err
	}
	if searchPath != "" {
		if _, err := conn.ExecParams(ctx, "SELECT set_config('search_path', $1, false)", [][]byte{[]byte(searchPath)}, nil, nil, nil).Close(); err != nil {
			return err
		}
	}
	_ = conn.Exec(ctx, evictFrozen).Close() // a hosted server may forbid it, and all else works without
	return nil
}
