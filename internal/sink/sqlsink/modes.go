package sqlsink

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// The columns that the write modes add.
const (
	deletedAtColumn  = "_deleted_at"
	opColumn         = "_op"
	partitionColumn  = "_partition"
	offsetColumn     = "_offset"
	sourceTimeColumn = "_source_time"
)

var modeFields = map[WriteMode][]row.Field{
	SoftDelete: {{Name: deletedAtColumn, Type: row.Type{Kind: row.Instant}}},
	History: {
		{Name: opColumn, Type: row.Type{Kind: row.String}},
		{Name: partitionColumn, Type: row.Type{Kind: row.Int, Bits: 32}},
		{Name: offsetColumn, Type: row.Type{Kind: row.Int, Bits: 64}},
		{Name: sourceTimeColumn, Type: row.Type{Kind: row.Instant}},
	},
}

func isModeColumn(mode WriteMode, name string) bool {
	return slices.ContainsFunc(modeFields[mode], func(field row.Field) bool { return strings.EqualFold(field.Name, name) })
}

func modeColumn(field row.Field) db.Column { return db.ColumnFor(field, len("truncate"), nil) }

// adaptToMode adds a mode's columns to a new table. A history has an index in the place of the key, and allows null
// everywhere, since a truncate has no values.
func adaptToMode(def *db.TableDef, mode WriteMode) {
	if mode == History {
		for i := range def.Columns {
			column := &def.Columns[i]
			column.Nullable = true
			if column.Hints.KeyRoom > 2 {
				column.Hints.KeyRoom -= 2 // for the offset's eight bytes
			}
		}
		for i := range def.Indexes {
			def.Indexes[i].Unique = false
		}
		if len(def.PrimaryKey) > 0 {
			def.Indexes = append(def.Indexes, db.IndexDef{Suffix: "history", Columns: append(def.PrimaryKey, offsetColumn)})
		}
		def.PrimaryKey = nil
	}
	for _, field := range modeFields[mode] {
		if columnNames(def, field.Name) == nil {
			def.Columns = append(def.Columns, modeColumn(field))
		}
	}
}

// followMode is the part of follow that depends on the write mode.
func (t *target) followMode(table *db.Table) error {
	t.deletedAt = -1
	if t.WriteMode == SoftDelete {
		t.deletedAt = table.Find(deletedAtColumn)
	}
	allowsOneRow := func(key db.Key) bool {
		return !slices.ContainsFunc(key.Columns, func(position int) bool {
			return table.Columns[position].Identity || isModeColumn(History, table.Columns[position].Name)
		})
	}
	if t.WriteMode == History && slices.ContainsFunc(table.UniqueKeys, allowsOneRow) {
		return retry.Permanent(fmt.Errorf("write_mode = HISTORY appends a row for each change, and table %s has a "+
			"unique key that allows only one; name another table, or drop that key", t))
	}
	return nil
}

// refuseOtherMode stops a job that has made its table in another write mode, whose columns would now go stale.
func (t *target) refuseOtherMode(o *op, b *binding) error {
	if !t.created || b.unfilled == nil || o.unit.Event == nil || o.action == remove {
		return nil
	}
	for _, mode := range []WriteMode{SoftDelete, History} {
		isAbsent := func(field row.Field) bool { return !slices.Contains(b.unfilled, t.table.Find(field.Name)) }
		if !slices.ContainsFunc(modeFields[mode], isAbsent) {
			return retry.Permanent(fmt.Errorf("table %s has the column %s of write_mode = %s; set that mode again, "+
				"name another table, or delete the rows that the source no longer has and drop that column",
				t, modeFields[mode][0].Name, mode))
		}
	}
	return nil
}

// askForModeColumns has Prepare add the columns that a table's write mode needs. Without them no row can be written.
func (w *Writer) askForModeColumns(t *target) error {
	for _, field := range modeFields[t.WriteMode] {
		if t.table.Find(field.Name) >= 0 {
			continue
		}
		change := schema.Change{Kind: schema.AddColumn, Table: t.table, To: modeColumn(field)}
		if why := t.whyNotAltered(field.Name); why != "" {
			return fmt.Errorf("write_mode = %s needs the column %s, and %s%s%s", t.WriteMode, field.Name, why,
				row.DDLLead, strings.Join(change.Statements(t.dialect), "; "))
		}
		w.queue(pendingChange{Change: change})
	}
	return nil
}

// refuseModeFields rejects a row that has a field in the place of a column of the write mode's.
func (t *target) refuseModeFields(shape *row.Schema) *row.Rejection {
	for position := range shape.Len() {
		if name := shape.Field(position).Name; isModeColumn(t.WriteMode, name) && !t.drops(name) {
			return row.Reject(row.BadValue, name, fmt.Sprintf("write_mode = %s has a column %s of its own; "+
				"give the field another name with FieldRename", t.WriteMode, name))
		}
	}
	return nil
}

// timeOf returns when a unit's change was made, or else when it reached Kafka.
func timeOf(unit *sink.Unit) row.Value {
	switch {
	case unit.Event != nil && unit.Event.Time != 0:
		return row.InstantValue(time.UnixMilli(unit.Event.Time))
	case unit.Record != nil && unit.Record.Timestamp.UnixMilli() > 0:
		return row.InstantValue(unit.Record.Timestamp)
	default:
		return row.InstantValue(time.Now())
	}
}

// InMode returns those of some bare keys that lead to tables of certain write modes.
func (w *Writer) InMode(topic string, keys []chain.Output, modes ...WriteMode) []chain.Output {
	return slices.DeleteFunc(slices.Clone(keys), func(key chain.Output) bool {
		mode := Mirror
		if owner := w.sink.options.Sinks[key.Sink]; owner.QueryAt == "" && owner.RouteFields == nil {
			target, _ := owner.Resolve(w.sink.options.Source, topic, key.Row, nil) // with no table, any mode will do
			mode = cmp.Or(target.WriteMode, Mirror)
		}
		return !slices.Contains(modes, mode)
	})
}
