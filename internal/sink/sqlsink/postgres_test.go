package sqlsink

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sinktest"
	"github.com/spillway/spillway/row"
)

// A bulk load that fails is made good by INSERTs, so only this shows that each type really has one.
func TestEveryTypeIsCopiedAndUpsertedAsItIsInserted(t *testing.T) {
	onPostgresAlone(t, func(t *testing.T, d database) {
		d.exec(t, postgresSetUp...)
		shape := row.NewOpenSchema(row.Field{Name: "id"}, row.Field{Name: "v"})
		unitOf := func(id int, s sample) sink.Unit {
			v, err := row.ParseJSON(s.json)
			must(t, err)
			return sink.Unit{
				Rows: []chain.Output{{Row: row.Row{Schema: shape, Values: []row.Value{row.IntValue(int64(id)), v}}}},
			}
		}
		arrays := 0
		for i, kind := range postgresTypes {
			inserted := fmt.Sprint("inserted", i)
			copied := fmt.Sprint("copied", i)
			upserted := fmt.Sprint("upserted", i)
			d.exec(t, "CREATE TABLE "+inserted+" (id int, v "+kind.sql+"); CREATE TABLE "+copied+" (LIKE "+inserted+"); "+
				"CREATE TABLE "+upserted+" (LIKE "+inserted+", PRIMARY KEY (id))")
			alone := d.open(t, "table = "+inserted)
			inBulk := d.open(t, "table = "+copied)
			inArrays := d.open(t, "primary_keys = [id], table = "+upserted)
			for id, s := range all(kind.good, kind.odd, []sample{null}) {
				one := []sink.Unit{unitOf(id, s)}
				must(t, alone.try(t.Context(), one))
				if one[0].Rejection != nil {
					continue
				}
				clear(inBulk.paths)
				must(t, inBulk.try(t.Context(), slices.Repeat([]sink.Unit{unitOf(id, s)}, minLoad)))
				if inBulk.paths["load"] != 1 {
					t.Errorf("%s as %s was not copied: %v", s.json, kind.sql, inBulk.paths)
				}
				var several []sink.Unit
				for k := range db.MinArray {
					several = append(several, unitOf(1000*k+id, s))
				}
				clear(inArrays.paths)
				must(t, inArrays.try(t.Context(), several))
				if inArrays.paths["statement"] != 1 {
					t.Errorf("%s as %s was not upserted at once: %v", s.json, kind.sql, inArrays.paths)
				}
				arrays += inArrays.paths["arrays"]
			}
			const show = "SELECT DISTINCT id %% 1000, v::text FROM %s ORDER BY 1"
			want := strings.Join(d.lines(t, fmt.Sprintf(show, inserted)), " ")
			d.holds(t, fmt.Sprintf(show, copied), want)
			d.holds(t, fmt.Sprintf(show, upserted), want)
			alone.db.Close()
			inBulk.db.Close()
			inArrays.db.Close()
		}
		if arrays < len(postgresTypes) {
			t.Errorf("only %d values were sent in arrays", arrays)
		}
	})
}

func TestTextInAnArrayStaysText(t *testing.T) {
	onPostgresAlone(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE t (v text PRIMARY KEY)")
		texts := []string{"NULL", "", " a ", `"`, `\`, `\"`, "'", "''", "{", "}", "a,b", `'}'::text[]); --`, "é\n"}
		var messages []string
		for _, text := range texts {
			messages = append(messages, `{"v":`+string(row.StringValue(text).AppendJSON(nil))+`}`)
		}
		upserts := d.open(t, "table = t, primary_keys = [v]")
		inserts := d.open(t, "table = t")
		upserts.write(t, messages...)
		if upserts.paths["arrays"] != 1 {
			t.Errorf("no array was sent: %v", upserts.paths)
		}
		d.holds(t, `SELECT v FROM t ORDER BY v COLLATE "C"`, strings.Join(slices.Sorted(slices.Values(texts)), " "))
		inserts.write(t, messages...)
		if inserts.paths["probe: DUPLICATE_KEY"] != len(texts) {
			t.Errorf("the probe did not find every key: %v", inserts.paths)
		}
	})
}

func TestPostgresTables(t *testing.T) {
	for name, c := range map[string]struct {
		tables                []string
		sink                  string
		messages              []string
		verdicts, query, rows string
	}{
		"partitions": {
			[]string{"CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id)", "CREATE TABLE low PARTITION OF t FOR " +
				"VALUES FROM (0) TO (10)"}, "table = t",
			[]string{`{"id":1}`, `{"id":10}`, `{"id":1}`}, "1:NO_ROUTE() 2:DUPLICATE_KEY(id)", "SELECT * FROM low", "1",
		},
		"columns that differ in case": {
			[]string{`CREATE TABLE t ("Name" text, name text, "postCode" int)`}, "table = t",
			[]string{`{"name":"a","POSTCODE":1}`, `{"Name":"b"}`}, "", "SELECT * FROM t ORDER BY 3",
			"<null>,a,1 b,<null>,<null>",
		},
		"an identity that is always generated": {
			[]string{"CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, k text PRIMARY KEY, twice int GENERATED ALWAYS AS " +
				"(id * 2) STORED)"},
			"table = t, primary_keys = [k]", []string{`{"k":"a"}`, `{"k":"b","id":7,"twice":0}`, `{"k":"b","id":7}`}, "",
			"SELECT * FROM t ORDER BY k", "1,a,2 7,b,14",
		},
		"a deferred unique key": {
			[]string{"CREATE TABLE t (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, n int UNIQUE DEFERRABLE " +
				"INITIALLY DEFERRED)"}, "table = t, primary_keys = [id]",
			[]string{`{"id":1,"n":1}`, `{"id":2,"n":1}`, `{"id":1,"n":2}`}, "1:DUPLICATE_KEY(n)", "SELECT * FROM t", "1,2",
		},
		"a type that only the server reads": {
			[]string{"CREATE TABLE t (id int, address inet)"}, "table = t",
			[]string{`{"id":1,"address":"::1"}`, `{"id":2,"address":true}`}, "1:BAD_VALUE(address)", "SELECT id FROM t", "1",
		},
		"bits": {
			[]string{"CREATE TABLE t (b bit(4), flag bit(1), v varbit(4))"}, "table = t",
			[]string{`{"b":5,"flag":true,"v":10}`, `{"b":"0011"}`, `{"b":16}`}, "2:BAD_VALUE()", "SELECT * FROM t ORDER BY 1",
			"0011,<null>,<null> 0101,1,1010",
		},
		"a trigger with a code of its own": {
			[]string{
				"CREATE TABLE t (id int)",
				"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN IF NEW.id = 2 THEN RAISE USING errcode = " +
					"'U0001'; END IF; RETURN NEW; END $$",
				"CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
			}, "table = t", []string{`{"id":1}`, `{"id":2}`}, "1:CHECK_FAILED()", "SELECT * FROM t", "1",
		},
		"a query with casts and dollar quotes": {
			[]string{"CREATE TABLE t (id int, s text)"}, byQuery("INSERT INTO T (ID, S) VALUES (:id::int + 1, $$:a?$$ || :s)"),
			[]string{`{"id":1,"s":5}`, `{"id":"x","s":""}`}, "1:BAD_VALUE(id)", "SELECT * FROM t", "2,:a?5",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onPostgresAlone(t, func(t *testing.T, d database) {
				d.exec(t, c.tables...)
				equal(t, "verdicts", sinktest.Verdicts(d.open(t, c.sink).write(t, c.messages...)), c.verdicts)
				d.holds(t, c.query, c.rows)
			})
		})
	}
}

func TestASickPostgresTableBlamesNoRow(t *testing.T) {
	onPostgresAlone(t, func(t *testing.T, d database) {
		d.exec(
			t,
			"CREATE TABLE spent (id int GENERATED ALWAYS AS IDENTITY (MAXVALUE 2 START 2), n int)",
			"CREATE SEQUENCE wide START 2147483648",
			"CREATE TABLE narrow (id int DEFAULT nextval('wide'), n int)",
			"CREATE TABLE behind (id serial PRIMARY KEY, n int)",
			"INSERT INTO behind SELECT generate_series(1, 99)",
			"CREATE TABLE audit (id int PRIMARY KEY)",
			"INSERT INTO audit VALUES (1)",
			"CREATE TABLE audited (n int PRIMARY KEY)",
			"CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO audit VALUES (1); "+
				"RETURN NEW; END $$",
			"CREATE TRIGGER note AFTER INSERT ON audited FOR EACH ROW EXECUTE FUNCTION note()",
		)
		for table, cause := range map[string]string{
			"spent": "2200H", "narrow": "has run out", "behind": "counter is behind", "audited": "another table",
			"gone": "does not exist",
		} {
			failsWith(t, d.open(t, "table = "+table).try(t.Context(), unitsOf(t, `{"n":5}`, `{"n":6}`)), cause)
		}
	})
}

func TestANullInAnArrayIsNullWhateverTheDatabaseSays(t *testing.T) {
	onPostgresAlone(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE t (id int PRIMARY KEY, v text)", "ALTER DATABASE "+d.settings.Name+" SET array_nulls = off")
		d.open(t, "table = t, primary_keys = [id]").write(t, numbered(`{"id":#,"v":null}`, 1, db.MinArray)...)
		d.holds(t, "SELECT DISTINCT v FROM t", "<null>")
	})
}

func TestUpsertsOutliveAChangeOfType(t *testing.T) {
	onPostgresAlone(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE t (id int PRIMARY KEY, v text)", "CREATE TYPE mood AS ENUM ('glad')")
		s := d.open(t, "table = t, primary_keys = [id]")
		s.write(t, `{"id":1,"v":"glad"}`)
		d.exec(t, "ALTER TABLE t ALTER v TYPE mood USING v::mood")
		equal(t, "verdicts", sinktest.Verdicts(s.write(t, numbered(`{"id":#,"v":"glad"}`, 1, 40)...)), "")
		d.holds(t, "SELECT COUNT(v) FROM t", "40")
	})
}
