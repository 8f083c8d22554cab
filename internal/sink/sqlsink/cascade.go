package sqlsink

import (
	"context"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// MySQL does not log what its foreign keys cascade to, so the target's keys must do the same. That needs the parent
// row to be there, and to be updated in place.

// repeatsCascade reports whether the target's foreign keys act on the op's change now.
func (r *tableWrite) repeatsCascade(o *op) bool {
	return o.unit.HidesCascades && o.to.cascades != nil && !r.keysAreOff
}

// refuseOrphans is for a delete or a key change that has found no row under a key. If children refer to that key,
// the source has changed them and the target could not.
func (r *tableWrite) refuseOrphans(ctx context.Context, o *op, key []row.Value) (*db.RowError, error) {
	if !r.repeatsCascade(o) {
		return nil, nil
	}
	for _, l := range o.to.cascades {
		found, err := r.hasChildren(ctx, o.to, l, key)
		if err != nil {
			return nil, err
		}
		if found {
			return cascadeError(
				"the table does not have this row, so the change cannot cascade to its children in " + l.Child.Name +
					"; replay it together with the row's earlier letter",
			), nil
		}
	}
	return nil, nil
}

func (r *tableWrite) hasChildren(ctx context.Context, t *target, l link, parent []row.Value) (bool, error) {
	child, err := r.sink.catalog.Describe(ctx, r.tx, l.Child)
	if err != nil {
		return false, err
	}
	var references []string
	for _, key := range child.ForeignKeys {
		var terms []string
		for i, name := range key.ParentColumns {
			if position := t.table.Find(name); position >= 0 && !parent[position].IsMissing() {
				column := t.dialect.Quote(child.Columns[key.Columns[i]].Name)
				terms = append(terms, column+" = "+string(t.dialect.AppendLiteral(nil, parent[position])))
			}
		}
		if t.isParentOf(&key) && len(terms) == len(key.Columns) {
			references = append(references, strings.Join(terms, " AND "))
		}
	}
	if references == nil {
		return false, nil
	}
	var count int64
	query := t.dialect.Select(db.Query{
		Columns: "COUNT(*)", From: db.QuoteTable(t.dialect, l.Child), Where: strings.Join(references, " OR "),
	})
	err = db.Select(ctx, r.tx, db.Into(&count), query)
	return count > 0, err
}

// clearNewKey removes the row that has the key which a parent moves to, and leaves its children for the parent.
// That row is the parent itself, if a connector that has restarted sends its insert and its move a second time.
func (r *tableWrite) clearNewKey(ctx context.Context, o *op) (rowErr *db.RowError, err error) {
	occupant := op{to: o.to, unit: o.unit, change: row.UpdateBefore, action: remove, values: o.values}
	err = r.sink.withoutKeys(ctx, r.tx, func() (err error) {
		_, rowErr, err = r.try(ctx, remove, &occupant)
		return err
	})
	return rowErr, err
}

func cascadeError(message string) *db.RowError {
	return &db.RowError{Code: row.ForeignKey, Rejection: row.Reject(row.ForeignKey, "", message)}
}
