package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/usage"
)

// This file keeps the list of the tables that a verification meets.

// tableOf returns a change's table, or nil for one that is new since the columns were settled.
func (v *verification) tableOf(ctx context.Context, change *sqlsink.Change, isVolatile func(int) bool) (*table, error) {
	name := change.Name
	if name.Name != "" {
		at, err := v.dialect.Locate(ctx, v.dbs.Rows, name)
		if err != nil {
			return nil, err
		}
		name = at.Table
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	t := v.tablesByName[name]
	switch {
	case v.isSettled && (t == nil || t.isUnmentioned):
		return nil, nil
	case t == nil:
		t = newTable(len(v.tables), name, change, isVolatile)
		v.tables = append(v.tables, t)
		v.tablesByName[name] = t
	case change.IsComputed != t.IsComputed || change.Mode != t.Mode || !slices.Equal(change.Key, t.Key):
		t.refuse("the job writes it in two ways")
	case !sameColumns(t.Table, change.Table):
		t.refuse(alteredMeanwhile)
	}
	return t, nil
}

const alteredMeanwhile = "it was altered while it was being verified; verify again"

// sameColumns reports whether two descriptions, either of which may be nil, would have values converted alike.
func sameColumns(a, b *db.Table) bool {
	if a == nil || b == nil {
		return a == b
	}
	return slices.EqualFunc(
		a.Columns,
		b.Columns,
		func(a, b db.Column) bool { return a.Name == b.Name && a.Type == b.Type },
	)
}

// addUnmentionedTables counts the rows of the job's tables that no message was read for.
func (v *verification) addUnmentionedTables(ctx context.Context) error {
	if v.request.from != nil {
		return nil
	}
	names, err := v.before.PreparedTableNames(ctx, v.dbs.Store)
	if err != nil {
		return err
	}
	for _, name := range names {
		if len(v.request.Tables) > 0 && !v.request.names(name) {
			continue
		}
		at, err := v.dialect.Locate(ctx, v.dbs.Rows, name)
		if err != nil {
			return err
		}
		if !at.Exists || v.tablesByName[at.Table] != nil {
			continue
		}
		t := &table{Layout: &sqlsink.Layout{Name: name}, number: len(v.tables), fullName: at.Table, isUnmentioned: true}
		count := v.dialect.Select(db.Query{Columns: "COUNT(*)", From: db.QuoteTable(v.dialect, name)})
		if err := v.query(ctx, db.Into(&t.counts.Unknown), count); err != nil {
			return fmt.Errorf("read table %s: %w", name, err)
		}
		v.tables = append(v.tables, t)
		v.tablesByName[at.Table] = t
	}
	return nil
}

func (v *verification) refuseIfNothingToDo() error {
	for _, name := range v.request.Tables {
		if !slices.ContainsFunc(v.tables, func(t *table) bool { return isNamed(t.fullName, name) }) {
			return usage.Errorf(
				"the job has written no table named %q; use the table's name in the sink, not in the source",
				name,
			)
		}
	}
	for _, name := range v.request.SkipColumns {
		if !slices.ContainsFunc(v.tables, func(t *table) bool { return t.hasColumn(name) }) {
			return usage.Errorf("no table that is verified has a column named %q", name)
		}
	}
	if len(v.tables) == 0 || slices.ContainsFunc(v.tables, func(t *table) bool { return t.refusal == "" }) {
		return nil
	}
	return usage.Errorf("table %s cannot be verified: %s", v.tables[0], v.tables[0].refusal)
}

// refuseChangedTables is for after the tables have been read.
func (v *verification) refuseChangedTables(ctx context.Context) error {
	for _, t := range v.tables {
		if !t.isComparable() {
			continue
		}
		now, err := v.dialect.Describe(ctx, v.dbs.Rows, t.Name)
		if err != nil {
			return err
		}
		if !sameColumns(t.Table, now) {
			t.refuse(alteredMeanwhile)
		}
		if v.wasTruncated(t, v.after) {
			t.refuse("it was truncated while it was being verified; verify again")
		}
	}
	return nil
}

func (v *verification) wasTruncated(t *table, now *progress) bool {
	for stream := range t.streams {
		if now.isTruncatedSince(v.before, v.partitions[stream-1].Topic) {
			return true
		}
	}
	return false
}

func (v *verification) reportMissingTables() error {
	for _, t := range v.tables {
		if t.Table != nil || t.refusal != "" || len(t.streams) == 0 {
			continue
		}
		t.counts.Missing++
		p := v.partitions[slices.Min(slices.Collect(maps.Keys(t.streams)))-1]
		err := v.request.Found(Finding{
			Kind: Missing, Table: t.String(), Columns: []Difference{}, Topic: p.Topic, Partition: p.Number, Offset: p.from,
			NoRepair: "the table does not exist; make it with the statement that `spillway ddl` prints",
		})
		if err != nil {
			return err
		}
	}
	return nil
}
