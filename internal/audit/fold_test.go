package audit

import (
	"testing"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/row"
)

func TestAReplayUnderWayMayGiveARowTheMarkOfALaterDelete(t *testing.T) {
	id := cell{value: row.StringValue("a")}
	marked := func(mark string) []cell { return []cell{id, {value: row.StringValue(mark)}} }
	layout := &sqlsink.Layout{
		Table: &db.Table{Columns: []db.Column{db.LongText().Named("id"), db.LongText().OrNull().Named("_deleted_at")}},
		Key:   []int{0}, Version: -1, DeletedAt: 1,
	}
	of := newTable(0, row.TableName{}, &sqlsink.Change{Layout: layout}, func(int) bool { return false })
	agrees := func(stored string, isReplaying bool) bool {
		var k keyFold
		k.reset(of, nil, []cell{id, {}})
		k.add(&record{cells: marked(stored)})
		k.add(&record{stream: 1, action: sqlsink.Upsert, cells: []cell{id, {}}})
		k.add(&record{stream: 1, action: sqlsink.Remove, cells: marked("first")})
		if isReplaying {
			k.add(&record{stream: 1, action: sqlsink.Upsert, flags: isReplayed | mayBeUnapplied, cells: []cell{id, {}}})
		}
		k.add(&record{stream: 1, action: sqlsink.Remove, cells: marked("second")})
		return k.fault(k.winners()) == nil
	}
	for stored, want := range map[string][2]bool{"first": {true, true}, "second": {false, true}, "other": {false, false}} {
		if got := [2]bool{agrees(stored, false), agrees(stored, true)}; got != want {
			t.Errorf("the mark %q agrees without and with a replay: got %v, want %v", stored, got, want)
		}
	}
}
