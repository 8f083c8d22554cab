package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/testenv"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/db/mysql"
	"github.com/spillway/spillway/internal/db/postgres"
	"github.com/spillway/spillway/internal/db/sqlite"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/internal/secret"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sinktest"
	"github.com/spillway/spillway/row"
)

const onMariaDB, onPostgres, onSQLite = "mariadb", "postgres", "sqlite"

// database is a test's own, with a plain pool that shares nothing with the sink.
type database struct {
	engine   string
	settings db.Settings
	plain    *sql.DB
}

func newSQLite(t *testing.T) database {
	t.Helper()
	path := filepath.Join(t.TempDir(), "sink.db")
	plain, err := sql.Open("sqlite",
		"file:"+path+"?_pragma=foreign_keys(1)&_pragma=synchronous(0)&_pragma=journal_mode(memory)")
	must(t, err)
	t.Cleanup(func() { plain.Close() })
	must(t, plain.Ping())
	return database{engine: onSQLite, settings: db.Settings{Driver: sqlite.Driver{}, Name: path}, plain: plain}
}

func on(t *testing.T, servers func(testing.TB) []testenv.Server, test func(*testing.T, database)) {
	t.Run("server", func(t *testing.T) {
		for _, server := range servers(t) {
			t.Run(server.Name, func(t *testing.T) {
				d := testenv.NewDatabase(t, server)
				var driver db.Driver = mysql.Driver{}
				if server.IsPostgres() {
					driver = postgres.Driver{}
				}
				test(t, database{engine: server.Name, plain: d.DB, settings: db.Settings{
					Driver: driver, Address: d.Address, Name: d.Name, User: d.User, Password: secret.Text(d.Password),
				}})
			})
		}
	})
}

func onServers(t *testing.T, test func(*testing.T, database)) { on(t, testenv.SQLServers, test) }

func onMySQLFamily(t *testing.T, test func(*testing.T, database)) { on(t, testenv.MySQLFamily, test) }

func onPostgresAlone(t *testing.T, test func(*testing.T, database)) {
	on(t, func(t testing.TB) []testenv.Server { return []testenv.Server{testenv.PostgresServer(t)} }, test)
}

func onAll(t *testing.T, test func(*testing.T, database)) {
	t.Run(onSQLite, func(t *testing.T) { test(t, newSQLite(t)) })
	onServers(t, test)
}

// failer is what testing and rapid have in common.
type failer interface {
	Helper()
	Fatalf(string, ...any)
	Cleanup(func())
	Context() context.Context
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal(t failer, what, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n got %.2000s\nwant %.2000s", what, got, want)
	}
}

func failsWith(t failer, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one with %q", err, want)
	}
}

func (d database) exec(t failer, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if _, err := d.plain.ExecContext(t.Context(), statement); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}

// lines returns a query's rows, each with commas between its values.
func (d database) lines(t failer, query string) []string {
	t.Helper()
	rows, err := d.plain.QueryContext(t.Context(), query)
	must(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	must(t, err)
	values := make([]sql.NullString, len(columns))
	targets := make([]any, len(columns))
	texts := make([]string, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var lines []string
	for rows.Next() {
		must(t, rows.Scan(targets...))
		for i, value := range values {
			texts[i] = value.String
			if !value.Valid {
				texts[i] = "<null>"
			}
		}
		lines = append(lines, strings.Join(texts, ","))
	}
	must(t, rows.Err())
	return lines
}

func (d database) holds(t failer, query, want string) {
	t.Helper()
	equal(t, query, strings.Join(d.lines(t, query), " "), want)
}

// subject is a sink with one writer, and a record of how it went about its batches.
type subject struct {
	db.Dialect
	db     *db.Pool
	sink   *Sink
	writer *Writer
	// paths counts the ways taken, by name.
	paths      map[string]int
	duplicates map[*sink.Unit]bool
	longest    int
	// limit, if set, stands in for the server's largest statement.
	limit      int
	lastFailed bool
}

// open takes the options of each Jdbc sink, less its connection.
func (d database) open(t failer, sinks ...string) *subject {
	t.Helper()
	text := `env { job.name = test }, source { Kafka { bootstrap.servers = unused, topic = in, schema = auto } }, sink {`
	for _, options := range sinks {
		text += "Jdbc { url = \"jdbc:sqlite:unused\", " + options + " }\n"
	}
	j, err := ParseJob(text + "}")
	must(t, err)
	d.settings.Pipelines = !j.HasUsersSQL() && !d.settings.KeepTransaction
	pool, err := db.Open(d.settings, 1, false)
	must(t, err)
	t.Cleanup(pool.Close)
	if d.engine == onSQLite {
		_, err = pool.ExecContext(t.Context(), "PRAGMA synchronous = OFF")
		must(t, err)
	}
	for _, table := range StoreTables {
		d.exec(t, pool.Dialect().CreateTable(table)...)
	}
	s := &subject{Dialect: pool.Dialect(), db: pool, paths: map[string]int{}, duplicates: map[*sink.Unit]bool{}}
	s.sink, err = New(j, s, slog.New(slog.DiscardHandler))
	must(t, err)
	s.writer = s.sink.NewWriter()
	return s
}

func (s *subject) MaxStatement() int {
	if s.limit > 0 {
		return s.limit
	}
	return s.Dialect.MaxStatement()
}

func (s *subject) Exec(ctx context.Context, tx *db.Tx, statement string) (int64, error) {
	for i := range s.writer.items {
		if it := &s.writer.items[i]; it.duplicateOf != nil {
			s.duplicates[it.Unit] = true
		}
	}
	matched, err := s.Dialect.Exec(ctx, tx, statement)
	s.paths["statement"]++
	s.longest = max(s.longest, len(statement))
	rows := strings.Count(statement, "),(") + 1
	if strings.Contains(statement, " SELECT unnest(") {
		s.paths["arrays"]++
		rows = db.MinArray
	}
	switch {
	case err == nil && rows >= minLoad && s.db.Settings.KeepTransaction:
		s.paths["INSERT in place of a load"]++
	case err != nil && rows > 1 && s.lastFailed:
		s.paths["split"]++
	}
	verb, _, _ := strings.Cut(statement, " ")
	if err == nil && matched > 1 {
		s.paths["bulk "+verb]++
	}
	s.lastFailed = err != nil && rows > 1
	return matched, err
}

func (s *subject) Load(ctx context.Context, tx *db.Tx, table *db.Table, columns []int, rows [][]row.Value) error {
	err := s.Dialect.Load(ctx, tx, table, columns, rows)
	switch {
	case err == nil:
		s.paths["load"]++
	case errors.Is(err, db.ErrNoLoad):
	case len(rows) < minLoad && s.RowError(err) != nil && s.RowError(err).Row > 0:
		s.paths["window that names its row"]++
	case strings.HasSuffix(err.Error(), " warnings"):
		s.paths["load that warns"]++
	default:
		s.paths["load that errors"]++
	}
	return err
}

// try writes one batch as the processor does.
func (s *subject) try(ctx context.Context, units []sink.Unit) error {
	clear(s.duplicates)
	unjudged := slices.Clone(units)
	for range 2*len(units) + 10 {
		err := s.db.InPipelinedTx(ctx, func(tx *db.Tx) error {
			return s.writer.Write(ctx, sink.Txs{Store: tx, Rows: tx}, units)
		})
		if err == nil {
			s.writer.Committed()
		}
		if errors.Is(err, schema.ErrChanged) {
			copy(units, unjudged)
			continue
		}
		if errors.Is(err, ErrRestart) {
			s.paths["restart"]++
			continue
		}
		for i := range units {
			switch r := units[i].Rejection; {
			case r == nil && !units[i].Skipped && s.duplicates[&units[i]]:
				s.paths["duplicate whose first is rejected"]++
			case r != nil && r.NativeCode == "" && (r.Code == row.DuplicateKey || r.Code == row.ForeignKey):
				s.paths["probe: "+string(r.Code)]++
			}
		}
		return err
	}
	return errors.New("the batch restarts without end")
}

// write gives messages to every sink, as one batch.
func (s *subject) write(t failer, messages ...string) []sink.Unit {
	t.Helper()
	units := unitsOf(t, messages...)
	sinktest.ToEverySink(units, len(s.sink.options.Sinks))
	must(t, s.try(t.Context(), units))
	return units
}

// numbered returns a message for each number from first to last.
func numbered(format string, first, last int) []string {
	var messages []string
	for i := first; i <= last; i++ {
		messages = append(messages, strings.ReplaceAll(format, "#", fmt.Sprint(i)))
	}
	return messages
}

// These are set by jobfile_test.go. Package store imports this one, so only an external test can import it.
var (
	CreateStore func(context.Context, *db.Pool) error
	// StoreTables are the bookkeeping tables that a write needs.
	StoreTables []db.TableDef
)

func unitsOf(t failer, messages ...string) []sink.Unit {
	t.Helper()
	units, err := sinktest.Units(messages...)
	must(t, err)
	return units
}
