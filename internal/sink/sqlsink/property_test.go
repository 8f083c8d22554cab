package sqlsink

import (
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	gomysql "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	"pgregory.net/rapid"

	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// TestBatchesEqualOneRowInserts holds the sink to its promise: whatever the table, rows and batch size,
// it stores and rejects what strict one-row INSERTs do. -rapid.checks=N runs it for longer.
func TestBatchesEqualOneRowInserts(t *testing.T) {
	onAll(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE parent (id INT PRIMARY KEY)", "INSERT INTO parent VALUES (1), (2), (3)")
		if d.engine == onPostgres {
			d.exec(t, postgresSetUp...)
		}
		o := newOracle(t, d)
		paths := map[string]int{}
		cases := map[uint64]bool{}
		checks := 100
		if d.engine == onSQLite { // under the race detector it is the slowest, and it has the fewest paths
			checks = 40
		}
		checkFewer(t, checks, func(t *rapid.T) {
			seed := rapid.Uint64().Draw(t, "seed") ^ rapid.Uint64().Draw(t, "salt")<<20
			cases[seed] = true
			for path, count := range compareWithOracle(t, d, o, rand.New(rand.NewPCG(seed, 0))) {
				paths[path] += count
			}
		})
		t.Log(len(cases), "tables:", paths)
		want := []string{"written", "rejected", "skipped", "split", "restart"}
		if d.engine != onSQLite {
			want = append(want, "load", "probe: DUPLICATE_KEY", "probe: FOREIGN_KEY", "duplicate whose first is rejected")
		}
		if d.engine != onPostgres && d.engine != onSQLite {
			want = append(want, "load that warns", "INSERT in place of a load")
		} else if d.engine == onPostgres {
			want = append(want, "window that names its row")
		}
		for _, path := range want {
			if paths[path] == 0 {
				t.Errorf("no case reached: %s", path)
			}
		}
	})
}

// checkFewer runs a property so many times, unless -rapid.checks asks for another number.
func checkFewer(t *testing.T, count int, property func(*rapid.T)) {
	if testing.Short() {
		count *= 5 // rapid runs a fifth of them, too few to reach every path
	}
	if checks := flag.Lookup("rapid.checks").Value; checks.String() == "100" {
		must(t, checks.Set(fmt.Sprint(count)))
		defer func() { must(t, checks.Set("100")) }()
	}
	rapid.Check(t, property)
}

func outcomeOf(unit sink.Unit) string {
	switch {
	case unit.Rejection != nil:
		return "rejected"
	case unit.Skipped:
		return "skipped"
	default:
		return "written"
	}
}

func compareWithOracle(t *rapid.T, d database, o oracle, r *rand.Rand) map[string]int {
	s := drawScenario(t, d.engine, r)
	batch := pick(r, 1, 3, 20, 70, 70, 100, 100, 1000)
	skip := s.chance(0.3)
	d.settings.KeepTransaction = s.chance(0.2)
	samples := s.units(min(20*batch, 240) - rapid.IntRange(0, 19).Draw(t, "fewer"))
	t.Logf("batches of %d, skip %v, no load %v: %s", batch, skip, d.settings.KeepTransaction, s.create("actual")[1:])
	d.exec(t, append(s.create("actual"), s.create("expected")...)...)

	fields := make([]row.Field, len(s.columns))
	for i, column := range s.columns {
		fields[i].Name = column.name
	}
	shape := row.NewOpenSchema(fields...)
	units := make([]sink.Unit, len(samples))
	for i, rows := range samples {
		for _, fields := range rows {
			values := make([]row.Value, len(fields))
			for k, field := range fields {
				if field.json != "" {
					var err error
					values[k], err = row.ParseJSON(field.json)
					must(t, err)
				}
			}
			units[i].Rows = append(units[i].Rows, chain.Output{Row: row.Row{Schema: shape, Values: values}})
		}
	}
	subject := d.open(t, "table = actual, on_duplicate = "+map[bool]string{true: "skip", false: "reject"}[skip])
	for part := range slices.Chunk(units, batch) {
		must(t, subject.try(t.Context(), part))
	}

	for i, want := range o.write(t, s, samples, skip) {
		got := outcomeOf(units[i])
		subject.paths[got]++
		if !strings.HasPrefix(want, got) {
			t.Fatalf("unit %d %.600s was %s (%v), and alone is %s", i, fmt.Sprint(samples[i]), got, units[i].Rejection, want)
		}
	}
	got := d.lines(t, s.dump("actual"))
	want := d.lines(t, s.dump("expected"))
	if !s.identity { // else the order shows that ids were given in turn
		slices.Sort(got)
		slices.Sort(want)
	}
	equal(t, "rows stored", fmt.Sprint(len(got)), fmt.Sprint(len(want)))
	for i := range got {
		equal(t, "stored row", fmt.Sprintf("%q", got[i]), fmt.Sprintf("%q", want[i]))
	}
	return subject.paths
}

// oracle sends one INSERT for each row, through the bare driver.
type oracle struct{ *sql.Conn }

func newOracle(t *testing.T, d database) oracle {
	pool := d.plain
	if d.engine != onPostgres && d.engine != onSQLite {
		settings := gomysql.NewConfig()
		settings.Net = "tcp"
		settings.Addr = d.settings.Address
		settings.DBName = d.settings.Name
		settings.User = d.settings.User
		settings.Passwd = d.settings.Password.Reveal()
		settings.InterpolateParams = true
		// A supplied identity value is kept, even zero.
		settings.Params = map[string]string{"time_zone": "'+00:00'", "sql_mode": "'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'"}
		connector, err := gomysql.NewConnector(settings)
		must(t, err)
		pool = sql.OpenDB(connector)
		t.Cleanup(func() { pool.Close() })
	}
	conn, err := pool.Conn(t.Context())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return oracle{conn}
}

func (o oracle) run(t *rapid.T, statement string) {
	_, err := o.ExecContext(t.Context(), statement)
	must(t, err)
}

// write returns each unit's outcome: written, skipped, or rejected and why.
func (o oracle) write(t *rapid.T, s *scenario, units [][][]sample, skip bool) []string {
	if s.engine != onSQLite { // a commit for each row would wait for the disk
		o.run(t, "BEGIN")
		defer o.run(t, "COMMIT")
	}
	outcomes := make([]string, len(units))
	for i, rows := range units {
		guarded := len(rows) > 1
		if guarded {
			o.run(t, "SAVEPOINT unit")
		}
		outcomes[i] = "skipped"
		for _, fields := range rows {
			duplicate, err := o.insert(t, s, fields)
			if err == nil {
				outcomes[i] = "written"
			} else if !duplicate || !skip {
				outcomes[i] = "rejected: " + err.Error()
				// RAISE(ROLLBACK) has undone the unit already.
				guarded = guarded && (!strings.Contains(err.Error(), "(1811)") || !strings.Contains(s.triggers[0], "ROLLBACK"))
				if guarded {
					o.run(t, "ROLLBACK TO unit")
				}
				break
			}
		}
		if guarded {
			o.run(t, "RELEASE SAVEPOINT unit")
		}
	}
	return outcomes
}

func (o oracle) insert(t *rapid.T, s *scenario, fields []sample) (duplicate bool, err error) {
	var names []string
	var args []any
	for i, field := range fields {
		if field.ruledOut {
			return false, errors.New("by the value rules")
		}
		if field.json != "" && !s.columns[i].generated { // generated columns are skipped
			names = append(names, s.columns[i].name)
			args = append(args, field.arg)
		}
	}
	marks := slices.Repeat([]string{"?"}, len(args))
	keepID := ""
	if s.engine == onPostgres { // each value goes as text, for the server to read as its column's type
		for i, arg := range args {
			marks[i] = fmt.Sprint("$", i+1)
			keepID = " OVERRIDING SYSTEM VALUE"
			if arg != nil {
				args[i] = fmt.Sprint(arg)
			}
			if blob, ok := arg.([]byte); ok {
				args[i] = fmt.Sprintf(`\x%x`, blob)
			}
		}
	}
	statement := "INSERT INTO expected (" + strings.Join(names, ", ") + ")" + keepID + " VALUES (" +
		strings.Join(marks, ", ") + ")"
	if len(names) == 0 && (s.engine == onSQLite || s.engine == onPostgres) {
		statement = "INSERT INTO expected DEFAULT VALUES"
	}
	if s.engine == onPostgres {
		o.run(t, "SAVEPOINT one")
		defer o.run(t, "RELEASE one")
	}
	_, err = o.ExecContext(t.Context(), statement, args...)
	if err != nil && s.engine == onPostgres {
		o.run(t, "ROLLBACK TO one")
	}
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if ok && (failure.Code[:2] != "42" || strings.Contains(failure.Message, "tsvector")) {
		return failure.Code == "23505", err
	}
	var server *gomysql.MySQLError
	var embedded *sqlite.Error
	switch {
	case errors.As(err, &server) && string(server.SQLState[:2]) != "42":
		return server.Number == 1062, err
	case errors.As(err, &embedded) && strings.Contains(err.Error(), "constraint failed"):
		return strings.Contains(err.Error(), "UNIQUE"), err
	}
	must(t, err)
	return false, nil
}
