package sqlsink

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/spillway/spillway/internal/db/postgres"
	"github.com/spillway/spillway/internal/sink"
)

// openDeclared opens a job that declares the field id, and so may create its table.
func (d database) openDeclared(t *testing.T, options string) *subject {
	t.Helper()
	return d.openJob(t, "schema { fields { id = int } }", options)
}

// openJob is open with options for the source. It also makes the bookkeeping.
func (d database) openJob(t *testing.T, source, options string) *subject {
	t.Helper()
	url := "jdbc:mysql://unused/other"
	switch d.engine {
	case onSQLite:
		url = "jdbc:sqlite:unused"
	case onPostgres:
		url = "jdbc:postgresql://unused/" + d.settings.Name
	}
	text := fmt.Sprintf(`env { job.name = test }
		source { Kafka { bootstrap.servers = unused, topic = in, %s } }
		sink { Jdbc { url = %q, %s } }`, source, url, options)
	j, err := ParseJob(text)
	must(t, err)
	s := d.open(t, "table = unused")
	s.sink, err = New(j, s, slog.New(slog.DiscardHandler))
	must(t, err)
	s.writer = s.sink.NewWriter()
	must(t, CreateStore(t.Context(), s.db))
	return s
}

func (s *subject) databases() sink.Databases { return sink.Databases{Rows: s.db, Store: s.db} }

// otherSpelling returns another name of the table t.
func (d database) otherSpelling() string {
	switch d.engine {
	case onSQLite:
		return `"main.T"`
	case onPostgres:
		return `"public.t"`
	default:
		return `"` + d.settings.Name + `.t"`
	}
}

func TestASaveModeActsOnceHoweverTheTableIsSpelt(t *testing.T) {
	t.Parallel()
	onAll(t, func(t *testing.T, d database) {
		start := func(table string) {
			s := d.openDeclared(t, "data_save_mode = DROP_DATA, table = "+table)
			must(t, s.sink.PrepareTables(t.Context(), s.databases()))
		}
		d.exec(t, "CREATE TABLE t (id int)", "CREATE TABLE u (id int)", "INSERT INTO u VALUES (1)")
		for _, spellings := range [][2]string{{"t", d.otherSpelling()}, {d.otherSpelling(), "t"}} {
			for _, fromFormat1 := range []bool{false, true} {
				d.exec(t, "INSERT INTO t VALUES (1)")
				start(spellings[0])
				if fromFormat1 {
					d.exec(t, "UPDATE spillway_tables SET found_in = ''")
				}
				d.exec(t, "INSERT INTO t VALUES (2)")
				start(spellings[1])
				d.holds(t, "SELECT id FROM t", "2")
				d.exec(t, "DELETE FROM spillway_tables")
			}
		}
		start("t")
		start("u")
		d.holds(t, "SELECT id FROM u", "")
	})
}

func TestASaveModeTellsSchemasApartAndOutlivesANewSearchPath(t *testing.T) {
	t.Parallel()
	onPostgresAlone(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE a.t (id int); CREATE TABLE b.t (id int)")
		start := func(searchPath, table string) {
			d.settings.Driver = postgres.Driver{SearchPath: searchPath}
			s := d.openDeclared(t, "data_save_mode = DROP_DATA, table = "+table)
			must(t, s.sink.PrepareTables(t.Context(), s.databases()))
		}
		start("public,a", "t")
		d.exec(t, "INSERT INTO a.t VALUES (1); INSERT INTO b.t VALUES (2)")
		start("public", `"a.t"`)
		start("public", `"b.t"`)
		d.holds(t, "SELECT id FROM a.t UNION ALL SELECT id FROM b.t", "1")
	})
}

func TestAJobKnowsWhichTablesItCreated(t *testing.T) {
	t.Parallel()
	onAll(t, func(t *testing.T, d database) {
		check := func(what string, w *Writer, want bool) {
			t.Helper()
			equal(t, what, fmt.Sprint(w.touched[0].created), fmt.Sprint(want))
		}
		d.exec(t, "CREATE TABLE given (id int)")
		for _, table := range []string{"given", "t", "t", d.otherSpelling()} {
			run := d.openDeclared(t, "table = "+table)
			must(t, run.sink.PrepareTables(t.Context(), run.databases()))
			run.write(t, `{"id":1}`)
			check("a run on "+table, run.writer, table != "given")

			replay := d.openDeclared(t, "table = "+table)
			must(t, replay.writer.Prepare(t.Context(), replay.databases()))
			replay.write(t, `{"id":1}`)
			check("a replay on "+table, replay.writer, table != "given")

			dry := d.openDeclared(t, "table = "+table)
			must(t, dry.sink.Try(t.Context(), dry.db, func(trial *Trial) error {
				must(t, trial.Write(t.Context(), unitsOf(t, `{"id":1}`)))
				check("a trial on "+table, trial.Writer, table != "given")
				return nil
			}))
		}
	})
}
