package main

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/stdlib"
)

// server is all that differs between MySQL and PostgreSQL.
type server struct {
	name, service, scheme string
	// parameters turn TLS off, as the bulk load has none either. Those for peers are what their docs advise.
	parameters, peerParameters, peerDriver   string
	version, dropSuffix, timeType, widenNote string
	// durable tells whether a commit waits for the disk.
	durable string
	// likeOrders ends a CREATE TABLE.
	likeOrders string
	// line is order.line in SQL, and digest the format of what contents.add sums.
	line, digest string
	trigger      []string
	driver       string
	dsn          func(address url.URL, database string) string
	load         func(context.Context, *sql.DB, io.Reader) error
}

var onMySQL = &server{
	name: "MySQL", service: "MYSQL", scheme: "mysql", parameters: "useSSL=false",
	peerParameters: "&rewriteBatchedStatements=true&allowPublicKeyRetrieval=true", peerDriver: "com.mysql.cj.jdbc.Driver",
	likeOrders: "LIKE orders",
	version:    "SELECT @@version", timeType: "DATETIME(3)", widenNote: "ALTER TABLE orders MODIFY note VARCHAR(100)",
	durable: "SELECT @@innodb_flush_log_at_trx_commit = 1 AND @@sync_binlog = 1",
	line:    `CONCAT_WS('\t', id, customer, sku, city, status, note, quantity, amount, ordered_at)`,
	digest:  "CAST(CONV(LEFT(MD5(%s), 7), 16, 10) AS UNSIGNED)",
	trigger: []string{`CREATE TRIGGER screen BEFORE INSERT ON orders FOR EACH ROW
		IF NEW.note = '` + refusedNote + `' THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'refused'; END IF`},
	driver: "mysql",
	dsn: func(address url.URL, database string) string {
		config := mysql.NewConfig()
		config.Net = "tcp"
		config.Addr = address.Host
		config.User = address.User.Username()
		config.DBName = database
		config.InterpolateParams = true
		config.Passwd, _ = address.User.Password()
		return config.FormatDSN()
	},
	load: func(ctx context.Context, db *sql.DB, lines io.Reader) error {
		mysql.RegisterReaderHandler("orders", func() io.Reader { return lines })
		_, err := db.ExecContext(ctx, "LOAD DATA LOCAL INFILE 'Reader::orders' INTO TABLE orders CHARACTER SET utf8mb4")
		return err
	},
}

var onPostgres = &server{
	name:           "PostgreSQL",
	service:        "POSTGRES",
	scheme:         "postgresql",
	parameters:     "sslmode=disable",
	peerParameters: "&reWriteBatchedInserts=true&stringtype=unspecified",
	peerDriver:     "org.postgresql.Driver",
	version:        "SHOW server_version",
	likeOrders:     "(LIKE orders INCLUDING ALL)",
	dropSuffix:     " WITH (FORCE)",
	timeType:       "TIMESTAMP(3)",
	widenNote:      "ALTER TABLE orders ALTER note TYPE VARCHAR(100)",
	durable:        "SELECT current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off'",
	line:           `concat_ws(E'\t', id, customer, sku, city, status, note, quantity, amount, to_char(ordered_at, 'YYYY-MM-DD HH24:MI:SS.MS'))`,
	digest:         "('x' || left(md5(%s), 7))::bit(28)::int",
	trigger: []string{
		`CREATE FUNCTION screen() RETURNS trigger LANGUAGE plpgsql AS
			$$ BEGIN IF NEW.note = '` + refusedNote + `' THEN RAISE 'refused'; END IF; RETURN NEW; END $$`,
		"CREATE TRIGGER screen BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION screen()",
	},
	driver: "pgx",
	dsn: func(address url.URL, database string) string {
		address.Path = cmp.Or(database, "postgres")
		address.RawQuery = "sslmode=disable"
		return address.String()
	},
	load: func(ctx context.Context, db *sql.DB, lines io.Reader) error {
		conn, err := db.Conn(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		return conn.Raw(func(driverConn any) error {
			_, err := driverConn.(*stdlib.Conn).Conn().PgConn().CopyFrom(ctx, lines, "COPY orders FROM STDIN")
			return err
		})
	},
}

// database is one of the benchmark's own, made anew for each run.
type database struct {
	*server
	*sql.DB
	admin         *sql.DB
	address       url.URL
	name, release string
}

func openDatabase(ctx context.Context, on *server, name string) (*database, error) {
	address, err := url.Parse(service(on.service))
	if err != nil || address.Host == "" {
		return nil, fmt.Errorf("there is no %s; run make bench", on.name)
	}
	d := &database{server: on, address: *address, name: name}
	d.admin, err = sql.Open(on.driver, on.dsn(*address, ""))
	if err != nil {
		return nil, err
	}
	durable := false
	err = errors.Join(d.admin.QueryRowContext(ctx, on.version).Scan(&d.release),
		d.admin.QueryRowContext(ctx, on.durable).Scan(&durable))
	if err == nil && !durable {
		err = fmt.Errorf("%s does not flush its commits, so its figures would flatter everyone", d)
	}
	return d, err
}

func (d *database) String() string { return d.server.name + " " + strings.Fields(d.release)[0] }

func (d *database) jdbcURL(host string) string {
	return "jdbc:" + d.scheme + "://" + host + "/" + d.name + "?" + d.parameters
}

func (d *database) login() (user, password string) {
	password, _ = d.address.User.Password()
	return d.address.User.Username(), password
}

func (d *database) drop(ctx context.Context) error {
	if d.DB != nil {
		_ = d.Close()
	}
	_, err := d.admin.ExecContext(ctx, "DROP DATABASE IF EXISTS "+d.name+d.dropSuffix)
	return err
}

// renew leaves nothing but the table of orders, with the given lines in it.
func (d *database) renew(ctx context.Context, lines []byte, setUp ...string) (err error) {
	if err := d.drop(ctx); err != nil {
		return err
	}
	if _, err := d.admin.ExecContext(ctx, "CREATE DATABASE "+d.name); err != nil {
		return err
	}
	d.DB, err = sql.Open(d.driver, d.dsn(d.address, d.name))
	if err != nil {
		return err
	}
	err = d.exec(
		ctx,
		`CREATE TABLE orders (id BIGINT PRIMARY KEY, customer VARCHAR(32) NOT NULL, sku VARCHAR(16) NOT NULL, city VARCHAR(32),
		status VARCHAR(16), note VARCHAR(64), quantity INT NOT NULL, amount DECIMAL(12,2) NOT NULL, ordered_at `+d.timeType+` NOT NULL)`,
	)
	if err == nil && len(lines) > 0 {
		err = d.load(ctx, d.DB, bytes.NewReader(lines))
	}
	return errors.Join(err, d.exec(ctx, setUp...))
}

func (d *database) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := d.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (d *database) count(ctx context.Context, from string) (rows int64, err error) {
	err = d.QueryRowContext(ctx, "SELECT COUNT(*) FROM "+from).Scan(&rows)
	return rows, err
}

func (d *database) verify(ctx context.Context, want contents) error {
	return d.verifyTable(ctx, "orders", d.line, want)
}

func (d *database) verifyTable(ctx context.Context, table, text string, want contents) error {
	var got contents
	err := d.QueryRowContext(ctx, "SELECT COUNT(*), COALESCE(SUM("+fmt.Sprintf(d.digest, text)+"), 0) FROM "+table).
		Scan(&got.rows, &got.checksum)
	if err == nil && got != want {
		err = fmt.Errorf("%s holds %+v, want %+v", table, got, want)
	}
	return err
}
