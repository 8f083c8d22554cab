package sqlsink

import (
	"cmp"
	"context"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// A table that the job file does not describe is made from the first rows that come for it.

// maxKeyTries is how many rows are asked for their key before a table is taken to have none.
const maxKeyTries = 8

// routedRow is a row for a target, with its unit.
type routedRow struct {
	unit *sink.Unit
	*chain.Output
}

// Draft is a table that a run would make from some rows, if it were missing.
type Draft struct {
	Table row.TableName
	// Definition is nil if the rows cannot tell it. Rejection then says why.
	Definition *db.TableDef
	Statements []string
	Rejection  *row.Rejection
	// Obstacle, unless nil, is why the run would stop once it has made the table.
	Obstacle error
}

// Drafts returns the tables that a run would make from some units. It does not ask the database.
func (w *Writer) Drafts(ctx context.Context, units []sink.Unit) ([]Draft, error) {
	var drafts []Draft
	samples, targets := w.samplesOf(units, (*target).isMadeFromRows)
	for _, t := range targets {
		def, rejection, err := w.draftTable(ctx, t, samples[t])
		if err != nil {
			return nil, err
		}
		draft := Draft{Table: t.Table, Definition: def, Rejection: rejection}
		if def != nil {
			draft.Statements = t.dialect.CreateTable(*def)
		}
		if origin := samples[t][0].unit.Event; t.needsCascades(origin) {
			if _, err := w.sink.readSchemaTopic(ctx, nil, t.Feed, origin.Server); err != nil {
				return nil, err
			}
			draft.Obstacle = t.refuseLostCascade(origin.Table)
		}
		drafts = append(drafts, draft)
	}
	return drafts, nil
}

// samplesOf returns the rows of some targets, and those targets in order. A tombstone has too few fields to count.
func (w *Writer) samplesOf(units []sink.Unit, wanted func(*target) bool) (map[*target][]routedRow, []*target) {
	samples := map[*target][]routedRow{}
	var targets []*target
	for t, s := range w.routedRows(units) {
		if !wanted(t) || s.Change == row.UpdateBefore || isTombstone(s.Output) {
			continue
		}
		if samples[t] == nil {
			targets = append(targets, t)
		}
		samples[t] = append(samples[t], s)
	}
	return samples, targets
}

func isTombstone(out *chain.Output) bool {
	return out.Schema == format.BareKey || out.Details != nil && out.Details.Tombstone
}

// draftMissing drafts the tables that are missing, or have not been looked for yet, and leaves them to Prepare.
func (w *Writer) draftMissing(ctx context.Context, units []sink.Unit) error {
	samples, targets := w.samplesOf(units, func(t *target) bool {
		return t.isMadeFromRows() && (t.absentIn != nil || slices.Contains(w.unprepared, t))
	})
	for _, t := range targets {
		def, rejection, err := w.draftTable(ctx, t, samples[t])
		if err != nil {
			return err
		}
		t.draft = nil
		t.whyAbsent = rejection
		why := w.sink.refusals.Reason(t.Table, "")
		if w.sink.isDryRun {
			why = "a dry run creates no table; run the job, or apply `spillway ddl`"
		}
		switch {
		case def == nil:
		case why != "":
			rejection := row.Reject(row.NoRoute, "", "table "+t.String()+" does not exist, and "+why)
			t.whyAbsent = withCure(rejection, t.dialect.CreateTable(*def))
		default:
			t.draft = def
			if t.absentIn != nil {
				delete(w.absent, t.Table)
				w.unprepared = append(w.unprepared, t)
			}
		}
	}
	return nil
}

func (w *Writer) draftTable(ctx context.Context, t *target, samples []routedRow) (*db.TableDef, *row.Rejection, error) {
	first, key, rejection, err := w.findKey(ctx, t, samples)
	if rejection != nil || err != nil {
		return nil, t.cannotBeMade(rejection), err
	}
	def := &db.TableDef{Name: t.Table, PrimaryKey: make([]string, len(key))}
	for _, f := range t.fieldsToStore(first, key, samples) {
		place := slices.Index(key, f.Name)
		column, rejection := w.columnFor(t, f.Field, f.value, first.unit.Event, place >= 0)
		switch {
		case place >= 0 && (rejection != nil || column == nil):
			rejection = cmp.Or(rejection, row.Reject(row.MissingKey, f.Name, "it has no value"))
			rejection.Message = "the type of its key " + f.Name + " is unknown: " + rejection.Message
			return nil, t.cannotBeMade(rejection), nil
		case column == nil: // it is added once a value tells its type
			continue
		case len(def.Columns) >= t.maxColumns(f.Field):
			return nil, t.cannotBeMade(row.Reject(row.TooLarge, "", "it would have more columns than max_columns")), nil
		}
		column.Name = schema.ColumnName(t.dialect.Abilities(), column.Name, def.Columns)
		def.Columns = append(def.Columns, schema.MakeFit(*column, def.Columns))
		if place >= 0 {
			def.PrimaryKey[place] = column.Name
		}
	}
	if missing := slices.Index(def.PrimaryKey, ""); missing >= 0 {
		return nil, t.cannotBeMade(row.Reject(row.MissingKey, key[missing], "its key "+key[missing]+" is not a field")), nil
	}
	if len(def.Columns) == 0 {
		return nil, t.cannotBeMade(row.Reject(row.NoRoute, "", "no field of the row has a type or a value")), nil
	}
	giveKeyRoom(def)
	if t.owner.NoIndexes {
		def.PrimaryKey = nil
	}
	adaptToMode(def, t.WriteMode)
	return def, nil, nil
}

// cannotBeMade completes a rejection, which may be nil.
func (t *target) cannotBeMade(why *row.Rejection) *row.Rejection {
	if why == nil {
		return nil
	}
	rejection := *why
	rejection.Message = "table " + t.String() + " cannot be made, because " + why.Message
	if why.Code == row.MissingKey {
		rejection.Message += "; set primary_keys, or create the table"
	}
	return &rejection
}

func giveKeyRoom(def *db.TableDef) {
	key := slices.DeleteFunc(slices.Clone(def.Columns), func(column db.Column) bool { return !column.Hints.Indexed })
	for i := range def.Columns {
		if column := &def.Columns[i]; column.Hints.Indexed {
			column.Hints.KeyRoom = schema.KeyRoom(key)
		}
	}
}

// findKey returns the names of the key's fields, and the row to make the table from. A row with a key is preferred, so
// that one stray message does not make a table without.
func (w *Writer) findKey(
	ctx context.Context, t *target, samples []routedRow,
) (first routedRow, key []string, rejection *row.Rejection, err error) {
	if !t.OwnKey {
		for _, name := range t.Keys {
			position, _ := openCopy(samples[0].Schema).Find(name)
			if position >= 0 {
				name = samples[0].Schema.Field(position).Name
			}
			key = append(key, name)
		}
		return samples[0], key, nil, t.refuseHiddenKey(key)
	}
	for _, s := range samples[:min(len(samples), maxKeyTries)] {
		key, failure, err := w.sourceKeyOf(ctx, t, s)
		if key != nil || err != nil {
			return s, key, nil, err
		}
		rejection = cmp.Or(rejection, failure)
	}
	return samples[0], nil, rejection, nil
}

// sourceKeyOf returns the fields that the source's key has become, whatever the transforms call them.
func (w *Writer) sourceKeyOf(ctx context.Context, t *target, s routedRow) ([]string, *row.Rejection, error) {
	if s.unit.Record == nil {
		return nil, nil, nil
	}
	feed := w.sink.options.Source.FeedOf(s.unit.Topic)
	if w.keyReaders[feed] == nil {
		w.keyReaders[feed] = format.New(w.sink.options.Source.Feeds[feed].Format)
	}
	names, rejection, err := w.keyReaders[feed].KeyNames(ctx, s.unit.Record)
	if rejection != nil || err != nil {
		return nil, rejection, err
	}
	if err := t.refuseHiddenKey(names); err != nil {
		return nil, nil, err
	}
	for i, name := range names {
		position := fieldFrom(s.Schema, name)
		switch {
		case position >= 0 && !t.sink.options.Source.Ignores(s.Schema.Field(position).Name):
			names[i] = s.Schema.Field(position).Name
		case s.unit.Event != nil: // any other message's key may hold fields of its own
			return nil, row.Reject(row.MissingKey, name, "the row lacks "+name+", which is in its source's key"), nil
		}
	}
	return names, nil, t.refuseHiddenKey(names)
}

// fieldFrom returns the position of the field that a source's column has become, or -1.
func fieldFrom(shape *row.Schema, column string) int {
	named, _ := openCopy(shape).Find(column)
	comesFrom := func(position int) bool {
		source := shape.Field(position).Type.Source
		return source != nil && source.Name == column
	}
	if named >= 0 && comesFrom(named) {
		return named
	}
	for position := range shape.Len() {
		if comesFrom(position) {
			return position
		}
	}
	return named
}

// sampledField is a field with one of its values, which may be missing.
type sampledField struct {
	row.Field
	value row.Value
}

// fieldsToStore returns the fields of a row that get columns, after any part of the key that only the record's key has.
func (t *target) fieldsToStore(first routedRow, key []string, samples []routedRow) (fields []sampledField) {
	for _, name := range key {
		if slices.Contains(first.Schema.Names(), name) || first.Details == nil || first.Details.Key == nil {
			continue
		}
		recordKey := first.Details.Key
		position, _ := recordKey.Schema.Find(name)
		if recordKey.Schema == format.BareKey && len(key) == 1 {
			position = 0
		}
		if position >= 0 {
			field := recordKey.Schema.Field(position)
			field.Name = name
			fields = append(fields, sampledField{field, recordKey.Values[position]})
		}
	}
	for position := range first.Schema.Len() {
		f := sampledField{first.Schema.Field(position), first.Values[position]}
		for i := 0; f.value.IsMissing() && i < len(samples); i++ {
			if samples[i].Schema == first.Schema {
				f.value = samples[i].Values[position]
			}
		}
		if !t.drops(f.Name) && !t.isDeletedMark(f.Name) && !isModeColumn(t.WriteMode, f.Name) {
			fields = append(fields, f)
		}
	}
	return fields
}
