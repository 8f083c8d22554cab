// Package mysql is the dialect of MySQL 8 and MariaDB.
package mysql

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
)

// strictMode replaces the server's sql_mode. It must never hold NO_BACKSLASH_ESCAPES, which would
// change the meaning of our literals.
const strictMode = "STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE,ERROR_FOR_DIVISION_BY_ZERO," +
	"NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"

// keptModes change only how a user's query reads, so a server that has them keeps them.
var keptModes = []string{"ANSI_QUOTES", "PIPES_AS_CONCAT"}

// Open returns a pool of connections that are all strict, utf8mb4, in UTC and READ COMMITTED.
func Open(settings job.Database, connections int) (*sqldb.DB, error) {
	config := gomysql.NewConfig()
	config.Net, config.Addr, config.DBName = "tcp", settings.Address, settings.Name
	config.User, config.Passwd = settings.User, settings.Password.Reveal()
	config.TLS, config.AllowFallbackToPlaintext = settings.TLS, settings.TLSOptional
	config.Timeout = cmp.Or(settings.ConnectTimeout, 10*time.Second)
	config.ReadTimeout, config.WriteTimeout = settings.SocketTimeout, settings.SocketTimeout
	config.InterpolateParams = true
	config.ClientFoundRows = true
	config.MaxAllowedPacket = 1 << 30 // the server's limit is kept by MaxStatement
	config.ConnectionAttributes = "program_name:spillway"
	config.ServerPubKey = serverKeyName(settings)
	base, err := gomysql.NewConnector(config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", settings, err)
	}
	d := &dialect{noLocalInfile: settings.NoLocalInfile}
	d.server.Store(&server{maxPacket: 4 << 20})
	return sqldb.NewDB(settings, connector{Connector: alertedConnector{base, config}, dialect: d, name: settings.String()}, d, connections), nil
}

// server is what the newest connection learnt of the server behind it.
type server struct {
	mariaDB     bool
	maxPacket   int
	localInfile bool
}

type connector struct {
	driver.Connector
	dialect *dialect
	name    string
}

type session interface {
	driver.Conn
	driver.ExecerContext
	driver.QueryerContext
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if failure, ok := errors.AsType[*gomysql.MySQLError](err); ok && failure.Number == 1524 {
		return nil, fmt.Errorf("connect to %s: the user does not exist, or its way of logging in is turned off: %w", c.name, err)
	} else if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", c.name, err)
	}
	if s, ok := conn.(session); ok {
		err = c.prepare(ctx, s)
	} else {
		err = errors.New("the driver's connections cannot run statements")
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("set up a session on %s: %w", c.name, err)
	}
	return conn, nil
}

func (c connector) prepare(ctx context.Context, s session) error {
	rows, err := s.QueryContext(ctx, "SELECT @@version, CONCAT(@@max_allowed_packet), CONCAT(@@local_infile + 0), @@sql_mode", nil)
	if err != nil {
		return err
	}
	values := make([]driver.Value, 4)
	err = rows.Next(values)
	var version, packet, infile, modes string
	if err == nil {
		version, packet = fmt.Sprintf("%s", values[0]), fmt.Sprintf("%s", values[1])
		infile, modes = fmt.Sprintf("%s", values[2]), fmt.Sprintf("%s", values[3])
	}
	if err := errors.Join(err, rows.Close()); err != nil {
		return err
	}
	maxPacket, err := strconv.Atoi(packet)
	if err != nil {
		return fmt.Errorf("max_allowed_packet: %w", err)
	}
	c.dialect.server.Store(&server{mariaDB: strings.Contains(version, "MariaDB"), maxPacket: maxPacket, localInfile: infile == "1"})

	mode := strictMode
	for _, kept := range keptModes {
		if strings.Contains(modes, kept) {
			mode += "," + kept
		}
	}
	idle, lock := int(sqldb.IdleTimeout.Seconds()), int(sqldb.LockTimeout.Seconds())
	for _, statement := range []string{
		fmt.Sprintf("SET NAMES utf8mb4, sql_mode = '%s', time_zone = '+00:00', autocommit = 1, sql_notes = 1, "+
			"sql_safe_updates = 0, wait_timeout = %d, net_read_timeout = %d, net_write_timeout = %d, "+
			"innodb_lock_wait_timeout = %d, lock_wait_timeout = %d", mode, idle, idle, idle, lock, lock),
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
	} {
		if _, err := s.ExecContext(ctx, statement, nil); err != nil {
			return err
		}
	}
	return nil
}
