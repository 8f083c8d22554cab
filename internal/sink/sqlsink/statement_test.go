package sqlsink

import (
	"fmt"
	"testing"

	"github.com/spillway/spillway/internal/sink/sinktest"
)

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
			equal(t, "verdicts", sinktest.Verdicts(s.write(t, messages...)), "")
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
			sinktest.Verdicts(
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
		equal(t, "verdicts", sinktest.Verdicts(units), "")
		d.holds(t, "SELECT n, s FROM t", "1,a,b")
	})
}
