package sqlsink

import (
	"fmt"
	"strings"
	"testing"
)

// TestConformance is what every dialect must do alike.
func TestConformance(t *testing.T) {
	const keyed, pair = "CREATE TABLE t (id int PRIMARY KEY, a varchar(9) NOT NULL, b int)", "table = t, primary_keys = [id]"
	for name, c := range map[string]struct {
		tables, sinks, messages []string
		verdicts, query, rows   string
	}{
		"a later bad row spares an earlier one of its key": {
			tables: []string{keyed}, sinks: []string{pair},
			messages: []string{`{"id":1,"a":"x"}`, `{"id":1,"a":"y"}`, `{"id":1,"a":null}`, `{"a":"z"}`, `{"id":null,"a":"z"}`,
				`{"id":"one","a":"z"}`},
			verdicts: "2:NULL_NOT_ALLOWED(a) 3:MISSING_KEY(id) 4:MISSING_KEY(id) 5:BAD_VALUE(id)", rows: "1,y,<null>",
		},
		"an absent field keeps its value, even a required one": {
			tables: []string{keyed, "INSERT INTO t VALUES (1, 'x', 1), (2, 'y', 2)"}, sinks: []string{pair},
			messages: []string{`{"id":1,"b":5}`, `{"id":2,"b":null}`, `{"id":3,"b":7}`, `{"id":1}`, `{"id":2,"a":"z"}`},
			verdicts: "2:NULL_NOT_ALLOWED(a)", rows: "1,x,5 2,z,<null>",
		},
		"another unique key never redirects an upsert": {
			tables: []string{"CREATE TABLE t (id int PRIMARY KEY, sku varchar(9) UNIQUE, n int)", "INSERT INTO t VALUES (1, " +
				"'A', 1), (2, 'B', 2)"},
			sinks:    []string{"table = t, primary_keys = [sku]"},
			messages: []string{`{"id":1,"sku":"C","n":9}`, `{"id":1,"sku":"B","n":9}`, `{"id":2,"sku":"B","n":3}`},
			verdicts: "0:DUPLICATE_KEY(id) 1:DUPLICATE_KEY(id)", rows: "1,A,1 2,B,3",
		},
		"a key with no index still matches": {
			tables: []string{"CREATE TABLE t (id int, n int)"}, sinks: []string{pair},
			messages: []string{`{"id":1,"n":1}`, `{"id":1,"n":2}`, `{"id":2,"n":3}`, `{"_":"-D","id":2}`}, rows: "1,2",
		},
		"an older version is filtered and an equal one overwrites, and a delete with none applies": {
			tables: []string{keyed}, sinks: []string{pair + ", version_field = b"},
			messages: []string{`{"id":1,"a":"x","b":5}`, `{"id":1,"a":"old","b":4}`, `{"id":1,"a":"same","b":5}`,
				`{"id":2,"a":"x","b":5}`, `{"_":"-D","id":2,"b":0}`},
			verdicts: "1:skipped", rows: "1,same,5",
		},
		"a changed key moves the row with what the change leaves out": {
			tables: []string{keyed, "INSERT INTO t VALUES (1, 'x', 1), (2, 'y', 2), (3, 'z', 3)"}, sinks: []string{pair},
			messages: []string{`[{"_":"-U","id":1},{"_":"+U","id":9}]`, `[{"_":"-U","id":2},{"_":"+U","id":8,"a":null}]`,
				`[{"_":"-U"},{"_":"+U","id":3,"b":4}]`},
			verdicts: "1:NULL_NOT_ALLOWED(a)", rows: "2,y,2 3,z,4 9,x,1",
		},
		"without upserts an update of nothing is filtered": {
			tables: []string{keyed}, sinks: []string{pair + ", enable_upsert = false"},
			messages: []string{`{"id":1,"a":"x"}`, `{"id":1,"a":"y"}`, `{"_":"+U","id":1,"a":"z"}`, `{"_":"+U","id":2,"a":"z"}`},
			verdicts: "1:DUPLICATE_KEY(id) 3:skipped", rows: "1,z,<null>",
		},
		"a table with no key takes changes only by their old images": {
			tables: []string{"CREATE TABLE t (id int)"}, sinks: []string{`table = t, primary_keys = ["${primary_key}"]`},
			messages: []string{`{"id":1}`, `{"_":"+U","id":1}`, `{"id":1}`, `{"_":"-D","id":1}`, `{"_":"-D","id":2}`},
			verdicts: "1:MISSING_KEY() 4:MISSING_KEY()", rows: "1",
		},
		"two sinks are written together, the parent first": {
			tables: []string{"CREATE TABLE p (id int PRIMARY KEY, n int)", "CREATE TABLE t (id int, n int CHECK (n > 0), " +
				"FOREIGN KEY (id) REFERENCES p (id))"},
			sinks:    []string{"table = t", "table = p"},
			messages: []string{`{"id":1,"n":1}`, `{"id":2,"n":0}`, `{"id":3,"n":3}`, `{"id":1,"n":4}`},
			verdicts: "1:CHECK_FAILED 3:DUPLICATE_KEY(id)", query: "SELECT p.id, t.n FROM p LEFT JOIN t ON t.id = " +
				"p.id ORDER BY 1", rows: "1,1 3,3",
		},
		"a child does not find a parent that comes later": {
			tables: []string{"CREATE TABLE p (id int PRIMARY KEY)", "CREATE TABLE t (id int, " +
				"FOREIGN KEY (id) REFERENCES p (id))"},
			sinks: []string{`table = "${field:to}", tables = [p, t]`},
			messages: []string{`{"to":"p","id":1}`, `{"to":"t","id":2}`, `{"to":"p","id":2}`, `{"to":"T","id":2}`,
				`{"to":"x","id":1}`, `{"id":1}`},
			verdicts: "1:FOREIGN_KEY(id) 4:NO_ROUTE(to) 5:NO_ROUTE(to)", rows: "2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onAll(t, func(t *testing.T, d database) {
				d.exec(t, c.tables...)
				got := verdicts(d.open(t, c.sinks...).write(t, c.messages...))
				// Only MariaDB names the column of a check.
				equal(t, "verdicts",
					strings.NewReplacer("CHECK_FAILED()", "CHECK_FAILED", "CHECK_FAILED(n)", "CHECK_FAILED").Replace(got), c.verdicts)
				if c.query == "" {
					c.query = "SELECT * FROM t ORDER BY 1"
				}
				d.holds(t, c.query, c.rows)
			})
		})
	}
}

func TestMixedChangesTakeFewStatements(t *testing.T) {
	onAll(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE p (id int PRIMARY KEY, a int NOT NULL, b varchar(9), c decimal(4,1))",
			"CREATE TABLE c (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES p (id))")
		s := d.open(t, `table = "${field:to}", tables = [p, c], primary_keys = [id]`)
		for _, step := range []struct {
			pattern     []string
			query, want string
		}{
			{[]string{`{"to":"p","id":#,"a":1}`, `{"to":"c","id":#}`, `{"to":"p","id":#,"a":2,"b":"x"}`},
				"SELECT COUNT(*), SUM(a), COUNT(b) FROM p", "200,400,200"},
			{[]string{`{"to":"p","id":#,"b":"#","c":#.5}`}, "SELECT a, b, c FROM p WHERE id = 77", "2,77,77.5"},
			{[]string{`{"to":"c","_":"-D","id":#}`, `{"to":"c","id":#}`, `{"to":"c","_":"-D","id":#}`}, "SELECT COUNT(*) FROM c",
				"0"},
		} {
			var messages []string
			for id := range 200 {
				for _, message := range step.pattern {
					messages = append(messages, numbered(message, id, id)...)
				}
			}
			clear(s.paths)
			equal(t, "verdicts", verdicts(s.write(t, messages...)), "")
			d.holds(t, step.query, step.want)
			if s.paths["statement"] > len(step.pattern) {
				t.Errorf("%s took %d statements", step.pattern, s.paths["statement"])
			}
		}
	})
}

func TestAWideTableStaysUnderEveryLimit(t *testing.T) {
	onAll(t, func(t *testing.T, d database) {
		var columns, fields string
		for i := range 900 {
			columns += fmt.Sprintf(", c%d int", i)
			fields += fmt.Sprintf(`,"c%d":#`, i)
		}
		d.exec(t, "CREATE TABLE t (id int PRIMARY KEY, required int NOT NULL"+columns+")")
		s := d.open(t, "table = t, primary_keys = [id]")
		s.limit = 1 << 20
		equal(
			t,
			"verdicts",
			verdicts(
				s.write(t, append(numbered(`{"id":#,"required":0`+fields+"}", 1, 80), numbered(`{"id":#`+fields+"}", 1, 20)...)...),
			),
			"",
		)
		d.holds(t, "SELECT COUNT(*), SUM(c899) FROM t", "80,3240")
		if s.longest > s.limit {
			t.Errorf("a statement had %d bytes", s.longest)
		}
	})
}

func TestMySQLKeysFindTheirRowsAsStored(t *testing.T) {
	onMySQLFamily(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE t (f float, b binary(4), n int NOT NULL, s set('a','b'), PRIMARY KEY (f, b))")
		units := d.open(t, "table = t, primary_keys = [f, b]").
			write(t, `{"f":0.1,"b":"AQI=","n":1}`, `{"f":0.2,"b":"AQI=","n":2}`,
				`{"f":0.1,"b":"AQI=","s":["b","a"]}`, `{"_":"-D","f":0.2,"b":"AQI="}`)
		equal(t, "verdicts", verdicts(units), "")
		d.holds(t, "SELECT n, s FROM t", "1,a,b")
	})
}
