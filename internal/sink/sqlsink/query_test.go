package sqlsink

import (
	"strings"
	"testing"

	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/sink/sinktest"
)

func byQuery(query string) string { return `query = """` + query + `"""` }

func TestQueriesIsolateBadRows(t *testing.T) {
	for name, c := range map[string]struct{ query, rows string }{
		"by position":        {"INSERT INTO t (id, s) VALUES (?, ?);", "1,a 3,it's ?"},
		"by name":            {"insert into t (s, id) values (:s, :id)", "1,a 3,it's ?"},
		"with an expression": {"INSERT INTO t (id, s) VALUES (:id + 10, upper(:s))", "11,A 13,IT'S ?"},
		"with marks in its text": {"INSERT INTO t /* :a? */ (id, s) VALUES (:id, replace(:s, '?', " +
			"':b')) -- ?", "1,a 3,it's :b"},
		"from a SELECT": {"INSERT INTO t (id, s) SELECT :id, :s", "1,a 3,it's ?"},
	} {
		t.Run(name, func(t *testing.T) {
			onAll(t, func(t *testing.T, d database) {
				d.exec(t, "CREATE TABLE t (id int PRIMARY KEY, s varchar(9) NOT NULL)")
				units := d.open(t, byQuery(c.query)).
					write(t, `{"id":1,"s":"a"}`, `{"id":2,"s":null}`, `{"id":1,"s":"b"}`, `{"id":3,"s":"it's ?"}`)
				equal(t, "verdicts", sinktest.Verdicts(units), "1:NULL_NOT_ALLOWED(s) 2:DUPLICATE_KEY(id)")
				d.holds(t, "SELECT * FROM t ORDER BY id", c.rows)
			})
		})
	}
}

func TestAQueryKeepsTheValueRules(t *testing.T) {
	for name, query := range map[string]string{
		"an update":   "UPDATE t SET n = :n, seen = COALESCE(:seen, seen) WHERE id = :id",
		"by position": "UPDATE t SET n = ?, seen = ? WHERE id = ?",
		"its own upsert": "INSERT INTO t (id, n, seen) VALUES (:id, :n, :seen) ON CONFLICT (id) DO UPDATE SET n = :n, " +
			"seen = :seen",
	} {
		t.Run(name, func(t *testing.T) {
			onAll(t, func(t *testing.T, d database) {
				query := query
				if d.engine != onPostgres && d.engine != onSQLite {
					query = strings.Replace(query, "ON CONFLICT (id) DO UPDATE SET", "ON DUPLICATE KEY UPDATE", 1)
				}
				d.exec(t, "CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL DEFAULT 5, seen timestamp NULL)",
					"INSERT INTO t (id, n) VALUES (1, 7)")
				units := d.open(t, byQuery(query)).write(t, `{"id":1,"n":1.5}`, `{"id":1,"seen":"2024-01-02T04:00:00+08:00"}`)
				equal(t, "verdicts", sinktest.Verdicts(units), "0:BAD_VALUE(n)")
				d.holds(t, "SELECT id, n FROM t WHERE seen = '2024-01-01 20:00:00'", "1,7")
			})
		})
	}
}

func TestIgnoreInAQueryHidesOnlyDuplicates(t *testing.T) {
	onMySQLFamily(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL, CHECK (n > 0))")
		units := d.open(t, byQuery("INSERT IGNORE INTO t SET id = :id, n = :n")).
			write(t, `{"id":1,"n":1}`, `{"id":1,"n":2}`, `{"id":2,"n":0}`, `{"id":3,"n":null}`)
		equal(t, "verdicts", sinktest.Verdicts(units), "1:skipped 2:CHECK_FAILED() 3:NULL_NOT_ALLOWED(n)")
	})
}

func TestAProcedureThatCommitsIsRefused(t *testing.T) {
	onMySQLFamily(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE t (id int)",
			"CREATE PROCEDURE put(n int) BEGIN START TRANSACTION; INSERT INTO t VALUES (n); COMMIT; END")
		s := d.open(t, byQuery("CALL put(:id)"))
		_, err := s.sink.Verify(t.Context(), s.db)
		failsWith(t, err, "commits by itself")
		if err := s.try(t.Context(), unitsOf(t, `{"id":1}`)); !retry.IsPermanent(err) {
			t.Errorf("got %v, which would be tried again and repeat the row", err)
		}
	})
}

func TestAProcedureThatFailsLeavesNoTrace(t *testing.T) {
	onMySQLFamily(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE log (id int)", "CREATE TABLE t (id int PRIMARY KEY)",
			"CREATE PROCEDURE put(n int) BEGIN INSERT INTO log VALUES (n); INSERT INTO t VALUES (n); END")
		units := d.open(t, byQuery("CALL put(:id)")).write(t, `{"id":1}`, `{"id":1}`, `{"id":2}`)
		equal(t, "verdicts", sinktest.Verdicts(units), "1:DUPLICATE_KEY()")
		d.holds(t, "SELECT * FROM log ORDER BY id", "1 2")
	})
}

func TestStatementsStayUnderTheServersLimit(t *testing.T) {
	onAll(t, func(t *testing.T, d database) {
		d.settings.KeepTransaction = true
		d.exec(t, "CREATE TABLE t (id int PRIMARY KEY, s text)")
		s := d.open(t, "table = t")
		s.limit = 4000
		messages := append(numbered(`{"id":#,"s":"`+strings.Repeat("'", 300)+`"}`, 1, 50),
			`{"id":0,"s":"`+strings.Repeat("x", 4000)+`"}`)
		equal(t, "verdicts", sinktest.Verdicts(s.write(t, messages...)), "50:TOO_LARGE()")
		d.holds(t, "SELECT COUNT(*) FROM t", "50")
		if s.longest > s.limit {
			t.Errorf("a statement had %d bytes", s.longest)
		}
	})
}

func TestASickTableBlamesNoRow(t *testing.T) {
	onMySQLFamily(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE counted (id tinyint AUTO_INCREMENT PRIMARY KEY, n int)",
			"INSERT INTO counted VALUES (127, 0)", "CREATE TABLE audit (id int PRIMARY KEY)", "INSERT INTO audit VALUES (1)",
			"CREATE TABLE audited (n int PRIMARY KEY)",
			"CREATE TRIGGER note AFTER INSERT ON audited FOR EACH ROW INSERT INTO audit VALUES (1)",
			"CREATE TABLE fragile (n int) ENGINE = MyISAM")
		for table, cause := range map[string]string{"counted": "auto-increment", "audited": "another table",
			"fragile": "cannot roll back", "gone": "does not exist"} {
			err := d.open(t, "table = "+table).try(t.Context(), unitsOf(t, `{"n":5}`, `{"n":6}`))
			if d.engine == onMariaDB && table == "counted" {
				cause = "167"
			}
			failsWith(t, err, cause)
		}
	})
}

func TestSkippingFiltersDuplicatesAndNothingElse(t *testing.T) {
	onAll(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL, CHECK (n > 0))", "INSERT INTO t VALUES (1, 1)")
		units := d.open(t, "table = t, on_duplicate = skip").
			write(t, `{"id":1,"n":2}`, `{"id":1,"n":0}`, `{"id":2,"n":null}`, `[{"id":1,"n":3},{"id":3,"n":3}]`)
		equal(t, "verdicts", sinktest.Verdicts(units), "0:skipped 1:CHECK_FAILED() 2:NULL_NOT_ALLOWED(n)")
		d.holds(t, "SELECT * FROM t ORDER BY id", "1,1 3,3")
	})
}
