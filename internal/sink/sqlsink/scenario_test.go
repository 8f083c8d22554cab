package sqlsink

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"pgregory.net/rapid"
)

// firstGeneratedID keeps generated ids apart from supplied ones: the gaps that failures leave differ.
const firstGeneratedID = 1_000_000

// scenario is a random table, and the way to make rows for it. Its SQL says @t for the table.
type scenario struct {
	engine      string
	random      *rand.Rand
	columns     []scenarioColumn
	constraints []string
	triggers    []string
	identity    bool
	// oddness is the chance that a field is odd, and clashes that a key repeats or has no parent.
	oddness, clashes float64
}

type scenarioColumn struct {
	name, definition string
	generated        bool
	// value returns the field of the nth row; the zero sample is absent.
	value func(n int) sample
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func number(n int) sample { return sample{json: strconv.Itoa(n), arg: n} }

var null = sample{json: "null"}

func (s *scenario) chance(p float64) bool { return s.random.Float64() < p }

func (s *scenario) add(name, definition string, value func(int) sample) {
	s.columns = append(s.columns, scenarioColumn{name: name, definition: definition, value: value})
}

// key is n, or now and then that of a row just before or long before.
func (s *scenario) key(n int) int {
	if s.chance(s.clashes) {
		return max(0, n-1-s.random.IntN(pick(s.random, 2, 5, n+1)))
	}
	return n
}

func (s *scenario) textKey(n int) sample {
	return texts(pick(s.random, "k", "k", "k", "K") + strconv.Itoa(s.key(n)))[0]
}

// drawScenario leaves the details to a drawn seed, as rapid's own choices favour the first few.
func drawScenario(t *rapid.T, engine string, r *rand.Rand) *scenario {
	s := &scenario{engine: engine, random: r, oddness: pick(r, 0, 0.003, 0.02, 0.1), clashes: pick(r, 0, 0.02, 0.1, 0.3)}
	types := serverTypes
	folded := "VARCHAR(12)"
	if engine == onSQLite {
		types = sqliteTypes
		folded = "TEXT COLLATE NOCASE"
	}
	if engine == onPostgres {
		types = postgresTypes
		folded = `VARCHAR(12) COLLATE folded`
	}
	s.addPrimaryKey(folded)
	s.add("n", "INT", func(int) sample {
		if s.chance(s.oddness + s.clashes/2) {
			return pick(r, number(13), number(13), number(17), number(100), null, sample{})
		}
		return number(r.IntN(3))
	})
	for i := range rapid.IntRange(1, 8).Draw(t, "columns") {
		s.addColumn("c"+strconv.Itoa(i), pick(r, types...))
	}
	if s.chance(0.4) {
		s.add("u", folded, s.textKey)
		s.constraints = append(s.constraints, pick(r, "UNIQUE (u)", "UNIQUE (n, u)"))
	}
	if s.chance(0.5) {
		s.constraints = append(s.constraints, "CHECK (n <> 13)")
	}
	if s.chance(0.25) {
		generated := "TINYINT AS (n * 2) " + pick(r, "VIRTUAL", "STORED")
		if engine == onPostgres {
			generated = "SMALLINT GENERATED ALWAYS AS (n * 400) STORED"
		}
		s.add("g", generated, func(int) sample { return pick(r, sample{}, number(5)) })
		s.columns[len(s.columns)-1].generated = true
	}
	if s.chance(0.3) {
		expression := pick(r, "n + 1", "LENGTH(c0)")
		if engine == onSQLite || engine == onPostgres {
			expression = "1 + 2"
		}
		given := pick(r, 0, 0, 0.5)
		s.add("e", "INT DEFAULT ("+expression+")", func(int) sample {
			if s.chance(given) {
				return number(9)
			}
			return sample{}
		})
	}
	if s.chance(0.3) {
		s.add("p", "INT", func(int) sample {
			if s.chance(s.clashes) {
				return pick(r, number(404), null, sample{})
			}
			return number(1 + r.IntN(3))
		})
		s.constraints = append(s.constraints, "FOREIGN KEY (p) REFERENCES parent (id)")
	}
	if s.chance(0.2) {
		s.addTrigger()
	}
	return s
}

func (s *scenario) addPrimaryKey(folded string) {
	r := s.random
	switch r.IntN(6) {
	case 0:
		return
	case 1:
		s.add("id", folded+" NOT NULL PRIMARY KEY", s.textKey)
		return
	case 2:
		definition := "INT AUTO_INCREMENT PRIMARY KEY"
		given := pick(r, 0, 0.5, 1)
		s.identity = s.engine != onSQLite
		if !s.identity {
			definition = "INTEGER PRIMARY KEY"
		} else if s.engine == onPostgres {
			definition = fmt.Sprintf("INT GENERATED %s AS IDENTITY (START %d) PRIMARY KEY", pick(r, "ALWAYS", "BY DEFAULT"),
				firstGeneratedID)
		}
		s.add("id", definition, func(n int) sample {
			if s.chance(given) {
				return number(s.key(n))
			}
			return pick(r, null, sample{})
		})
		return
	}
	s.add("id", "INT NOT NULL PRIMARY KEY", func(n int) sample { return number(s.key(n)) })
	if s.chance(0.35) {
		s.add("boss", "INT", func(n int) sample {
			if s.chance(0.02 + s.clashes) {
				return number(n - 3 + r.IntN(6)) // an earlier row, this one or a later one
			}
			return null
		})
		s.constraints = append(s.constraints, "FOREIGN KEY (boss) REFERENCES @t (id)")
	}
}

func (s *scenario) addColumn(name string, kind columnType) {
	r := s.random
	nullable := s.chance(0.5)
	preset := s.chance(0.4)
	definition := kind.sql + map[bool]string{true: " NULL", false: " NOT NULL"}[nullable]
	if preset {
		definition += " DEFAULT " + kind.preset
	}
	absence := 0.0
	if nullable || preset || strings.HasPrefix(kind.sql, "ENUM") {
		absence = pick(r, 0, 0, 0, 0.2, 1)
	}
	s.add(name, definition, func(int) sample {
		switch {
		case s.chance(absence + s.oddness/8):
			return sample{}
		case nullable && s.chance(0.1):
			return null
		case s.chance(s.oddness / 8):
			// MariaDB would store the time of the INSERT.
			return sample{json: "null", ruledOut: !nullable && strings.HasPrefix(kind.sql, "TIMESTAMP")}
		case s.chance(s.oddness):
			return pick(r, kind.odd...)
		}
		return pick(r, kind.good...)
	})
	if !kind.noKey && s.chance(0.15) {
		s.add(name+"k", "INT", func(n int) sample { return number(s.key(n)) })
		s.constraints = append(s.constraints, fmt.Sprintf("UNIQUE (%sk, %[1]s)", name))
	}
}

func (s *scenario) addTrigger() {
	const head = "CREATE TRIGGER @t_judge BEFORE INSERT ON @t FOR EACH ROW "
	if s.engine == onSQLite {
		s.triggers = []string{
			head + "WHEN NEW.n = 17 BEGIN SELECT RAISE(" + pick(s.random, "ABORT", "FAIL", "ROLLBACK") + ", 'no'); END",
		}
		return
	}
	s.add("f", "INT NOT NULL", func(int) sample { return pick(s.random, number(1), number(2), null, sample{}) })
	if s.engine == onPostgres {
		s.triggers = []string{head + "EXECUTE FUNCTION judge()"}
		return
	}
	s.triggers = []string{
		head + "BEGIN IF NEW.n = 17 THEN SIGNAL SQLSTATE '45000'; END IF; SET NEW.f = COALESCE(NEW.f, NEW.n); END",
	}
}

func (s *scenario) create(table string) []string {
	var clauses []string
	for _, column := range s.columns {
		clauses = append(clauses, column.name+" "+column.definition)
	}
	create := "CREATE TABLE @t (" + strings.Join(append(clauses, s.constraints...), ", ") + ")"
	if s.identity && s.engine != onPostgres {
		create += " AUTO_INCREMENT = " + strconv.Itoa(firstGeneratedID)
	}
	statements := append([]string{"DROP TABLE IF EXISTS @t", create}, s.triggers...)
	for i := range statements {
		statements[i] = strings.ReplaceAll(statements[i], "@t", table)
	}
	return statements
}

// dump returns a query that shows every stored value exactly.
func (s *scenario) dump(table string) string {
	var list []string
	for _, column := range s.columns {
		shown := "@"
		switch {
		case s.engine == onSQLite:
			shown = "quote(@) || hex(@)"
		case column.name == "id" && s.identity:
			shown = fmt.Sprintf("LEAST(@, %d)", firstGeneratedID)
		case s.engine == onPostgres:
			shown = "@::text"
		case strings.HasPrefix(column.definition, "FLOAT"):
			shown = "CAST(@ AS DOUBLE)"
		}
		list = append(list, strings.ReplaceAll(shown, "@", column.name))
	}
	query := "SELECT " + strings.Join(list, ", ") + " FROM " + table
	if s.identity {
		query += " ORDER BY " + table + ".id"
	}
	return query
}

// units returns units of rows of samples.
func (s *scenario) units(count int) [][][]sample {
	units := make([][][]sample, count)
	n := 0
	several := pick(s.random, 0, 0, 0.2)
	for i := range units {
		for more := true; more; more = s.chance(several) {
			fields := make([]sample, len(s.columns))
			for j, column := range s.columns {
				fields[j] = column.value(n)
			}
			units[i] = append(units[i], fields)
			n++
		}
	}
	return units
}
