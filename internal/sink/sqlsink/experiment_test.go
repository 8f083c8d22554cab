package sqlsink

import (
	"fmt"
	"testing"

	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sinktest"
)

// refuseWhen returns what makes a trigger on t refuse rows with an error that is on no list.
func (d database) refuseWhen(condition, state string) []string {
	switch d.engine {
	case onSQLite:
		return []string{
			"CREATE TRIGGER refuse BEFORE INSERT ON t WHEN " + condition + " BEGIN SELECT json('{' || NEW.id); END",
		}
	case onPostgres:
		return []string{
			fmt.Sprintf(`CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
				BEGIN IF %s THEN RAISE USING errcode = '%s'; END IF; RETURN NEW; END $$`, condition, state),
			"CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION refuse()",
		}
	default:
		return []string{fmt.Sprintf(`CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW
			IF %s THEN SIGNAL SQLSTATE '%s' SET MYSQL_ERRNO = 30001; END IF`, condition, state)}
	}
}

func codesOf(units []sink.Unit) string {
	var codes []string
	for i, unit := range units {
		if unit.Rejection != nil {
			codes = append(codes, fmt.Sprintf("%d:%s", i, unit.Rejection.NativeCode))
		}
	}
	return fmt.Sprint(codes)
}

func TestAValueWithAnUnlistedErrorIsABadRow(t *testing.T) {
	t.Parallel()
	type table struct {
		columns           string
		more              []string
		good, bad, native string
	}
	onAll(t, func(t *testing.T, d database) {
		t.Parallel()
		trigger := func(state, native string) table {
			return table{"v int NOT NULL", d.refuseWhen("NEW.v < 0", state), "5", "-5", native}
		}
		var tables []table
		switch d.engine {
		case onSQLite:
			tables = []table{trigger("", "1"), {"v text CHECK (json(v) IS NOT NULL OR v IS NULL)", nil, `"[]"`, `"["`, "1"}}
		case onPostgres:
			d.exec(t, "CREATE EXTENSION hstore")
			tables = []table{
				{"v hstore NOT NULL", nil, `"a=>1"`, `"a=>"`, "XX000"},
				{"v text CHECK (v::hstore IS NOT NULL OR v IS NULL)", nil, `"a=>1"`, `"a=>"`, "XX000"},
				{"v regclass", nil, `"pg_class"`, `"nothing"`, "42P01"},
				trigger("55000", "55000"), trigger("42501", "42501"), trigger("XX000", "XX000"),
			}
		case onMariaDB:
			tables = []table{trigger("U0001", "30001"), trigger("HY000", "30001")}
		default:
			const tags = "v json NOT NULL, KEY ((CAST(v AS UNSIGNED ARRAY)))"
			tables = []table{
				{"v varchar(9), KEY ((CAST(v AS DECIMAL(3,1))))", nil, `"1.5"`, `"1.5x"`, "3751"},
				{tags, nil, "[1]", manyNumbers(3000), "3905"},
				{"v json NOT NULL, KEY ((CAST(v AS CHAR(500) ARRAY)))", nil, `["a"]`, longTexts(40), "3906"},
				trigger("U0001", "30001"), trigger("HY000", "30001"),
			}
		}
		for i, c := range tables {
			t.Run(fmt.Sprint(i, "-", c.native), func(t *testing.T) {
				d.createTable(t, "id int PRIMARY KEY, "+c.columns)
				d.exec(t, c.more...)
				good := `{"id":#,"v":` + c.good + "}"
				bad := `{"id":#,"v":` + c.bad + "}"
				for _, options := range []string{"table = t", "table = t, primary_keys = [id]"} {
					d.exec(t, "DELETE FROM t")
					s := d.open(t, options)
					equal(t, "alone in an empty table", codesOf(s.write(t, numbered(bad, 1, 1)...)), "[0:"+c.native+"]")
					messages := append(numbered(bad, 2, 2), numbered(good, 3, 80)...)
					messages = append(messages, numbered(bad, 81, 81)...)
					equal(t, "among others", codesOf(s.write(t, messages...)), fmt.Sprintf("[0:%s 79:%[1]s]", c.native))
					equal(t, "with no good row", codesOf(s.write(t, numbered(bad, 82, 83)...)),
						fmt.Sprintf("[0:%s 1:%[1]s]", c.native))
					d.holds(t, "SELECT COUNT(*), MIN(id), MAX(id) FROM t", "78,3,80")
				}
			})
		}
	})
}

func manyNumbers(count int) string {
	list := []byte("[0")
	for i := range count {
		list = fmt.Append(list, ",", i+1)
	}
	return string(list) + "]"
}

func longTexts(count int) string {
	list := `["a"`
	for i := range count {
		list += fmt.Sprintf(`,"%0400d"`, i)
	}
	return list + "]"
}

func TestAStoredRowShowsThatATableTakesRows(t *testing.T) {
	t.Parallel()
	onAll(t, func(t *testing.T, d database) {
		d.createTable(t, "id int PRIMARY KEY, v int NOT NULL")
		d.exec(t, "INSERT INTO t VALUES (50, 50)")
		d.exec(t, d.refuseWhen("NEW.v < 10 OR NEW.id < 10", "XX000")...)
		for _, message := range []string{`{"id":60,"v":1}`, `{"id":2,"v":60}`} {
			equal(t, message, outcomeOf(d.open(t, "table = t").write(t, message)[0]), "rejected")
		}
		d.holds(t, "SELECT * FROM t", "50,50")
	})
}

func TestAnUnlistedErrorThatFailsEveryRowIsAnOutage(t *testing.T) {
	t.Parallel()
	onAll(t, func(t *testing.T, d database) {
		d.createTable(t, "id int PRIMARY KEY, v int NOT NULL")
		d.exec(t, "INSERT INTO t VALUES (1, 1)")
		d.exec(t, d.refuseWhen("1 = 1", "XX000")...)
		for _, options := range []string{"table = t", "table = t, primary_keys = [id]", byQuery("INSERT INTO t VALUES " +
			"(:id, :v + 1)")} {
			for _, last := range []int{2, 40} {
				units := unitsOf(t, numbered(`{"id":#,"v":#}`, 2, last)...)
				failsWith(t, d.open(t, options).try(t.Context(), units), "no other row")
				equal(t, "verdicts", sinktest.Verdicts(units), "")
			}
		}
	})
}

func TestAKnownOutageMakesNoLetterThoughOtherRowsLand(t *testing.T) {
	t.Parallel()
	onServers(t, func(t *testing.T, d database) {
		states := []string{"08S01", "25006", "40000"}
		if d.engine == onPostgres {
			states = append(states, "53100", "55P03", "57P01", "XX001")
		}
		for _, state := range states {
			d.createTable(t, "id int")
			d.exec(t, d.refuseWhen("NEW.id = 2", state)...)
			failsWith(t, d.open(t, "table = t").try(t.Context(), unitsOf(t, numbered(`{"id":#}`, 1, 3)...)), state)
		}
	})
}
