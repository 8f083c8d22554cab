package starter

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/schema/convert"
	"github.com/spillway/spillway/internal/usage"
)

// compare notes where the sample and an existing table disagree.
func (d *draft) compare(found *findings, table *db.Table, j *config.Job) error {
	d.LikelyKey = table.Names(table.PrimaryKey)
	if err := d.chooseKey(d.LikelyKey); err != nil {
		return err
	}
	for _, name := range d.PrimaryKeys {
		if table.Find(name) < 0 {
			return usage.Errorf("--primary-keys: table %s has no column %q", table.Name, name)
		}
	}
	if found.rows == 0 {
		d.note("The topic has no row to compare with the table, so the job reads %s. --format chooses another.", d.Encoding)
		return nil
	}
	filled := make([]int, len(table.Columns))
	var unknown []string
	for _, f := range found.fields {
		position := table.Find(f.name)
		if position < 0 && d.IsFlattened && f.name == event.DeletedField {
			continue
		}
		if position < 0 {
			unknown = append(unknown, db.CutChars(f.name, 64))
			d.suggestIgnoring(f.name)
			continue
		}
		filled[position] += len(f.values)
		if repeats := f.repeats(); repeats > 0 && d.PrimaryKeys == nil && slices.Equal(table.PrimaryKey, []int{position}) {
			d.note("%d sampled rows repeat the key %s, and will be dead letters. If they are updates, set primary_keys.",
				repeats, f.name)
		}
		column := &table.Columns[position]
		misfits := 0
		for _, v := range f.values {
			if _, fits := convert.ForColumn(j.Coercer, v, column); !fits && !column.Generated {
				misfits++
			}
		}
		if misfits > 0 {
			d.note("%d of %d sampled rows have a value that %s (%s) cannot hold, and will be dead letters.", misfits, found.rows,
				column.Name, column.Type)
		}
	}
	if slices.ContainsFunc(table.PrimaryKey, func(position int) bool { return filled[position] == 0 }) {
		d.LikelyKey = nil // rows cannot be upserted by a key that the table gives them
	}
	if unknown != nil {
		consequence := "Rows with them will be dead letters, until you add the columns or a FieldRename renames them"
		if d.hasChanges() {
			consequence = "The job will add the columns, if it may alter the table"
		}
		d.note("The table has no column for %s. %s. ignore_fields drops them on purpose.", strings.Join(unknown, ", "),
			consequence)
	}
	for i, column := range table.Columns {
		if lacking := found.rows - filled[i]; lacking > 0 && column.Default == db.NoDefault && !column.Generated &&
			!found.tooWide {
			d.note("%d of %d sampled rows have nothing for %s, which is NOT NULL with no default.", lacking, found.rows,
				column.Name)
		}
	}
	return nil
}
