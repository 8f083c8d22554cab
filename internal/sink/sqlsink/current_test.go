package sqlsink

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/db/mysql"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sinktest"
	"github.com/spillway/spillway/row"
)

// tableChange is a change of the table t between two batches. Each message has # for its id.
type tableChange struct {
	before, change []string
	// first is written before the change, and second after it. stored is what show then gives for second.
	first, second, show, stored string
}

func (c tableChange) run(t *testing.T, d database) {
	for _, sink := range []string{"table = t", "table = t, primary_keys = [id]"} {
		if d.engine == onPostgres {
			d.exec(t, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
		} else if strings.Contains(sink, "primary_keys") {
			return // only PostgreSQL spells an upsert's values in another way
		}
		d.exec(t, c.before...)
		s := d.open(t, sink)
		s.write(t, numbered(c.first, 1, minLoad)...)
		d.exec(t, c.change...)
		equal(t, "verdicts", sinktest.Verdicts(s.write(t, numbered(c.second, 1001, 1000+minLoad)...)), "")
		d.holds(t, "SELECT DISTINCT "+c.show+" FROM t WHERE id > 1000", c.stored)
	}
}

func TestRowsAreConvertedForTheTableThatTheyLandIn(t *testing.T) {
	t.Parallel()
	create := func(name, kind string) string {
		return "CREATE TABLE " + name + " (id int PRIMARY KEY, v " + kind + ")"
	}
	const (
		number   = `{"id":#,"v":1250}`
		fraction = `{"id":#,"v":1250.5}`
		moment   = `{"id":#,"v":"2026-01-01T12:00:00Z"}`
	)
	for name, c := range map[string]struct {
		on func(*testing.T, func(*testing.T, database))
		tableChange
	}{
		"dropped and created": {onAll, tableChange{
			[]string{create("t", "bigint")}, []string{"DROP TABLE t", create("t", "double precision")},
			number, fraction, "v", "1250.5",
		}},
		"swapped by renaming": {onAll, tableChange{
			[]string{create("t", "bigint"), create("next", "double precision")},
			[]string{"ALTER TABLE t RENAME TO previous", "ALTER TABLE next RENAME TO t"},
			number, fraction, "v", "1250.5",
		}},
		"replaced by a view": {onServers, tableChange{
			[]string{create("t", "bigint"), create("next", "double precision")},
			[]string{"DROP TABLE t", "CREATE VIEW t AS SELECT * FROM next"},
			number, fraction, "v", "1250.5",
		}},
		"an integer becomes a float": {onPostgresAlone, tableChange{
			[]string{create("t", "bigint")}, []string{"ALTER TABLE t ALTER v TYPE double precision"},
			number, number, "v", "1250",
		}},
		"an enum gains a member": {onPostgresAlone, tableChange{
			[]string{"CREATE TYPE mood AS ENUM ('glad')", "CREATE DOMAIN moods AS mood[]", create("t", "moods")},
			[]string{"ALTER TYPE mood ADD VALUE 'sad'"},
			`{"id":#,"v":["glad"]}`, `{"id":#,"v":["sad"]}`, "v::text", "{sad}",
		}},
		"a domain gains a default": {onPostgresAlone, tableChange{
			[]string{"CREATE DOMAIN amount AS int", create("t", "amount NOT NULL")},
			[]string{"ALTER DOMAIN amount SET DEFAULT 7"},
			number, `{"id":#}`, "v", "7",
		}},
		"a trigger starts to fill a column": {onMySQLFamily, tableChange{
			[]string{create("t", "int NOT NULL")},
			[]string{"CREATE TRIGGER fill BEFORE INSERT ON t FOR EACH ROW SET NEW.v = 7"},
			number, `{"id":#,"v":null}`, "v", "7",
		}},
		"the table under a view changes": {onMySQLFamily, tableChange{
			[]string{create("base", "bigint"), "CREATE VIEW t AS SELECT * FROM base"},
			[]string{"ALTER TABLE base MODIFY v double"},
			number, fraction, "v", "1250.5",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.on(t, c.run)
		})
	}
	t.Run("a wall clock becomes a moment", func(t *testing.T) {
		t.Parallel()
		onServers(t, func(t *testing.T, d database) {
			kind := "datetime"
			alter := "ALTER TABLE t MODIFY v timestamp NULL"
			seconds := "UNIX_TIMESTAMP(v)"
			if d.engine == onPostgres {
				kind = "timestamp"
				alter = "ALTER TABLE t ALTER v TYPE timestamptz"
				seconds = "extract(epoch FROM v)::int"
			}
			d.exec(t, create("t", kind))
			s := d.open(t, "table = t")
			s.writer.converter.Zone = time.FixedZone("", 8*3600)
			s.write(t, numbered(moment, 1, 1)...)
			d.exec(t, alter)
			s.write(t, numbered(moment, 2, 2)...)
			d.holds(t, "SELECT "+seconds+" FROM t WHERE id = 2", "1767268800")
		})
	})
}

func TestATrialAndAKeySeeAChangedTable(t *testing.T) {
	t.Parallel()
	onAll(t, func(t *testing.T, d database) {
		remake := func(columns string) { d.exec(t, "DROP TABLE IF EXISTS t", "CREATE TABLE t ("+columns+")") }
		remake("id int PRIMARY KEY, v int")
		s := d.open(t, `table = t, primary_keys = ["${primary_key}"]`)
		s.write(t, `{"id":1,"v":2}`)

		remake("id int, v int PRIMARY KEY")
		must(t, s.db.InTx(t.Context(), func(tx *db.Tx) error {
			keys, _, err := s.writer.Keys(t.Context(), tx, &unitsOf(t, `{"id":1,"v":2}`)[0])
			must(t, err)
			var parts []string
			for column, text := range keys[0].Parts() {
				parts = append(parts, column, text)
			}
			equal(t, "the key", strings.Join(parts, "="), "v=2")
			return nil
		}))

		remake("id int PRIMARY KEY, v text")
		must(t, s.sink.Try(t.Context(), s.db, func(trial *Trial) error {
			units := unitsOf(t, `{"id":1,"v":"text"}`)
			must(t, trial.Write(t.Context(), units))
			equal(t, "verdicts", sinktest.Verdicts(units), "")
			return nil
		}))
	})
}

// alteringDialect runs a function just before each statement that writes rows.
type alteringDialect struct {
	db.Dialect
	before func()
}

func (d alteringDialect) Exec(ctx context.Context, tx *db.Tx, statement string) (int64, error) {
	d.before()
	return d.Dialect.Exec(ctx, tx, statement)
}

func TestATableCannotChangeBetweenConvertingAndWriting(t *testing.T) {
	t.Parallel()
	onServers(t, func(t *testing.T, d database) {
		user := "u" + strings.ToLower(rand.Text()[:12])
		account := user + "@'%'"
		waitsBriefly := "SET lock_wait_timeout = 1"
		alter := "ALTER TABLE t MODIFY v text"
		create := "CREATE USER " + account + " IDENTIFIED BY 'secret'"
		if d.engine == onPostgres {
			account = user
			waitsBriefly = "SET lock_timeout = 50"
			alter = "ALTER TABLE t ALTER v TYPE text"
			create = "CREATE USER " + account + " PASSWORD 'secret'"
		}
		d.plain.SetMaxOpenConns(1)
		d.exec(t, "CREATE TABLE t (id int NOT NULL, v int NOT NULL)", create, "GRANT INSERT (id, v) ON t TO "+account,
			waitsBriefly)
		defer d.exec(t, "DROP TABLE t", "DROP USER "+account)
		limited := d
		limited.settings.User = user
		limited.settings.Password = "secret"
		if d.engine != onPostgres {
			limited.settings.Driver = mysql.Driver{FetchServerKey: true}
		}

		for _, writer := range []database{d, limited} {
			s := writer.open(t, "table = t")
			var outcome error
			s.Dialect = alteringDialect{s.Dialect, func() { _, outcome = d.plain.ExecContext(t.Context(), alter) }}
			s.write(t, `{"id":1,"v":2}`)
			failsWith(t, outcome, "timeout")
		}
		d.holds(t, "SELECT COUNT(*) FROM t", "2")
	})
}

// countingDialect counts the readings of a catalog.
type countingDialect struct {
	db.Dialect
	described int
}

func (d *countingDialect) Describe(ctx context.Context, q db.Querier, name row.TableName) (*db.Table, error) {
	d.described++
	return d.Dialect.Describe(ctx, q, name)
}

func TestATableThatStaysTheSameIsNotDescribedAgain(t *testing.T) {
	t.Parallel()
	onAll(t, func(t *testing.T, d database) {
		id := map[string]string{onPostgres: "serial", onSQLite: "INTEGER"}[d.engine]
		d.exec(t, "CREATE TABLE t (id "+cmp.Or(id, "int AUTO_INCREMENT")+" PRIMARY KEY, v int)")
		s := d.open(t, "table = t")
		s.write(t, `{"v":1}`)
		counter := &countingDialect{Dialect: s.Dialect}
		s.Dialect = counter
		for range 3 {
			s.write(t, `{"v":1}`, `{"v":"bad"}`)
		}
		equal(t, "readings", fmt.Sprint(counter.described), "0")
	})
}

func TestARowFindsATableThatHasJustBeenCreated(t *testing.T) {
	t.Parallel()
	onAll(t, func(t *testing.T, d database) {
		s := d.openJob(t, "format = debezium_json, schema = auto", `table = "${table_name}", schema_save_mode = IGNORE`)
		write := func() string {
			units := unitsOf(t, `{"id":1}`)
			units[0].Rows[0].Table = "late"
			for {
				must(t, s.writer.Prepare(t.Context(), s.databases()))
				err := s.db.InTx(t.Context(), func(tx *db.Tx) error {
					return s.writer.Write(t.Context(), sink.Txs{Store: tx, Rows: tx}, units)
				})
				if !errors.Is(err, ErrRestart) {
					must(t, err)
					return sinktest.Verdicts(units)
				}
			}
		}
		for range 2 {
			equal(t, "verdicts without the table", write(), "0:NO_ROUTE()")
		}
		d.exec(t, "CREATE TABLE late (id int)")
		equal(t, "verdicts with it", write(), "")
		d.holds(t, "SELECT id FROM late", "1")
	})
}
