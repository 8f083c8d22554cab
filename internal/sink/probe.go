package sink

import (
	"context"
	"database/sql"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// probePause is how long a failed probe, as for lack of the SELECT privilege, makes us do without.
const probePause = time.Minute

func (w *Writer) canProbe() bool {
	return !w.sink.templated() && !w.table.NoProbe && len(w.table.UniqueKeys)+len(w.table.ForeignKeys) > 0 && time.Now().After(w.noProbeUntil)
}

// probe foretells which items have a duplicate key or lack a parent, with one query for each key.
//
// Keys are compared here byte for byte, and the server's equality is wider. So a match proves a
// duplicate, while what is missed is left to fail on the server.
func (w *Writer) probe(ctx context.Context, tx *sqldb.Tx, items []item) error {
	if !w.canProbe() {
		return nil
	}
	w.probed = true
	if err := w.probeKeys(ctx, tx, items); err != nil {
		w.noProbeUntil = time.Now().Add(probePause)
		return ErrRestart
	}
	for i := range w.table.UniqueKeys {
		w.findTwins(items, &w.table.UniqueKeys[i])
	}
	return nil
}

func (w *Writer) probeKeys(ctx context.Context, tx *sqldb.Tx, items []item) error {
	first, second := w.probeDuplicates, w.probeParents
	if w.sink.settings.SkipDuplicates {
		first, second = second, first // a row with no parent is not merely a duplicate
	}
	if err := first(ctx, tx, items); err != nil {
		return err
	}
	return second(ctx, tx, items)
}

func (w *Writer) probeDuplicates(ctx context.Context, tx *sqldb.Tx, items []item) error {
	for i := range w.table.UniqueKeys {
		key := &w.table.UniqueKeys[i]
		stored, err := w.lookUp(ctx, tx, items, key, w.table.Name, w.table.Names(key.Columns))
		if err != nil {
			return err
		}
		if len(stored) == 0 {
			continue
		}
		w.eachKey(items, key, func(it *item, _ []row.Value, encoded []byte) {
			if stored[string(encoded)] && w.foretell(it, w.duplicateDecides(it)) {
				w.condemnDuplicate(it, key)
			}
		})
	}
	return nil
}

func (w *Writer) probeParents(ctx context.Context, tx *sqldb.Tx, items []item) error {
	// When skipping, a duplicate key that the probe misses may be what the server meets first.
	certain := w.table.Triggers == sqldb.NoTriggers && !w.sink.settings.SkipDuplicates
	for i := range w.table.ForeignKeys {
		key := &w.table.ForeignKeys[i]
		if w.isOwnParent(key) {
			continue // the parent may be in this very batch
		}
		stored, err := w.lookUp(ctx, tx, items, &key.Key, key.Parent, key.ParentColumns)
		if err != nil {
			return err
		}
		// Only integers have one spelling, so that no match proves no parent.
		exact := !slices.ContainsFunc(key.Columns, func(column int) bool { return w.table.Columns[column].Class != sqldb.Integer })
		w.eachKey(items, &key.Key, func(it *item, values []row.Value, encoded []byte) {
			if !stored[string(encoded)] && w.foretell(it, certain && exact) {
				w.condemn(it, w.keyRejection(row.ForeignKey, &key.Key, values, missingParent(key)))
			}
		})
	}
	return nil
}

// isOwnParent ignores case, as some servers do in the names of tables.
func (w *Writer) isOwnParent(key *sqldb.ForeignKey) bool {
	return strings.EqualFold(key.Parent.Name, w.table.Name.Name)
}

// foretell notes that an item is expected to fail, and reports whether it may be judged without the server.
func (w *Writer) foretell(it *item, certain bool) bool {
	w.probeFor = probeMemory
	if certain && len(it.rows) == 1 {
		return true
	}
	it.suspect = true
	return false
}

// findTwins marks the items that repeat the key of an earlier one.
func (w *Writer) findTwins(items []item, key *sqldb.Key) {
	first := make(map[string]*item, len(items))
	w.eachKey(items, key, func(it *item, _ []row.Value, encoded []byte) {
		switch earlier := first[string(encoded)]; {
		case earlier == nil:
			first[string(encoded)] = it
		// Skipping may land some rows of an item and not others, so such an item proves nothing.
		case w.foretell(it, w.duplicateDecides(it) && len(earlier.rows) == 1):
			it.twin, it.twinKey = earlier, key
			w.releaseTwins(it)
		}
	})
}

// releaseTwins lets the server judge the items that were counted as duplicates of one that will not land.
func (w *Writer) releaseTwins(failed *item) {
	if !w.probed {
		return
	}
	for i := range w.items {
		if it := &w.items[i]; it.twin == failed {
			it.twin = nil
		}
	}
}

// eachKey visits the rows of live items that give every column of a key a comparable value.
func (w *Writer) eachKey(items []item, key *sqldb.Key, visit func(it *item, values []row.Value, encoded []byte)) {
	for _, column := range key.Columns {
		if !isComparable(w.table.Columns[column].Class) {
			return
		}
	}
	var encoded, text []byte
	for i := range items {
		it := &items[i]
		for _, values := range it.rows {
			if !it.live() || slices.ContainsFunc(key.Columns, func(column int) bool { return values[column].IsMissing() }) {
				continue
			}
			encoded = encoded[:0]
			for _, column := range key.Columns {
				if v := values[column]; v.Kind() == row.Instant {
					text = sqldb.AppendTime(text[:0], v)
				} else {
					text = v.AppendText(text[:0])
				}
				encoded = appendKeyPart(encoded, text)
			}
			visit(it, values, encoded)
		}
	}
}

func isComparable(class sqldb.Class) bool {
	return class != sqldb.Other && class != sqldb.Float && class != sqldb.Bits
}

func appendKeyPart(encoded, part []byte) []byte {
	return append(binary.AppendUvarint(encoded, uint64(len(part))), part...)
}

// lookUp returns those values of the items' key that a table holds in the named columns.
func (w *Writer) lookUp(ctx context.Context, tx *sqldb.Tx, items []item, key *sqldb.Key, table job.TableName, columns []string) (map[string]bool, error) {
	d := w.sink.dialect
	list := sqldb.QuoteAll(d, columns)
	head := "SELECT " + list + " FROM " + sqldb.QuoteTable(d, table) + " WHERE (" + list + ") IN ("
	var lists []string
	var tuples []byte
	tuple := make([]row.Value, len(columns))
	w.eachKey(items, key, func(_ *item, values []row.Value, _ []byte) {
		for i, column := range key.Columns {
			tuple[i] = values[column]
		}
		if tuples = append(sqldb.AppendTuple(tuples, d, tuple), ','); len(tuples) > sqldb.StatementSize(d)/4 {
			lists, tuples = append(lists, string(tuples)), tuples[:0]
		}
	})
	if len(tuples) > 0 {
		lists = append(lists, string(tuples))
	}

	stored := map[string]bool{}
	parts, targets := make([]sql.RawBytes, len(columns)), make([]any, len(columns))
	for i := range parts {
		targets[i] = &parts[i]
	}
	for _, tuples := range lists {
		err := sqldb.Select(ctx, tx, func(rows *sql.Rows) error {
			err := rows.Scan(targets...)
			var encoded []byte
			for _, part := range parts {
				encoded = appendKeyPart(encoded, part)
			}
			stored[string(encoded)] = true
			return err
		}, head+strings.TrimSuffix(tuples, ",")+")")
		if err != nil {
			return nil, err
		}
	}
	return stored, nil
}
