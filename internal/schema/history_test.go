package schema

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/internal/format/event"
)

// columnsByName has a number for each column, which stays with it through renames.
type columnsByName map[string]int

func (c columnsByName) has(name string) bool { return c[name] != 0 }

// placeInLog gives every event the same second, so that only the log orders them.
func placeInLog(topic string, at int) event.Place {
	position := event.Position{Log: "bin", At: [3]int64{1, int64(at)}, ChangedAt: 1000}
	return event.Place{Position: position, Topic: topic, Offset: int64(at)}
}

// randomAlter drops, renames and adds columns among so few names that they are soon used again.
func randomAlter(t *rapid.T, before columnsByName, number int) (after columnsByName, renames []event.Rename) {
	after = columnsByName{}
	names := []string{"a", "b", "c", "d"}
	next := rapid.Permutation(names).Draw(t, "names")
	for i, name := range names {
		switch {
		case rapid.IntRange(0, 3).Draw(t, "drop") == 0:
			if before.has(name) {
				renames = append(renames, event.Rename{From: name})
			}
		case !before.has(name):
			after[next[i]] = 10*number + i
			renames = append(renames, event.Rename{To: next[i]})
		default:
			after[next[i]] = before[name]
			if next[i] != name {
				renames = append(renames, event.Rename{From: name, To: next[i]})
			}
		}
	}
	return after, rapid.Permutation(renames).Draw(t, "clauses")
}

func TestEveryValueReachesItsOwnColumnInAnyOrderOfRows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		versions := []columnsByName{{"a": 1, "b": 2}}
		var alters []event.Alter
		for i := range rapid.IntRange(1, 5).Draw(t, "statements") {
			after, renames := randomAlter(t, versions[i], i+1)
			versions = append(versions, after)
			alters = append(alters, event.Alter{Place: placeInLog("ddl", 2*i+2), Renames: renames})
		}
		h := NewHistory(LifeAt(rapid.Permutation(alters).Draw(t, "as stored"), nil), true)

		var table columnsByName
		var mark Mark
		for _, version := range rapid.SliceOfN(rapid.IntRange(0, len(alters)), 1, 6).Draw(t, "rows") {
			fields := versions[version]
			point := h.PointOfRow(h.FitOfRow(fields.has), placeInLog("rows", 2*version+1))
			if table == nil {
				table = maps.Clone(fields)
				mark = h.MarkOf(h.PointOfTable(table.has, point))
			}
			reached := h.Advance(h.PointOfMark(mark), table.has)
			for reached < point {
				step := h.Steps[reached]
				table[step.To] = table[step.From]
				delete(table, step.From)
				reached = h.Advance(reached, table.has)
			}
			mark = h.MarkOf(reached)
			names := slices.Sorted(maps.Keys(fields))
			for i, column := range h.NamesAt(names, point, reached) {
				if !table.has(column) && !slices.Contains(slices.Collect(maps.Values(table)), fields[names[i]]) {
					table[column] = fields[names[i]]
				}
				if table[column] != fields[names[i]] {
					t.Fatalf("%s of %v goes to %s of %v, by the steps %v", names[i], fields, column, table, h.Steps)
				}
			}
		}
	})
}

func TestARowsNamesOutrankItsPlace(t *testing.T) {
	h := historyOf(event.Rename{From: "a", To: "b"})
	got := fmt.Sprint(h.PointOfRow(h.FitOfRow(columnsByName{"a": 1}.has), placeInLog("rows", 3)),
		h.PointOfRow(h.FitOfRow(columnsByName{"b": 1}.has), placeInLog("rows", 1)))
	if got != "0 1" {
		t.Errorf("the rows are at the points %s", got)
	}
}

func historyOf(renames ...event.Rename) *History {
	return NewHistory(Life{Alters: []event.Alter{{Place: placeInLog("ddl", 2), Renames: renames}}}, true)
}

func TestAStatementThatGivesANameTwiceHasAnEnd(t *testing.T) {
	h := historyOf(event.Rename{From: "x", To: "a"}, event.Rename{From: "a", To: "b"}, event.Rename{From: "b", To: "a"})
	if len(h.Steps) != 4 {
		t.Errorf("the steps are %v", h.Steps)
	}
}
