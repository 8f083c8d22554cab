package sqlsink

import (
	"errors"
	"testing"

	"github.com/spillway/spillway/internal/sink/sinktest"
)

// refuseAt is refuseWhen for another time and event, such as AFTER UPDATE.
func (d database) refuseAt(t *testing.T, event, condition string) {
	t.Helper()
	switch d.engine {
	case onSQLite:
		d.exec(t, "CREATE TRIGGER refuse "+event+" ON t WHEN "+condition+" BEGIN SELECT json('{' || random()); END")
	case onPostgres:
		d.exec(t, d.refuseWhen(condition, "XX000")[0],
			"CREATE TRIGGER refuse "+event+" ON t FOR EACH ROW EXECUTE FUNCTION refuse()")
	default:
		d.exec(t, "CREATE TRIGGER refuse "+event+" ON t FOR EACH ROW IF "+condition+
			" THEN SIGNAL SQLSTATE 'U0001' SET MYSQL_ERRNO = 30001; END IF")
	}
}

func TestABrokenTriggerIsAnOutageThoughOtherWritesWork(t *testing.T) {
	t.Parallel()
	onAll(t, func(t *testing.T, d database) {
		for event, messages := range map[string][]string{
			"AFTER UPDATE":  {`{"id":8,"v":7}`, `{"id":1,"v":7}`, `{"id":2,"v":7}`, `{"id":9,"v":7}`},
			"AFTER DELETE":  {`{"id":8,"v":7}`, `{"_":"-D","id":1}`, `{"_":"-D","id":50}`, `{"id":2,"v":7}`},
			"AFTER INSERT":  {`{"id":1,"v":7}`, `{"id":8,"v":7}`},
			"BEFORE INSERT": {`{"id":8,"v":7}`, `{"id":1,"v":7}`},
		} {
			d.createTable(t, "id int PRIMARY KEY, v int NOT NULL CHECK (v IN (5, 7))")
			if event != "AFTER INSERT" { // there, only made-up rows are left, and they fail the check
				d.exec(t, "INSERT INTO t VALUES (1, 5), (2, 5)")
			}
			d.refuseAt(t, event, "1 = 1")
			units := unitsOf(t, messages...)
			err := d.open(t, "table = t, primary_keys = [id]").try(t.Context(), units)
			if !errors.Is(err, ErrNoWitness) || sinktest.Verdicts(units) != "" {
				t.Errorf("%s: got error %v and verdicts %q, want an outage", event, err, sinktest.Verdicts(units))
			}
		}
	})
}

func TestAStoredRowShowsThatALoneChangeIsBad(t *testing.T) {
	t.Parallel()
	onAll(t, func(t *testing.T, d database) {
		for _, c := range []struct{ key, event, condition, message string }{
			{"PRIMARY KEY (id), UNIQUE (v)", "BEFORE INSERT", "NEW.v NOT LIKE '%@%'", `{"id":9,"v":"z"}`},
			{"PRIMARY KEY (id, v)", "BEFORE INSERT", "NEW.v NOT LIKE '%@%'", `{"id":9,"v":"z"}`},
			{"PRIMARY KEY (id)", "AFTER UPDATE", "NEW.v NOT LIKE '%@%'", `{"id":1,"v":"z"}`},
			{"PRIMARY KEY (id)", "AFTER UPDATE", "OLD.id = 1", `{"id":1,"v":"c@"}`},
			{"PRIMARY KEY (id)", "AFTER DELETE", "OLD.id = 1", `{"_":"-D","id":1}`},
		} {
			d.createTable(t, "id int, v varchar(9) NOT NULL, "+c.key)
			d.exec(t, "INSERT INTO t VALUES (1, 'a@'), (2, 'b@')")
			d.refuseAt(t, c.event, c.condition)
			units := d.open(t, "table = t, primary_keys = [id]").write(t, c.message)
			equal(t, c.key+" "+c.event, outcomeOf(units[0]), "rejected")
			d.holds(t, "SELECT * FROM t ORDER BY id", "1,a@ 2,b@")
		}
	})
}

func TestEmptyTextShowsThatALoneValueIsBad(t *testing.T) {
	t.Parallel()
	onPostgresAlone(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE EXTENSION hstore",
			"CREATE TABLE t (raw text NOT NULL, h hstore GENERATED ALWAYS AS (raw::hstore) STORED)")
		equal(t, "codes", codesOf(d.open(t, "table = t").write(t, `{"raw":"a=>"}`)), "[0:XX000]")
	})
}

func TestALoneValueThatAQuerysFunctionRefusesIsBad(t *testing.T) {
	t.Parallel()
	onMySQLFamily(t, func(t *testing.T, d database) {
		d.createTable(t, "id int PRIMARY KEY, g geometry NOT NULL")
		s := d.open(t, byQuery("INSERT INTO t (id, g) VALUES (:id, ST_GeomFromGeoJSON(:g))"))
		equal(t, "outcome", outcomeOf(s.write(t, `{"id":1,"g":"{\"type\":\"Pointy\"}"}`)[0]), "rejected")
	})
}
