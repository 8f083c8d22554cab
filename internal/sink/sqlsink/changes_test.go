package sqlsink

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// TestChangesEqualOneRowStatements is the sink's promise for upserts, deletes, changed keys, versions and
// routing: whatever the batch size, the result is that of a plain statement for each change in turn.
func TestChangesEqualOneRowStatements(t *testing.T) {
	onAll(t, func(t *testing.T, d database) {
		if d.engine == onPostgres {
			d.exec(t, foldedCollation)
		}
		o := newOracle(t, d)
		paths := map[string]int{}
		checkFewer(t, 60, func(t *rapid.T) {
			seed := rapid.Uint64().Draw(t, "seed") ^ rapid.Uint64().Draw(t, "salt")<<20
			for path, count := range newShop(d.engine, rand.New(rand.NewPCG(seed, 0))).compare(t, d, o) {
				paths[path] += count
			}
		})
		t.Log(paths)
		for _, path := range []string{"written", "rejected", "skipped", "bulk INSERT", "bulk UPDATE", "bulk DELETE"} {
			if paths[path] == 0 {
				t.Errorf("no case reached: %s", path)
			}
		}
	})
}

// shop is a table of parents and one of children, whose names end in a suffix.
type shop struct {
	scenario
	textKeys, pairKeys, versioned, secondKey, required, related, cascades bool
	// Only without a check are a key's earlier changes left out.
	checked  bool
	keyCount int
}

func newShop(engine string, r *rand.Rand) *shop {
	s := &shop{
		scenario: scenario{engine: engine, random: r, oddness: pick(r, 0, 0.01, 0.1)},
		keyCount: pick(r, 4, 30, 200),
	}
	s.textKeys = s.chance(0.4)
	s.pairKeys = s.chance(0.25)
	s.versioned = s.chance(0.3)
	s.secondKey = s.chance(0.3)
	s.required = s.chance(0.5)
	s.related = s.chance(0.5)
	s.cascades = s.chance(0.5)
	s.related = s.related && !s.pairKeys
	s.checked = s.chance(0.4)
	return s
}

func (s *shop) keys() []string {
	if s.pairKeys {
		return []string{"id", "part"}
	}
	return []string{"id"}
}

func (s *shop) create(suffix string) []string {
	key := "INT"
	if s.textKeys {
		key = cmp.Or(map[string]string{onSQLite: "TEXT COLLATE NOCASE", onPostgres: "VARCHAR(9) COLLATE folded"}[s.engine],
			"VARCHAR(9)")
	}
	when := func(wanted bool, text string) string { return map[bool]string{true: text}[wanted] }
	columns := fmt.Sprintf(
		"id %s NOT NULL, part INT NOT NULL DEFAULT 0, v INT, n INT%s, note VARCHAR(9) DEFAULT 'none', "+
			"u INT%s, up %[1]s, PRIMARY KEY (%[4]s)",
		key,
		when(s.required, " NOT NULL")+when(s.checked, " CHECK (n <> 13)"),
		when(s.secondKey, " UNIQUE"),
		strings.Join(s.keys(), ", "),
	)
	statements := []string{
		"DROP TABLE IF EXISTS c" + suffix,
		"DROP TABLE IF EXISTS p" + suffix,
		"CREATE TABLE p" + suffix + " (" + columns + ")",
		"CREATE TABLE c" + suffix + " (" + columns + when(s.related,
			", FOREIGN KEY (up) REFERENCES p"+suffix+" (id)"+when(s.cascades, " ON DELETE CASCADE")) + ")",
	}
	if s.versioned && suffix != "" {
		statements = append(statements, "DROP TABLE IF EXISTS deleted",
			"CREATE TABLE deleted (kind CHAR(1), id "+key+", part INT DEFAULT 0, v INT)")
	}
	return statements
}

// image is a row as SQL literals, which are also JSON but for their quotes.
type image map[string]string

type change struct {
	table, kind string
	old, values image
}

func (s *shop) drawID() string {
	n := s.random.IntN(s.keyCount)
	if !s.textKeys {
		return fmt.Sprint(n)
	}
	if s.chance(0.03) {
		return fmt.Sprintf("'é%d'", n)
	}
	return fmt.Sprintf("'%s%d'", pick(s.random, "e", "e", "E"), n)
}

func (s *shop) drawKey() image {
	key := image{"id": s.drawID()}
	if s.pairKeys {
		key["part"] = pick(s.random, "0", "1")
	}
	return key
}

func (s *shop) drawChange(tables []string, absence, deletes float64) change {
	r := s.random
	c := change{table: pick(r, tables...), kind: "+U", values: s.drawKey()}
	if s.versioned && !s.chance(s.oddness) {
		c.values["v"] = fmt.Sprint(r.IntN(5))
	}
	if s.chance(deletes) {
		c.kind = "-D"
		return c
	}
	if s.chance(0.03) {
		c.old = s.drawKey()
	}
	n := fmt.Sprint(r.IntN(9))
	if s.chance(s.oddness) {
		n = pick(r, "13", "null")
	}
	for _, field := range [][2]string{{"n", n}, {"note", pick(r, "'a'", "'b'", "null")},
		{"u", fmt.Sprint(r.IntN(3 * s.keyCount))}, {"up", s.drawID()}} {
		if !s.chance(absence) {
			c.values[field[0]] = field[1]
		}
	}
	return c
}

func (c change) message() string {
	object := func(kind string, values image) string {
		text := fmt.Sprintf(`{"_":%q,"kind":%q`, kind, c.table)
		for name, literal := range values {
			text += fmt.Sprintf(",%q:%s", name, strings.ReplaceAll(literal, "'", `"`))
		}
		return text + "}"
	}
	if c.old != nil {
		return "[" + object("-U", c.old) + "," + object(c.kind, c.values) + "]"
	}
	return object(c.kind, c.values)
}

func (s *shop) compare(t *rapid.T, d database, o oracle) map[string]int {
	r := s.random
	tables := pick(r, []string{"p"}, []string{"p", "c"}, []string{"p", "c"})
	absence := pick(r, 0, 0.1, 0.5)
	deletes := pick(r, 0, 0.1, 0.4)
	changes := make([]change, 150)
	messages := make([]string, 150)
	batch := pick(r, 2, 10, 50, 150)
	for i := range changes {
		changes[i] = s.drawChange(tables, absence, deletes)
		messages[i] = changes[i].message()
	}
	options := fmt.Sprintf(`table = "${field:kind}", tables = [p, c], primary_keys = [%s]`, strings.Join(s.keys(), ", "))
	if s.versioned {
		options += ", version_field = v"
	}
	t.Logf("batches of %d, %s: %s", batch, options, s.create("")[3])
	d.exec(t, append(s.create(""), s.create("_expected")...)...)

	subject := d.open(t, options)
	units := unitsOf(t, messages...)
	d.exec(t, "DELETE FROM spillway_deletes")
	for part := range slices.Chunk(units, batch) {
		must(t, subject.try(t.Context(), part))
	}
	for i, want := range s.applyInTurn(t, o, changes) {
		got := outcomeOf(units[i])
		subject.paths[got]++
		if !strings.HasPrefix(want, got) {
			t.Fatalf("change %d %s was %s (%v), and alone is %s", i, messages[i], got, units[i].Rejection, want)
		}
	}
	for _, table := range tables {
		got := d.lines(t, "SELECT * FROM "+table)
		want := d.lines(t, "SELECT * FROM "+table+"_expected")
		equal(t, "table "+table, fmt.Sprint(slices.Sorted(slices.Values(got))),
			fmt.Sprint(slices.Sorted(slices.Values(want))))
	}
	return subject.paths
}

func (s *shop) applyInTurn(t *rapid.T, o oracle, changes []change) []string {
	o.run(t, "BEGIN")
	defer o.run(t, "COMMIT")
	outcomes := make([]string, len(changes))
	for i, c := range changes {
		o.run(t, "SAVEPOINT one")
		outcomes[i] = "written"
		for _, statement := range s.statementsFor(t, o, c) {
			if statement == "" {
				outcomes[i] = "skipped"
			} else if _, err := o.ExecContext(t.Context(), statement); err != nil {
				outcomes[i] = "rejected: " + err.Error()
				o.run(t, "ROLLBACK TO SAVEPOINT one")
				break
			}
		}
		o.run(t, "RELEASE SAVEPOINT one")
	}
	return outcomes
}

// statementsFor looks at the table and says what a change comes to. An empty statement is a change that is too old.
func (s *shop) statementsFor(t *rapid.T, o oracle, c change) []string {
	table := c.table + "_expected"
	match := func(key image) string {
		var terms []string
		for _, column := range s.keys() {
			terms = append(terms, column+" = "+key[column])
		}
		return "(" + strings.Join(terms, " AND ") + ")"
	}
	existsIn := func(table, condition string) bool {
		var count int
		must(t, o.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM "+table+" WHERE "+condition).Scan(&count))
		return count > 0
	}
	exists := func(condition string) bool { return existsIn(table, condition) }
	version := c.values["v"]
	if c.kind == "-D" && version == "0" { // it is only filled in
		version = ""
	}
	isNewer := func(key image) bool { return version != "" && exists(match(key)+" AND v > "+version) }
	deleteOf := func(key image) string { return "kind = '" + c.table + "' AND " + match(key) }
	wasDeleted := func(key image, comparison string) bool {
		return version != "" && !exists(match(key)) && existsIn("deleted", deleteOf(key)+" AND v "+comparison+" "+version)
	}
	remember := func(key image) []string {
		forget := "DELETE FROM deleted WHERE " + deleteOf(key)
		insert := fmt.Sprintf("INSERT INTO deleted SELECT '%s', %s, %s, ", c.table, key["id"], cmp.Or(key["part"], "0"))
		switch {
		case version != "" && !wasDeleted(key, ">="):
			return []string{forget, insert + version}
		case version == "" && s.versioned && exists(match(key)+" AND v IS NOT NULL"):
			return []string{forget, insert + "v FROM " + table + " WHERE " + match(key)}
		default:
			return nil
		}
	}
	var names, literals []string
	set := func(withKey bool) string {
		assignments := []string{"part = part"}
		for i, name := range names {
			if withKey || !slices.Contains(s.keys(), name) {
				assignments = append(assignments, name+" = "+literals[i])
			}
		}
		if withKey {
			assignments = assignments[1:]
		}
		return "UPDATE " + table + " SET " + strings.Join(assignments, ", ") + " WHERE "
	}
	for name, literal := range c.values {
		names = append(names, name)
		literals = append(literals, literal)
	}
	if s.required && c.values["n"] == "null" { // a bad value is rejected whatever its version
		return []string{"a null in a column that is NOT NULL"}
	}
	var statements []string
	isLate := isNewer(c.values) || c.kind != "-D" && wasDeleted(c.values, ">=")
	removesOld := false
	if c.old != nil && match(c.old) != match(c.values) {
		if isNewer(c.old) {
			return []string{""}
		}
		statements = remember(c.old)
		isLate = isNewer(c.values) || wasDeleted(c.values, ">")
		if wasDeleted(c.values, "=") {
			statements = append(statements, "DELETE FROM deleted WHERE "+deleteOf(c.values))
		}
		removesOld = exists(match(c.old))
		if removesOld && !isLate && !exists(match(c.values)+" AND NOT "+match(c.old)) {
			return append(statements, set(true)+match(c.old))
		}
		statements = append(statements, "DELETE FROM "+table+" WHERE "+match(c.old))
	}
	switch {
	case isLate && removesOld:
		return statements
	case isLate:
		return append(statements, "")
	case c.kind == "-D":
		return append(remember(c.values), "DELETE FROM "+table+" WHERE "+match(c.values))
	case exists(match(c.values)):
		return append(statements, set(false)+match(c.values))
	default:
		return append(statements,
			"INSERT INTO "+table+" ("+strings.Join(names, ", ")+") VALUES ("+strings.Join(literals, ", ")+")")
	}
}
