package sqlsink

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// sortItems puts the items of independent targets in the one order that all writers use: by table, and then by
// key where that cannot change the result. It reports whether every stored row will be locked in that order.
func (w *Writer) sortItems() (inLockOrder bool) {
	if len(w.touched) > 1 {
		w.groupByTable()
	}
	if w.sink.dialect.Abilities().SingleWriter {
		return true
	}
	inLockOrder = true
	for items := range byTarget(w.items) {
		if onlyInserts(items) {
			continue
		}
		t := items[0].ops[0].to
		if !t.keysAreIndependent(items) {
			inLockOrder = false
			continue
		}
		slices.SortFunc(items, func(a, b item) int {
			return cmp.Or(t.compareKeys(a.ops[0].values, b.ops[0].values), a.position-b.position)
		})
		inLockOrder = inLockOrder && t.isOnePass(items)
	}
	return inLockOrder
}

// groupByTable is a stable sort of the items by their tables' names, which differ.
func (w *Writer) groupByTable() {
	next := make(map[*target]int, len(w.touched))
	for i := range w.items {
		next[w.items[i].ops[0].to]++
	}
	start := 0
	byName := func(a, b *target) int { return strings.Compare(a.Table.Name, b.Table.Name) }
	for _, t := range slices.SortedFunc(maps.Keys(next), byName) {
		count := next[t]
		next[t] = start
		start += count
	}
	for _, it := range slices.Clone(w.items) {
		w.items[next[it.ops[0].to]] = it
		next[it.ops[0].to]++
	}
}

// keysAreIndependent reports whether items with different keys may pass each other, and we can tell which differ.
func (t *target) keysAreIndependent(items []item) bool {
	if t.rowsInteract || t.table.Triggers != db.NoTriggers {
		return false
	}
	for i := range items {
		o := &items[i].ops[0]
		if len(items[i].ops) > 1 || o.old != nil || t.generatesID(o) {
			return false
		}
		for _, column := range t.key {
			if _, sure := hashValue(o.values[column], &t.table.Columns[column]); !sure {
				return false
			}
		}
	}
	return true
}

// isOnePass reports whether sorted items lock their rows as they come. Only upserts of the same columns do:
// other changes go in statements of their own, or lock rows in the order in which the server finds them.
func (t *target) isOnePass(items []item) bool {
	want := signature{to: t, action: upsert, omitted: items[0].ops[0].omitted}
	for i := range items {
		if signatureOf(&items[i].ops[0]) != want {
			return false
		}
	}
	return t.hasUniqueKey && t.version < 0
}

// compareKeys is 0 for keys that the server may take for equal. The hashes of their values must be sure.
func (t *target) compareKeys(a, b []row.Value) int {
	for _, column := range t.key {
		if order := compareKeyPart(a[column], b[column], &t.table.Columns[column]); order != 0 {
			return order
		}
	}
	return 0
}

func compareKeyPart(a, b row.Value, column *db.Column) int {
	switch column.Class {
	case db.Integer, db.Boolean, db.Decimal:
		if a.Kind() == row.Decimal || b.Kind() == row.Decimal {
			return row.CompareNumbers(a.Text(), b.Text())
		}
		return cmp.Compare(a.Int(), b.Int())
	case db.Date, db.DateTime, db.Instant:
		return a.Time().Compare(b.Time())
	case db.Binary:
		return strings.Compare(a.Text(), b.Text())
	default:
		if column.ExactText && column.Class != db.UUID {
			return strings.Compare(strings.TrimRight(a.Text(), " "), strings.TrimRight(b.Text(), " "))
		}
		return compareFolded(strings.TrimRight(a.Text(), " "), strings.TrimRight(b.Text(), " "))
	}
}

// compareFolded compares ASCII texts without regard to case, and makes no copy of them.
func compareFolded(a, b string) int {
	for i := range min(len(a), len(b)) {
		if order := cmp.Compare(unicode.ToLower(rune(a[i])), unicode.ToLower(rune(b[i]))); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a), len(b))
}
