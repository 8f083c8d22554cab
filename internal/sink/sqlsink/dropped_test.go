package sqlsink

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spillway/spillway/internal/sink/sinktest"
)

// skippedOf returns the verdicts of so many units, whose ids count from 1, if those that match are skipped.
func skippedOf(count int, matches func(id int) bool) string {
	var list []string
	for id := 1; id <= count; id++ {
		if matches(id) {
			list = append(list, fmt.Sprint(id-1, ":skipped"))
		}
	}
	return strings.Join(list, " ")
}

func beforeTrigger(events, body string) []string {
	return []string{
		"CREATE OR REPLACE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN " + body + " END $$",
		"CREATE TRIGGER f BEFORE " + events + " ON t FOR EACH ROW EXECUTE FUNCTION f()",
	}
}

func TestARowThatATriggerDropsIsFiltered(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, d database) {
		for _, columns := range []string{"id int PRIMARY KEY, v int", "id int, v int"} {
			d.createTable(t, columns)
			if d.engine == onPostgres {
				d.exec(t, beforeTrigger("INSERT OR UPDATE OR DELETE", `IF NEW.v % 10 = 0 OR TG_OP = 'DELETE' AND OLD.id = 3 THEN
					RETURN NULL; END IF; RETURN COALESCE(NEW, OLD);`)...)
			} else {
				d.exec(t, "CREATE TRIGGER i BEFORE INSERT ON t WHEN NEW.v % 10 = 0 BEGIN SELECT RAISE(IGNORE); END",
					"CREATE TRIGGER u BEFORE UPDATE ON t WHEN NEW.v % 10 = 0 BEGIN SELECT RAISE(IGNORE); END",
					"CREATE TRIGGER d BEFORE DELETE ON t WHEN OLD.id = 3 BEGIN SELECT RAISE(IGNORE); END")
			}
			units := d.open(t, "table = t").write(t, numbered(`{"id":#,"v":#}`, 1, 100)...)
			equal(t, "inserts", sinktest.Verdicts(units), skippedOf(100, func(id int) bool { return id%10 == 0 }))

			units = d.open(t, "table = t, primary_keys = [id]").write(t,
				`{"id":1,"v":10}`, `{"id":2,"v":7}`, `{"id":200,"v":10}`, `{"id":5}`,
				`{"_":"-D","id":3}`, `{"_":"-D","id":4}`, `{"_":"-D","id":300}`)
			equal(t, "changes", sinktest.Verdicts(units), "0:skipped 2:skipped 4:skipped")
			d.holds(t, "SELECT * FROM t WHERE id < 6 OR id > 99 ORDER BY id", "1,1 2,7 3,3 5,5")

			units = d.open(t, byQuery("INSERT INTO t VALUES (:id, :v + 1)")).write(t, `{"id":401,"v":1}`, `{"id":402,"v":9}`)
			equal(t, "a query", sinktest.Verdicts(units), "1:skipped")
		}
	}
	t.Run(onSQLite, func(t *testing.T) { test(t, newSQLite(t)) })
	onPostgresAlone(t, test)
}

func TestARowThatATriggerMovesToAChildIsWritten(t *testing.T) {
	t.Parallel()
	onPostgresAlone(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE t (id int)", "CREATE TABLE child () INHERITS (t)", "CREATE TABLE dropped (id int)")
		d.exec(t, beforeTrigger("INSERT", `IF NEW.id = 7 THEN INSERT INTO dropped VALUES (NEW.id);
			ELSIF NEW.id = 9 THEN RETURN NEW; ELSE INSERT INTO child VALUES (NEW.id); END IF; RETURN NULL;`)...)
		s := d.open(t, "table = t")
		equal(t, "verdicts", sinktest.Verdicts(s.write(t, numbered(`{"id":#}`, 101, 200)...)), "")
		equal(t, "statements", fmt.Sprint(s.paths["statement"]), "1")
		equal(t, "verdicts", sinktest.Verdicts(s.write(t, numbered(`{"id":#}`, 1, 100)...)), "6:skipped")
		d.holds(t, "SELECT (SELECT COUNT(*) FROM t), (SELECT COUNT(*) FROM child), (SELECT COUNT(*) FROM dropped)",
			"199,198,1")
	})
}

func TestARowThatAViewPassesOnIsWritten(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE base (id int)", "CREATE VIEW t AS SELECT * FROM base")
		const pass = "INSERT INTO base SELECT NEW.id WHERE NEW.id <> 2;"
		if d.engine == onPostgres {
			d.exec(t, beforeTrigger("", pass+" RETURN NULL;")[0],
				"CREATE TRIGGER f INSTEAD OF INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()")
		} else {
			d.exec(t, "CREATE TRIGGER f INSTEAD OF INSERT ON t BEGIN "+pass+" END")
		}
		equal(t, "verdicts", sinktest.Verdicts(d.open(t, "table = t").write(t, numbered(`{"id":#}`, 1, 3)...)), "1:skipped")
		d.holds(t, "SELECT * FROM base ORDER BY id", "1 3")
	}
	t.Run(onSQLite, func(t *testing.T) { test(t, newSQLite(t)) })
	onPostgresAlone(t, test)
}

func TestUnchangedRowsAreFoundWithoutAStatementForEach(t *testing.T) {
	t.Parallel()
	onPostgresAlone(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE t (id int, at timestamptz, v int CHECK (v <> 7), PRIMARY KEY (id, at))",
			"INSERT INTO t SELECT i, '2024-01-01Z', i * (i % 2 * 2 - 1) FROM generate_series(11, 500) i",
			"CREATE TRIGGER z BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()")
		s := d.open(t, "table = t, primary_keys = [id, at]")
		units := s.write(t, numbered(`{"id":#,"at":"2024-01-01T00:00:00Z","v":#}`, 1, 500)...)
		equal(t, "verdicts", sinktest.Verdicts(units),
			"6:CHECK_FAILED() "+skippedOf(500, func(id int) bool { return id > 10 && id%2 == 1 }))
		for i, unit := range units {
			equal(t, fmt.Sprint("whether unit ", i, " is dropped"), fmt.Sprint(unit.Dropped), fmt.Sprint(unit.Skipped))
		}
		d.holds(t, "SELECT COUNT(*) FROM t WHERE v = id", "499")
		if s.paths["statement"] > 30 {
			t.Errorf("took %d statements", s.paths["statement"])
		}
	})
}

func TestARowThatIsWrittenTwiceHidesNoDroppedOne(t *testing.T) {
	t.Parallel()
	onPostgresAlone(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE t (id int)", "CREATE TABLE child () INHERITS (t)", "INSERT INTO child VALUES (1)")
		d.exec(
			t,
			beforeTrigger(
				"INSERT", `IF NEW.id = 1 THEN DELETE FROM child; INSERT INTO child VALUES (1); END IF; RETURN NULL;`,
			)...)
		equal(t, "verdicts", sinktest.Verdicts(d.open(t, "table = t").write(t, `{"id":1}`, `{"id":2}`)), "1:skipped")
	})
}
