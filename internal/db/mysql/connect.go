// Package mysql is the driver for MySQL 8 and MariaDB.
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

	"github.com/spillway/spillway/internal/db"
)

// Open returns a pool of connections that are all strict, utf8mb4 and READ COMMITTED.
func (own Driver) Open(settings db.Settings, connections int, _ bool) (*db.Pool, error) {
	settings.Pipelines = settings.Pipelines && !own.NoMultiQueries
	hosts, err := db.NewConnector(settings, roleQuery, own.connectorFor)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", settings, err)
	}
	d := &dialect{
		// The client library hangs up when a bulk load fails, and that ends the transaction.
		noLocalInfile:   own.NoLocalInfile || settings.KeepTransaction,
		multiStatements: settings.Pipelines,
		followsWriter:   settings.FollowsWriter(),
	}
	d.Standard = db.Standard{Dialect: d, Schema: settings.OwnSchema}
	d.server.Store(&server{maxPacket: 4 << 20})
	d.connector = connector{Connector: hosts, dialect: d, name: settings.String()}
	return db.NewPool(settings, d.connector, d, connections), nil
}

// connectorFor takes the settings of one host.
func (own Driver) connectorFor(settings db.Settings) (driver.Connector, error) {
	config := gomysql.NewConfig()
	config.Net = "tcp"
	config.Addr = settings.Address
	config.DBName = settings.Name
	config.User = settings.User
	config.Passwd = settings.Password.Reveal()
	config.TLS = settings.TLS
	config.AllowFallbackToPlaintext = settings.TLSOptional
	config.Timeout = cmp.Or(settings.ConnectTimeout, 10*time.Second)
	config.ReadTimeout = settings.SocketTimeout
	config.WriteTimeout = settings.SocketTimeout
	config.InterpolateParams = true
	config.ClientFoundRows = true
	config.MultiStatements = settings.Pipelines
	config.MaxAllowedPacket = 1 << 30 // the server's limit is kept by MaxStatement
	config.ConnectionAttributes = "program_name:spillway"
	config.ServerPubKey = own.serverKeyName()
	if settings.Tokens != nil {
		config.AllowCleartextPasswords = true // inside TLS
		err := config.Apply(gomysql.BeforeConnect(func(ctx context.Context, one *gomysql.Config) error {
			token, err := settings.Tokens.Token(ctx, settings.Address, settings.User)
			one.Passwd = token.Reveal()
			return err
		}))
		if err != nil {
			return nil, err
		}
	}
	base, err := gomysql.NewConnector(config)
	return alertedConnector{base, config}, err
}

// server is what the newest connection learnt of the server behind it.
type server struct {
	mariaDB     bool
	maxPacket   int
	localInfile bool
	// mode is our sql_mode, and isolationVariable the server's name for the isolation level.
	mode, isolationVariable string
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
		return nil, fmt.Errorf("connect to %s: the user does not exist, or its way of logging in is turned off: %w", c.name,
			err)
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
	var version, packet, infile, modes, zone, systemZone string
	err := selectTexts(ctx, s, "SELECT @@version, CONCAT(@@max_allowed_packet), CONCAT(@@local_infile + 0), @@sql_mode, "+
		"@@time_zone, @@system_time_zone", &version, &packet, &infile, &modes, &zone, &systemZone)
	if err != nil {
		return err
	}
	maxPacket, err := strconv.Atoi(packet)
	if err != nil {
		return fmt.Errorf("max_allowed_packet: %w", err)
	}
	found := &server{
		mariaDB: strings.Contains(version, "MariaDB"), maxPacket: maxPacket, localInfile: infile == "1",
		mode: modeFor(modes), isolationVariable: "transaction_isolation",
	}
	if found.mariaDB && (strings.HasPrefix(version, "10.") || strings.HasPrefix(version, "11.0.")) {
		found.isolationVariable = "tx_isolation"
	}
	c.dialect.server.Store(found)
	c.dialect.learnZone(zone, systemZone)

	for _, statement := range c.dialect.sessionStatements() {
		if _, err := s.ExecContext(ctx, statement, nil); err != nil {
			return err
		}
	}
	return nil
}

// selectTexts reads the one row of a query.
func selectTexts(ctx context.Context, s session, query string, texts ...*string) error {
	rows, err := s.QueryContext(ctx, query, nil)
	if err != nil {
		return err
	}
	values := make([]driver.Value, len(texts))
	err = rows.Next(values)
	for i, value := range values {
		bytes, _ := value.([]byte)
		*texts[i] = string(bytes)
	}
	return errors.Join(err, rows.Close())
}
