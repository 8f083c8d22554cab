package sqlsink

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/spillway/spillway/internal/sink/sinktest"
	"github.com/spillway/spillway/row"
)

// createTable makes the table t anew. Among its columns, the type FOLDED is text that ignores case.
func (d database) createTable(t *testing.T, columns string) {
	t.Helper()
	folded := "varchar(9)"
	switch d.engine {
	case onSQLite:
		folded = "TEXT COLLATE NOCASE"
	case onPostgres:
		folded = "varchar(9) COLLATE folded"
		d.exec(t, strings.Replace(foldedCollation, "COLLATION", "COLLATION IF NOT EXISTS", 1))
	}
	d.exec(t, "DROP TABLE IF EXISTS t", "CREATE TABLE t ("+strings.ReplaceAll(columns, "FOLDED", folded)+")")
}

// withoutCheckedColumns leaves out of verdicts what only MariaDB tells.
func withoutCheckedColumns(verdicts string) string {
	return strings.NewReplacer("CHECK_FAILED()", "CHECK_FAILED", "CHECK_FAILED(v)", "CHECK_FAILED").Replace(verdicts)
}

func TestKeysThatTheServerEquatesKeepTheirOrder(t *testing.T) {
	t.Parallel()
	type pair struct{ column, index, a, b string }
	mySQL := []pair{
		{column: "varchar(9) COLLATE utf8mb4_roman_ci UNIQUE", a: "iu", b: "jv"},
		{column: "varchar(9) COLLATE utf8mb4_lithuanian_ci UNIQUE", a: "i", b: "y"},
		{column: "varchar(9)", index: "id(2)", a: "ab1", b: "ab2"},
	}
	pairs := map[string][]pair{
		onSQLite: {{column: "text COLLATE RTRIM UNIQUE", a: "a", b: "a "}},
		onPostgres: {
			{column: "text COLLATE shifted UNIQUE", a: "ab", b: "a-b"},
			{column: "text COLLATE numbers UNIQUE", a: "a1", b: "a01"},
			{column: "text", index: "id COLLATE shifted", a: "ab", b: "a-b"},
		},
	}
	onAll(t, func(t *testing.T, d database) {
		t.Parallel()
		tried := mySQL
		if own := pairs[d.engine]; own != nil {
			tried = own
		}
		if d.engine == onPostgres {
			d.exec(t, "CREATE COLLATION shifted (provider = icu, locale = 'und-u-ka-shifted', deterministic = false)",
				"CREATE COLLATION numbers (provider = icu, locale = 'und-u-kn', deterministic = false)")
		}
		for _, p := range tried {
			t.Run(cmp.Or(p.index, p.column), func(t *testing.T) {
				d.createTable(t, "id "+p.column+", v int")
				if p.index != "" {
					d.exec(t, "CREATE UNIQUE INDEX by_id ON t ("+p.index+")")
				}
				change := func(kind, id string, v int) string { return fmt.Sprintf(`{"_":%q,"id":%q,"v":%d}`, kind, id, v) }

				s := d.open(t, "table = t, primary_keys = [id]")
				s.write(t, change("", p.a, 1))
				equal(
					t,
					"verdicts",
					sinktest.Verdicts(s.write(t, change("", "x", 1), change("-D", p.a, 1), change("", p.b, 2))),
					"",
				)
				d.holds(t, "SELECT * FROM t ORDER BY v DESC", p.b+",2 x,1")

				// The second batch is probed first, since the first had a duplicate.
				s = d.open(t, "table = t, on_duplicate = skip")
				for range 2 {
					d.exec(t, "DELETE FROM t")
					units := s.write(t, change("", p.a, 1), change("", p.b, 2), change("", p.b, 3), change("", p.a, 4))
					equal(t, "inserts", sinktest.Verdicts(units), "1:skipped 2:skipped 3:skipped")
					d.holds(t, "SELECT v FROM t", "1")
				}

				if p.index == "" {
					units := d.open(t, versioned).write(t, change("-D", p.a, 5), change("", p.b, 4))
					equal(t, "a late upsert", sinktest.Verdicts(units), "1:skipped")
				}
			})
		}
	})
}

func TestAMemberOfAnEnumFollowsItsCollation(t *testing.T) {
	t.Parallel()
	onMySQLFamily(t, func(t *testing.T, d database) {
		d.createTable(t, "s enum('iu') COLLATE utf8mb4_roman_ci")
		equal(t, "verdicts", sinktest.Verdicts(d.open(t, "table = t").write(t, `{"s":"jv"}`)), "")
		d.holds(t, "SELECT * FROM t", "iu")
	})
}

// The planner lets ASCII keys pass each other only under the collations that the catalog calls plain.
func TestPlainCollationsOverlookOnlyCaseAndTrailingSpaces(t *testing.T) {
	t.Parallel()
	onMySQLFamily(t, func(t *testing.T, d database) {
		var columns, letters []string
		for _, name := range d.lines(t, `SELECT collation_name FROM information_schema.collations
			WHERE character_set_name IN ('utf8mb4', 'latin1', 'ascii')`) {
			columns = append(columns, name+" varchar(2) COLLATE "+name)
		}
		for code := ' '; code <= '~'; code++ {
			letters = append(letters, fmt.Sprintf("(CHAR(%d))", code))
		}
		d.createTable(t, strings.Join(columns, ", "))
		d.exec(t, "CREATE TABLE letters (c varchar(1) CHARACTER SET ascii)",
			"INSERT INTO letters VALUES "+strings.Join(letters, ", "))
		s := d.open(t, "table = t")
		table, err := s.Describe(t.Context(), s.db, row.TableName{Name: "t"})
		must(t, err)
		tried := 0
		for _, column := range table.Columns {
			if !column.PlainASCII {
				continue
			}
			tried++
			charset, _, _ := strings.Cut(column.Name, "_")
			d.holds(
				t,
				fmt.Sprintf(`SELECT '%[2]s', MIN(s), MAX(s) FROM (SELECT CONCAT(a.c, b.c) s FROM letters a, letters b) pairs
				GROUP BY CONVERT(s USING %[1]s) COLLATE %[2]s HAVING COUNT(DISTINCT HEX(LOWER(s))) > 1`, charset, column.Name),
				"",
			)
		}
		if tried < 8 {
			t.Errorf("only %d collations are plain", tried)
		}
	})
}
