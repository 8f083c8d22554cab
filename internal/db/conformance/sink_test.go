package conformance

import (
	"cmp"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sinktest"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/transforms"
)

// testWrites has the sink write batches, each to an empty database.
func testWrites(t *testing.T, empty func(*testing.T) db.Settings) {
	const keyed, pair = "CREATE TABLE t (id int PRIMARY KEY, a varchar(9) NOT NULL, b int)", "table = t, primary_keys = [id]"
	for name, c := range map[string]struct {
		tables, sinks, messages []string
		verdicts, query, rows   string
	}{
		"a later bad row spares an earlier one of its key": {
			tables: []string{keyed}, sinks: []string{pair},
			messages: []string{`{"id":1,"a":"x"}`, `{"id":1,"a":"y"}`, `{"id":1,"a":null}`, `{"a":"z"}`, `{"id":null,"a":"z"}`,
				`{"id":"one","a":"z"}`},
			verdicts: "2:NULL_NOT_ALLOWED(a) 3:MISSING_KEY(id) 4:MISSING_KEY(id) 5:BAD_VALUE(id)", rows: "1,y,<null>",
		},
		"an absent field keeps its value, even a required one": {
			tables: []string{keyed, "INSERT INTO t VALUES (1, 'x', 1), (2, 'y', 2)"}, sinks: []string{pair},
			messages: []string{`{"id":1,"b":5}`, `{"id":2,"b":null}`, `{"id":3,"b":7}`, `{"id":1}`, `{"id":2,"a":"z"}`},
			verdicts: "2:NULL_NOT_ALLOWED(a)", rows: "1,x,5 2,z,<null>",
		},
		"another unique key never redirects an upsert": {
			tables: []string{"CREATE TABLE t (id int PRIMARY KEY, sku varchar(9) UNIQUE, n int)", "INSERT INTO t VALUES (1, " +
				"'A', 1), (2, 'B', 2)"},
			sinks:    []string{"table = t, primary_keys = [sku]"},
			messages: []string{`{"id":1,"sku":"C","n":9}`, `{"id":1,"sku":"B","n":9}`, `{"id":2,"sku":"B","n":3}`},
			verdicts: "0:DUPLICATE_KEY(id) 1:DUPLICATE_KEY(id)", rows: "1,A,1 2,B,3",
		},
		"a key with no index still matches": {
			tables: []string{"CREATE TABLE t (id int, n int)"}, sinks: []string{pair},
			messages: []string{`{"id":1,"n":1}`, `{"id":1,"n":2}`, `{"id":2,"n":3}`, `{"_":"-D","id":2}`}, rows: "1,2",
		},
		"an older version is filtered and an equal one overwrites, and a delete with none applies": {
			tables: []string{keyed}, sinks: []string{pair + ", version_field = b"},
			messages: []string{`{"id":1,"a":"x","b":5}`, `{"id":1,"a":"old","b":4}`, `{"id":1,"a":"same","b":5}`,
				`{"id":2,"a":"x","b":5}`, `{"_":"-D","id":2,"b":0}`},
			verdicts: "1:skipped", rows: "1,same,5",
		},
		"a changed key moves the row with what the change leaves out": {
			tables: []string{keyed, "INSERT INTO t VALUES (1, 'x', 1), (2, 'y', 2), (3, 'z', 3)"}, sinks: []string{pair},
			messages: []string{`[{"_":"-U","id":1},{"_":"+U","id":9}]`, `[{"_":"-U","id":2},{"_":"+U","id":8,"a":null}]`,
				`[{"_":"-U"},{"_":"+U","id":3,"b":4}]`},
			verdicts: "1:NULL_NOT_ALLOWED(a)", rows: "2,y,2 3,z,4 9,x,1",
		},
		"without upserts an update of nothing is filtered": {
			tables: []string{keyed}, sinks: []string{pair + ", enable_upsert = false"},
			messages: []string{`{"id":1,"a":"x"}`, `{"id":1,"a":"y"}`, `{"_":"+U","id":1,"a":"z"}`, `{"_":"+U","id":2,"a":"z"}`},
			verdicts: "1:DUPLICATE_KEY(id) 3:skipped", rows: "1,z,<null>",
		},
		"a table with no key takes changes only by their old images": {
			tables: []string{"CREATE TABLE t (id int)"}, sinks: []string{`table = t, primary_keys = ["${primary_key}"]`},
			messages: []string{`{"id":1}`, `{"_":"+U","id":1}`, `{"id":1}`, `{"_":"-D","id":1}`, `{"_":"-D","id":2}`},
			verdicts: "1:MISSING_KEY() 4:MISSING_KEY()", rows: "1",
		},
		"two sinks are written together, the parent first": {
			tables: []string{"CREATE TABLE p (id int PRIMARY KEY, n int)", "CREATE TABLE t (id int, n int CHECK (n > 0), " +
				"FOREIGN KEY (id) REFERENCES p (id))"},
			sinks:    []string{"table = t", "table = p"},
			messages: []string{`{"id":1,"n":1}`, `{"id":2,"n":0}`, `{"id":3,"n":3}`, `{"id":1,"n":4}`},
			verdicts: "1:CHECK_FAILED 3:DUPLICATE_KEY(id)", query: "SELECT p.id, t.n FROM p LEFT JOIN t ON t.id = " +
				"p.id ORDER BY 1", rows: "1,1 3,3",
		},
		"a child does not find a parent that comes later": {
			tables: []string{"CREATE TABLE p (id int PRIMARY KEY)", "CREATE TABLE t (id int, " +
				"FOREIGN KEY (id) REFERENCES p (id))"},
			sinks: []string{`table = "${field:to}", tables = [p, t]`},
			messages: []string{`{"to":"p","id":1}`, `{"to":"t","id":2}`, `{"to":"p","id":2}`, `{"to":"T","id":2}`,
				`{"to":"x","id":1}`, `{"id":1}`},
			verdicts: "1:FOREIGN_KEY(id) 4:NO_ROUTE(to) 5:NO_ROUTE(to)", rows: "2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &suite{T: t}
			s.open(empty(t))
			s.exec(s.pool, c.tables...)
			// Only MariaDB names the column of a check.
			alike := strings.NewReplacer("CHECK_FAILED()", "CHECK_FAILED", "CHECK_FAILED(n)", "CHECK_FAILED")
			equal(t, alike.Replace(sinktest.Verdicts(s.writeBatch(c.sinks, c.messages))), c.verdicts)
			s.expect(s.pool, cmp.Or(c.query, "SELECT * FROM t ORDER BY 1"), c.rows)
		})
	}
}

// writeBatch takes the options of each Jdbc sink, less its connection.
func (s *suite) writeBatch(sinks, messages []string) []sink.Unit {
	s.Helper()
	text := `env { job.name = test }, source { Kafka { bootstrap.servers = unused, topic = in, schema = auto } }, sink {`
	for _, options := range sinks {
		text += `Jdbc { url = "jdbc:sqlite:unused", ` + options + " }\n"
	}
	job := get(config.Parse("test.conf", []byte(text+"}"), nil, transforms.NewRegistry()))(s.T)
	for _, table := range store.Tables() {
		if table.Name.Name == "spillway_deletes" || table.Name.Name == "spillway_locks" {
			s.exec(s.pool, s.dialect.CreateTable(table)...)
		}
	}
	writer := get(sqlsink.New(job.SQLSink(), s.dialect, slog.New(slog.DiscardHandler)))(s.T).NewWriter()
	units := get(sinktest.Units(messages...))(s.T)
	sinktest.ToEverySink(units, len(sinks))
	err := sqlsink.ErrRestart
	for try := 0; errors.Is(err, sqlsink.ErrRestart) && try < 10; try++ {
		err = s.pool.InTx(s.Context(), func(tx *db.Tx) error {
			return writer.Write(s.Context(), sink.Txs{Store: tx, Rows: tx}, units)
		})
	}
	s.must(err)
	return units
}
