package dlq

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/row"
)

// errorTable writes letters to whichever of the schema's columns a user's table has.
type errorTable struct {
	name      row.TableName
	renamed   ColumnNames
	dataChars int
	catalog   atomic.Pointer[schema.Catalog]
	// layout is for the table as it was last seen.
	layout atomic.Pointer[tableLayout]
}

type tableLayout struct {
	table   *db.Table
	names   []string
	sources []column
	targets []*db.Column
	noLoad  bool
	// noRollback is a table that would keep a letter whose transaction was undone.
	noRollback bool
}

// CheckErrorTable reports whether an error table exists, and fails if it could not take letters.
func CheckErrorTable(ctx context.Context, pool *db.Pool, name row.TableName, renamed ColumnNames) (bool, error) {
	layout, err := (&errorTable{name: name, renamed: renamed}).describe(ctx, pool)
	if db.IsNoTable(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if err := pool.Try(ctx, pool.Dialect().TrialInsert(name, layout.names)); err != nil {
		return true, fmt.Errorf("error table %s: %w", name, err)
	}
	return true, nil
}

func (t *errorTable) create(ctx context.Context, pool *db.Pool) error {
	if exists, err := CheckErrorTable(ctx, pool, t.name, t.renamed); exists || err != nil {
		return err
	}
	return pool.WithSchemaLock(ctx,
		func(conn *db.Tx) error { return db.CreateMissing(ctx, conn, ErrorTableDef(t.name, t.renamed)) })
}

func (t *errorTable) describe(ctx context.Context, q db.Querier) (*tableLayout, error) {
	table, err := q.Dialect().Describe(ctx, q, t.name)
	if err != nil {
		return nil, err
	}
	return t.layoutOf(table)
}

// lock keeps the table from changing in a transaction, and returns its layout.
func (t *errorTable) lock(ctx context.Context, tx *db.Tx) (*tableLayout, error) {
	t.catalog.CompareAndSwap(nil, schema.NewCatalog(tx.Dialect()))
	explain := func(err error) error { return t.explain(tx.Dialect(), err) }
	tables, err := t.catalog.Load().LockLater(ctx, tx, explain, t.name)
	if err != nil {
		return nil, err
	}
	return t.layoutOf(tables[0])
}

func (t *errorTable) layoutOf(table *db.Table) (*tableLayout, error) {
	if layout := t.layout.Load(); layout != nil && layout.table == table {
		return layout, nil
	}
	for _, c := range columns {
		if name, renamed := t.renamed[c.name]; renamed &&
			!slices.ContainsFunc(table.Columns, func(own db.Column) bool { return strings.EqualFold(own.Name, name) }) {
			return nil, retry.Permanent(
				fmt.Errorf("error table %s has no column %s, which column_names gives for %s", t.name, name, c.name),
			)
		}
	}
	layout := &tableLayout{table: table, noLoad: table.NoLoad, noRollback: table.NoRollback != ""}
	for i := range table.Columns {
		target := &table.Columns[i]
		source := slices.IndexFunc(columns,
			func(c column) bool { return strings.EqualFold(t.renamed.Of(c.name), target.Name) })
		switch {
		case source >= 0 && !target.Generated && !target.Identity:
			layout.names = append(layout.names, target.Name)
			layout.sources = append(layout.sources, columns[source])
			layout.targets = append(layout.targets, target)
		case target.Default == db.NoDefault && !target.Generated && table.Triggers == db.NoTriggers:
			return nil, retry.Permanent(
				fmt.Errorf("error table %s: column %s is NOT NULL with no default, and letters have no such column", t.name,
					target.Name),
			)
		}
	}
	if !slices.ContainsFunc(layout.sources, func(c column) bool { return c.name == "error_message" }) {
		return nil, retry.Permanent(
			fmt.Errorf(
				"%s is not an error table: it has no column error_message; name a table that does not exist to have one made",
				t.name),
		)
	}
	t.layout.Store(layout)
	return layout, nil
}

// write inserts letters. Where error_id is a unique key, a letter that is already there stays as it is.
func (t *errorTable) write(ctx context.Context, q *db.Tx, letters []*Letter) error {
	err := t.insert(ctx, q, letters)
	if err == nil || db.IsEarlier(err) {
		return err
	}
	return t.explain(q.Dialect(), err)
}

func (t *errorTable) explain(d db.Dialect, err error) error {
	if rowErr := d.RowError(err); rowErr != nil { // the server's words may quote the letter
		return fmt.Errorf("error table %s refuses a letter: %s (error %s) %s", t.name, rowErr.Code, rowErr.Native,
			strings.Join(rowErr.Columns, ", "))
	}
	return fmt.Errorf("error table %s: %w", t.name, err)
}

func (t *errorTable) insert(ctx context.Context, q *db.Tx, letters []*Letter) error {
	layout, err := t.lock(ctx, q)
	if err != nil {
		return cmp.Or(q.Confirm(ctx), err) // the table may have been mended
	}
	var key []string
	if id := slices.IndexFunc(layout.sources, func(c column) bool { return c.name == idColumn }); id >= 0 {
		key = layout.names[id : id+1]
	}
	// Three long texts, each perhaps doubled by escapes, must fit in one statement.
	maxText := q.Dialect().MaxStatement() / 16
	table := db.Untyped(t.name, layout.names)
	table.NoLoad = layout.noLoad
	explain := func(err error) error { return t.explain(q.Dialect(), err) }
	var rows [][]row.Value
	size := 0
	for place, l := range letters {
		values := make([]row.Value, len(layout.names))
		for i, source := range layout.sources {
			values[i] = t.fit(l, source, layout.targets[i], maxText)
			if values[i].Kind() == row.String {
				size += len(values[i].Text())
			}
		}
		rows = append(rows, values)
		if size < pageBytes && place < len(letters)-1 {
			continue
		}
		if err := db.LoadOrInsert(ctx, q, table, rows, key, explain); err != nil {
			return err
		}
		rows = rows[:0]
		size = 0
	}
	return nil
}

// fit returns a letter's value in a form that the column cannot refuse.
func (t *errorTable) fit(l *Letter, source column, target *db.Column, maxBytes int) row.Value {
	chars := math.MaxInt32
	if target.MaxChars > 0 {
		chars = int(target.MaxChars)
	}
	if target.MaxBytes > 0 {
		maxBytes = min(maxBytes, int(target.MaxBytes))
	}
	lacks := target.Charset.Lacks
	if target.Charset == db.OtherCharset {
		lacks = db.ASCII.Lacks
		maxBytes /= utf8.UTFMax // such a set may take four bytes even for ASCII
	}
	v := source.value(l)
	if source.name == originalDataColumn {
		if data, present := l.originalData(min(t.dataChars, chars, maxBytes), lacks); present {
			v = row.StringValue(data)
		}
	}
	switch v.Kind() {
	case row.String:
		text := db.CutChars(v.Text(), chars)
		if target.Charset != db.Unicode {
			text = strings.Map(func(r rune) rune {
				if lacks(r) {
					return '?'
				}
				return r
			}, text)
		}
		return row.StringValue(db.CutBytes(text, maxBytes))
	case row.Instant:
		return fitTime(v.Time(), target, l.Occurred)
	case row.Null:
		if !target.Nullable && target.Class == db.Text {
			return row.StringValue("")
		} else if !target.Nullable && source.kind.Class == db.DateTime {
			return fitTime(l.Occurred, target, l.Occurred)
		}
	default:
	}
	return v
}

// fitTime cuts a time rather than let the server round it into the future.
func fitTime(t time.Time, target *db.Column, fallback time.Time) row.Value {
	isWellWithin := t.After(target.Earliest.Add(time.Second)) && t.Before(target.Latest.Add(-time.Second))
	if !target.Latest.IsZero() && !isWellWithin {
		if target.Nullable {
			return row.NullValue()
		}
		t = fallback
	}
	if target.Class == db.Integer {
		return row.IntValue(t.UnixMilli())
	}
	t = t.Truncate(time.Second / time.Duration(math.Pow10(min(target.Scale, 3))))
	if target.Class == db.Instant {
		return row.InstantValue(t)
	}
	return row.TimestampValue(t.UTC())
}
