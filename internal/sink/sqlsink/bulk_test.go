package sqlsink

import (
	"strings"
	"testing"

	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sinktest"
)

func outcomesOf(units []sink.Unit) string {
	outcomes := make([]string, len(units))
	for i := range units {
		outcomes[i] = outcomeOf(units[i])
	}
	return strings.Join(outcomes, " ")
}

func TestAKeysEarlierChangesAreLeftOutOnlyIfTheyWouldSucceed(t *testing.T) {
	onAll(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE plain (id INT PRIMARY KEY, n INT NOT NULL)",
			"CREATE TABLE checked (id INT PRIMARY KEY, n INT NOT NULL CHECK (n <> 13))")
		changes := numbered(`{"id":1,"n":#}`, 1, 100)

		plain := d.open(t, "table = plain, primary_keys = [id]")
		equal(t, "outcomes", outcomesOf(plain.write(t, changes...)), strings.Repeat("written ", 99)+"written")
		d.holds(t, "SELECT * FROM plain", "1,100")
		if plain.paths["statement"] != 1 {
			t.Errorf("the changes of one key took %d statements", plain.paths["statement"])
		}
		units := plain.write(t, `{"id":2}`, `{"_":"-D","id":2}`, `{"id":1,"n":5}`, `{"id":1,"n":null}`)
		equal(t, "outcomes", outcomesOf(units), "rejected written written rejected")
		d.holds(t, "SELECT * FROM plain", "1,5")

		units = d.open(t, "table = checked, primary_keys = [id]").write(t, changes[11:14]...)
		equal(t, "outcomes", outcomesOf(units), "written rejected written")
	})
}

func TestChangesThatAreLeftOutAreStillJudgedByTheirVersions(t *testing.T) {
	onServers(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE hot (id INT PRIMARY KEY, v INT)", "INSERT INTO hot VALUES (1, 3)")
		units := d.open(t, "table = hot, primary_keys = [id], version_field = v").
			write(t, numbered(`{"id":1,"v":#}`, 1, 5)...)
		equal(t, "outcomes", outcomesOf(units), "skipped skipped written written written")
		d.holds(t, "SELECT * FROM hot", "1,5")
	})
}

func TestASnapshotIsLoadedInBulkUnlessItsKeysAreStored(t *testing.T) {
	onServers(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE copy (id INT PRIMARY KEY, n INT)")
		s := d.open(t, "table = copy, primary_keys = [id]")
		snapshot := func(messages []string) {
			units := unitsOf(t, messages...)
			for i := range units {
				units[i].Event = &event.Origin{}
			}
			must(t, s.try(t.Context(), units))
			equal(t, "verdicts", sinktest.Verdicts(units), "")
		}
		snapshot(numbered(`{"id":#,"n":1}`, 1, 600))
		if s.paths["load"] != 1 || s.paths["statement"] != 0 {
			t.Errorf("new rows went these ways: %v", s.paths)
		}
		snapshot(numbered(`{"id":#,"n":2}`, 501, 1100))
		for range 3 {
			snapshot(append(numbered(`{"id":#,"n":3}`, 2001, 2600), `{"id":2001,"n":4}`))
		}
		d.holds(t, "SELECT n, COUNT(*) FROM copy GROUP BY n ORDER BY n", "1,500 2,600 3,599 4,1")
	})
}

func TestManyTablesShareAMessageAndKeepTheirOwnVerdicts(t *testing.T) {
	onServers(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE a (id INT PRIMARY KEY, n INT)", "CREATE TABLE b (id INT PRIMARY KEY, n INT CHECK (n <> 13))")
		s := d.open(t, `table = "${field:kind}", tables = [a, b], primary_keys = [id]`)
		units := s.write(t, `{"kind":"a","id":1,"n":1}`, `{"kind":"b","id":1,"n":1}`)
		equal(t, "outcomes", outcomesOf(units), "written written")
		if s.paths["statement"] != 0 {
			t.Errorf("%d statements had a round trip of their own", s.paths["statement"])
		}
		units = s.write(t, `{"kind":"a","id":2,"n":2}`, `{"kind":"b","id":1,"n":13}`, `{"kind":"b","id":2,"n":2}`)
		equal(t, "outcomes", outcomesOf(units), "written rejected written")
		d.holds(t, "SELECT * FROM a ORDER BY id", "1,1 2,2")
		d.holds(t, "SELECT * FROM b ORDER BY id", "1,1 2,2")
	})
}

func TestEachValueIsSentWhereMoreThanItsRowDependsOnIt(t *testing.T) {
	onServers(t, func(t *testing.T, d database) {
		d.exec(t, "CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9))", "INSERT INTO t VALUES (1, '1')")
		write := func() string {
			s := d.open(t, "table = t, primary_keys = [id]")
			return outcomesOf(s.write(t, `{"id":1,"s":"x"}`, `{"id":1,"s":"1"}`))
		}
		switch d.engine {
		case onPostgres:
			d.exec(t, "CREATE INDEX number ON t ((s::int))")
		case onMariaDB:
			d.exec(t, "CREATE INDEX plain ON t (s)", "CREATE TABLE child (s VARCHAR(9), FOREIGN KEY (s) REFERENCES t (s))",
				"INSERT INTO child VALUES ('1')")
		default:
			d.exec(t, "CREATE INDEX number ON t ((CAST(s AS SIGNED)))")
		}
		equal(t, "outcomes", write(), "rejected written")
	})
}
