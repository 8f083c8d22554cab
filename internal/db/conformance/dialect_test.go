package conformance

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

func testDialect(t *testing.T, settings db.Settings) {
	// Each test has a table of this name to itself.
	tests := []struct {
		table string
		run   func(*suite)
	}{
		{"queries", (*suite).queries},
		{"insertions", (*suite).insertions},
		{"upserts", (*suite).upserts},
		{"changes", (*suite).changes},
		{"collations", (*suite).collations},
		{"one_row", (*suite).oneRow},
		{"key_lists", (*suite).keyLists},
		{"savepoints", (*suite).savepoints},
		{"pipelines", (*suite).pipelines},
		{"failed_pipelines", (*suite).failedPipelines},
		{"rebuilt_index", (*suite).rebuiltIndex},
		{"alterations", (*suite).alterations},
		{"trials", (*suite).trials},
		{"field_types", (*suite).fieldTypes},
		{"read_back", (*suite).readBack},
		{"own_types", (*suite).ownTypes},
		{"row_errors", (*suite).rowErrors},
		{"other_errors", (*suite).otherErrors},
		{"failed_load", (*suite).failedLoad},
		{"kept_transaction", (*suite).keptTransaction},
	}
	for _, test := range tests {
		t.Run(test.table, func(t *testing.T) {
			s := &suite{T: t, name: row.TableName{Name: test.table}}
			s.open(settings)
			test.run(s)
		})
	}
}

// suite is one test, with its pool and its table.
type suite struct {
	*testing.T
	pool    *db.Pool
	dialect db.Dialect
	name    row.TableName
}

func (s *suite) open(settings db.Settings) {
	pool, err := db.Open(settings, 1, true)
	s.must(err)
	s.Cleanup(pool.Close)
	s.pool = pool
	s.dialect = pool.Dialect()
}

func (s *suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// from returns the table's name as SQL.
func (s *suite) from() string { return db.QuoteTable(s.dialect, s.name) }

func (s *suite) exec(q db.Querier, statements ...string) {
	s.Helper()
	for _, statement := range statements {
		if _, err := q.ExecContext(s.Context(), statement); err != nil {
			s.Fatalf("%s: %v", statement, err)
		}
	}
}

// create makes a table, and returns what the catalog says of it.
func (s *suite) create(def db.TableDef) *db.Table {
	s.Helper()
	s.exec(s.pool, s.dialect.CreateTable(def)...)
	table, err := s.dialect.Describe(s.Context(), s.pool, def.Name)
	s.must(err)
	return table
}

// usual returns the table that most tests have: a key, a text and a number.
func (s *suite) usual() db.TableDef {
	return db.TableDef{
		Name:       s.name,
		Columns:    []db.Column{db.Int32().Named("id"), db.ExactVarchar(9).Named("label"), db.Int64().Named("n")},
		PrimaryKey: []string{"id"},
	}
}

var usualColumns = []int{0, 1, 2}

func usualRow(id int64, label string, n int64) []row.Value {
	return []row.Value{row.IntValue(id), row.StringValue(label), row.IntValue(n)}
}

// fill makes the usual table with some rows, which are SQL.
func (s *suite) fill(rows string) *db.Table {
	s.Helper()
	table := s.create(s.usual())
	s.exec(s.pool, s.dialect.Insert(s.usual().Insert(), rows))
	return table
}

// write runs a statement as the sink does, in a transaction of its own.
func (s *suite) write(statement string) (matched int64, err error) {
	err = s.pool.InTx(s.Context(), func(tx *db.Tx) error {
		matched, err = s.dialect.Exec(s.Context(), tx, statement)
		return err
	})
	return matched, err
}

// expect compares a query's result with want, which has commas between columns and spaces between rows.
func (s *suite) expect(q db.Querier, query, want string, args ...any) {
	s.Helper()
	var lines []string
	s.must(db.Select(s.Context(), q, func(rows *sql.Rows) error {
		line, err := scanLine(rows)
		lines = append(lines, line)
		return err
	}, query, args...))
	if got := strings.Join(lines, " "); got != want {
		s.Errorf("%s\n got %q\nwant %q", query, got, want)
	}
}

func scanLine(rows *sql.Rows) (string, error) {
	names, err := rows.Columns()
	if err != nil {
		return "", err
	}
	values := make([]sql.NullString, len(names))
	targets := make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	err = rows.Scan(targets...)
	texts := make([]string, len(names))
	for i, value := range values {
		texts[i] = "<null>"
		if value.Valid {
			texts[i] = value.String
		}
	}
	return strings.Join(texts, ","), err
}

// holds is expect for the whole table.
func (s *suite) holds(want string) {
	s.Helper()
	s.expect(s.pool, s.dialect.Select(db.Query{Columns: "*", From: s.from(), OrderBy: "1, 2"}), want)
}

// finds reports whether a query that Exists or FindOne has rendered gives its row.
func (s *suite) finds(query string) (found bool) {
	s.Helper()
	s.must(db.Select(s.Context(), s.pool, db.Into(&found), query))
	return found
}
