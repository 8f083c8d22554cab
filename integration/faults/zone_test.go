//go:build integration

package faults

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/integration/testkit/testenv"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/db/mysql"
	"github.com/spillway/spillway/internal/db/postgres"
	"github.com/spillway/spillway/internal/secret"
)

// clocksGoBack is when the tests' zone went from four hours behind UTC to five, as New York's did.
const clocksGoBack = 1762063200

// defineZone makes a zone with that one change the default of a private MySQL or MariaDB server.
func defineZone(d *e2e.Database) {
	d.Exec(
		"INSERT INTO mysql.time_zone VALUES (9000, 'N')",
		"INSERT INTO mysql.time_zone_name VALUES ('Test/Autumn', 9000)",
		"INSERT INTO mysql.time_zone_transition_type VALUES (9000, 0, -14400, 0, 'A'), (9000, 1, -18000, 0, 'B')",
		fmt.Sprintf("INSERT INTO mysql.time_zone_transition VALUES (9000, %d, 1)", clocksGoBack),
		"SET GLOBAL time_zone = 'Test/Autumn'",
	)
}

func TestOnPostgresADefaultGetsTheServersZoneAndMomentsStayExact(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, e2e.Options{SQL: testenv.PostgresServer(t)})
	s.Exec("ALTER DATABASE " + s.Database.Name + " SET TimeZone = 'America/New_York'")
	checkZones(t, s, zoneSQL{
		moment: "timestamptz", fine: "timestamptz(3)", wallClock: "timestamp", seconds: "extract(epoch FROM %s)",
		localNow: "now() AT TIME ZONE 'America/New_York'", literal: "to_timestamp(%d)",
	})
}

// The servers are private, since a zone is set for a whole server. They are slow to start, and so serve several tests.
func TestOnPrivateMySQLServers(t *testing.T) {
	t.Parallel()
	for _, server := range testenv.MySQLFamily(t) {
		name := strings.Replace(server.Name, "mariadb", "galera", 1)
		t.Run(name, func(t *testing.T) {
			server.URL = faults.StartServers(t, name).Address(name)
			s := e2e.New(t, e2e.Options{SQL: server})
			defineZone(s.Database)
			t.Run("a default gets the server's zone and moments stay exact", func(t *testing.T) {
				checkZones(t, s, zoneSQL{
					moment: "timestamp NULL", fine: "timestamp(3) NULL", wallClock: "datetime", seconds: "UNIX_TIMESTAMP(%s)",
					localNow: "UTC_TIMESTAMP() - INTERVAL 5 HOUR", literal: "FROM_UNIXTIME(%d)",
				})
			})
			t.Run("a deleted row's version stays exact",
				func(t *testing.T) { checkDeletedVersion(t, e2e.New(t, e2e.Options{SQL: server})) })
			t.Run("a connection follows the clocks", func(t *testing.T) { checkClockChange(t, s.Database) })
			t.Run("the schema lock", func(t *testing.T) { checkSchemaLock(t, e2e.NewDatabase(t, server), name == "galera") })
		})
	}
}

// checkDeletedVersion has a delete with no version take that of its row, which is a TIMESTAMP.
func checkDeletedVersion(t *testing.T, s *e2e.Sandbox) {
	s.Exec("CREATE TABLE t (id int PRIMARY KEY, v timestamp NULL)")
	s.WriteJob(e2e.Job{Source: "format = debezium_json, schema = auto", Sink: "table = t, version_field = v"})
	for id, next := range []string{"11:59", "12:01"} {
		s.Produce(
			fmt.Sprintf(`{"op":"c","after":{"id":%d,"v":"2024-01-01T12:00:00Z"}}`, id),
			fmt.Sprintf(`{"op":"d","before":{"id":%d}}`, id),
			fmt.Sprintf(`{"op":"u","after":{"id":%d,"v":"2024-01-01T%s:00Z"}}`, id, next))
	}
	s.Run("run").Expect(0)
	e2e.EqualList(t, "the rows", s.Rows("SELECT id FROM t"), "1")
}

// zoneSQL is how a server spells what checkZones needs.
type zoneSQL struct{ moment, fine, wallClock, seconds, localNow, literal string }

// checkZones writes a moment for each minute around the repeated hour, in every way that rows can be written.
func checkZones(t *testing.T, s *e2e.Sandbox, spell zoneSQL) {
	const count, first = 150, clocksGoBack - 75*60
	seconds := func(column string) string { return fmt.Sprintf(spell.seconds, column) }
	columns := fmt.Sprintf("(at %s UNIQUE, id bigint, seen %s DEFAULT now(), later %[1]s, fine %[3]s)",
		spell.moment, spell.wallClock, spell.fine)
	s.Exec("CREATE TABLE loaded "+columns, "CREATE TABLE upserted "+columns, "CREATE TABLE queried "+columns,
		"CREATE TABLE shifts "+columns)
	var messages, shifts []string
	for id := first; id < first+count*60; id += 60 {
		at := time.Unix(int64(id), 0).UTC().Format("2006-01-02T15:04:05")
		messages = append(messages, fmt.Sprintf(`{"id":%d,"at":"%sZ","fine":"%[2]s.123456789Z"}`, id, at))
		shifts = append(shifts, fmt.Sprintf("("+spell.literal+", "+spell.literal+")", id, id+1800))
	}
	s.Exec("INSERT INTO shifts (at, later) VALUES " + strings.Join(shifts, ", "))
	// The stored row makes the sink probe, and the probe must take no other moment for it.
	s.Exec(fmt.Sprintf("INSERT INTO loaded (at, id, later) VALUES ("+spell.literal+", %[1]d, NULL)", first+5*3600))
	s.Exec(fmt.Sprintf("INSERT INTO shifts (at) VALUES ("+spell.literal+")", first+5*3600))
	s.Produce(messages...)
	s.Produce(fmt.Sprintf(`{"id":0,"at":%q}`, time.Unix(first+5*3600, 0).UTC().Format(time.RFC3339)))

	began := time.Now().Unix()
	for table, options := range map[string]string{
		"loaded":   "table = loaded",
		"upserted": "table = upserted, primary_keys = [at]",
		"queried":  `query = "INSERT INTO queried (id, at, fine, later) VALUES (:id, :at, :fine, GREATEST(:later, TIMESTAMP '2000-01-01 00:00:00'))"`,
	} {
		if s.Server.IsPostgres() {
			options = strings.Replace(options, "TIMESTAMP '", "TIMESTAMPTZ '", 1)
		}
		s.WriteJob(e2e.Job{
			Env:    "job.name = " + s.Name + table,
			Source: "schema { fields { id = bigint, at = timestamp_tz, fine = timestamp_tz } }",
			Transform: "Lookup { jdbc { " + s.Connection("") + ", table = shifts, match { at = at } }, " +
				"fields = [{ name = later, type = timestamp_tz }] }",
			Sink: options,
		})
		s.Run("run").Expect(0)
		exact := fmt.Sprintf("SELECT COUNT(*) FROM %s WHERE %s = id AND %s = id + 1800 AND %s = id + 0.123",
			table, seconds("at"), seconds("later"), seconds("fine"))
		e2e.EqualList(t, "exact rows in "+table, s.Rows(exact), fmt.Sprint(count))
		if table != "queried" { // its moment with no column needs UTC
			local := fmt.Sprintf("SELECT COUNT(*) FROM %s WHERE later IS NOT NULL AND ABS(%s - %s) < 600",
				table, seconds("seen"), seconds(spell.localNow))
			e2e.EqualList(t, "defaults in the server's zone in "+table, s.Rows(local), fmt.Sprint(count))
		}
	}

	isRecent := func(seconds string) string { return fmt.Sprintf("%s BETWEEN %d AND %d", seconds, began-60, began+600) }
	e2e.EqualList(t, "letters with the right times", s.Rows("SELECT error_code FROM errors WHERE "+
		isRecent(seconds("occur_time"))+" AND "+isRecent(seconds("source_timestamp"))), "DUPLICATE_KEY")
	e2e.EqualList(t, "the bookkeeping's clock", s.Rows("SELECT 1 WHERE "+isRecent(serverMillis(t, s.Database)+" / 1000")),
		"1")
}

func connect(t *testing.T, d *e2e.Database) *db.Pool {
	t.Helper()
	settings := db.Settings{
		Driver:   mysql.Driver{},
		Address:  d.Address,
		Name:     d.Name,
		User:     d.User,
		Password: secret.Text(d.Password),
	}
	if d.Server.IsPostgres() {
		settings.Driver = postgres.Driver{}
	}
	pool, err := db.Open(settings, 1, false)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return pool
}

func selectText(t *testing.T, q db.Querier, query string) string {
	t.Helper()
	var text string
	if err := db.Select(t.Context(), q, db.Into(&text), query); err != nil {
		t.Fatal(err)
	}
	return text
}

func serverMillis(t *testing.T, d *e2e.Database) string {
	pool := connect(t, d)
	return selectText(t, pool, "SELECT "+pool.Dialect().Syntax().NowMillis)
}

// checkClockChange sets one connection's clock to each side of the change.
func checkClockChange(t *testing.T, d *e2e.Database) {
	pool := connect(t, d)
	for _, now := range []int{clocksGoBack - 1800, clocksGoBack + 1800} {
		if _, err := pool.ExecContext(t.Context(), fmt.Sprint("SET timestamp = ", now)); err != nil {
			t.Fatal(err)
		}
		err := pool.InTx(t.Context(), func(tx *db.Tx) error {
			e2e.Equal(t, "the wall clock", selectText(t, tx, "SELECT NOW()"), "2025-11-02 01:30:00")
			e2e.Equal(t, "the bookkeeping's clock", selectText(t, tx, "SELECT "+pool.Dialect().Syntax().NowMillis),
				fmt.Sprint(now, "000"))
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

// checkSchemaLock starts on an empty database. Some Galera clusters refuse GET_LOCK, and the others keep it to one
// node.
func checkSchemaLock(t *testing.T, d *e2e.Database, isCluster bool) {
	var holders atomic.Int32
	var members sync.WaitGroup
	for member := range 4 {
		pool := connect(t, d)
		members.Go(func() {
			err := pool.WithSchemaLock(t.Context(), func(conn *db.Tx) error {
				defer holders.Add(-1)
				e2e.Equal(t, "holders", holders.Add(1), 1)
				var named bool
				err := db.Select(t.Context(), conn, db.Into(&named),
					"SELECT IS_USED_LOCK(CONCAT('spillway.', DATABASE())) IS NOT NULL")
				if err != nil {
					return err
				}
				e2e.Equal(t, "whether the lock is GET_LOCK's", named, !isCluster)
				_, err = conn.ExecContext(t.Context(), fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY)", member))
				return err
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	members.Wait()
}
