package sqlsink

import (
	"context"
	"database/sql"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// probePause is how long a failed probe, as for lack of the SELECT privilege, makes us do without.
const probePause = time.Minute

func (r *tableWrite) canProbe() bool {
	return r.into != nil && !r.into.templated() && !r.into.table.NoProbe &&
		len(r.into.table.UniqueKeys)+len(r.into.table.ForeignKeys) > 0 &&
		time.Now().After(r.noProbeUntil)
}

// probe foretells which items have a duplicate key or lack a parent, with one query for each key.
//
// Keys are compared here byte for byte, and the server's equality is wider. So a match proves a
// duplicate, while what is missed is left to fail on the server.
func (r *tableWrite) probe(ctx context.Context, items []item) error {
	if !r.canProbe() {
		return nil
	}
	r.probed = true
	if err := r.probeKeys(ctx, items); err != nil {
		r.noProbeUntil = time.Now().Add(probePause)
		return ErrRestart
	}
	for i := range r.into.table.UniqueKeys {
		r.findDuplicates(items, &r.into.table.UniqueKeys[i])
	}
	return nil
}

func (r *tableWrite) probeKeys(ctx context.Context, items []item) error {
	first := r.probeDuplicates
	second := r.probeParents
	if r.into.skipDuplicates {
		first, second = second, first // a row with no parent is not merely a duplicate
	}
	if err := first(ctx, items); err != nil {
		return err
	}
	return second(ctx, items)
}

func (r *tableWrite) probeDuplicates(ctx context.Context, items []item) error {
	for i := range r.into.table.UniqueKeys {
		key := &r.into.table.UniqueKeys[i]
		stored, err := r.lookUp(ctx, items, key, r.into.table.Name, r.into.table.Names(key.Columns))
		if err != nil {
			return err
		}
		if len(stored) == 0 {
			continue
		}
		r.eachKey(items, key, func(it *item, _ []row.Value, encoded []byte) {
			if stored[string(encoded)] && r.predict(it, r.into.duplicateDecides(it)) {
				r.into.rejectDuplicate(it, key)
			}
		})
	}
	return nil
}

func (r *tableWrite) probeParents(ctx context.Context, items []item) error {
	if r.keysAreOff {
		return nil
	}
	// When skipping, a duplicate key that the probe misses may be what the server finds first.
	certain := r.into.table.Triggers == db.NoTriggers && !r.into.skipDuplicates
	for i := range r.into.table.ForeignKeys {
		key := &r.into.table.ForeignKeys[i]
		if r.into.isParentOf(key) {
			continue // the parent may be in this very batch
		}
		stored, err := r.lookUp(ctx, items, &key.Key, key.Parent, key.ParentColumns)
		if err != nil {
			return err
		}
		// A miss proves that the parent is absent only for an integer key. Other types may match in another spelling.
		exact := !slices.ContainsFunc(key.Columns,
			func(column int) bool { return r.into.table.Columns[column].Class != db.Integer })
		r.eachKey(items, &key.Key, func(it *item, values []row.Value, encoded []byte) {
			if !stored[string(encoded)] && r.predict(it, certain && exact && !key.HidesRows) {
				r.into.reject(it, r.into.keyRejection(row.ForeignKey, &key.Key, values, missingParent(key)))
			}
		})
	}
	return nil
}

// predict notes that an item is expected to fail, and reports whether it may be judged without the server.
func (r *tableWrite) predict(it *item, certain bool) bool {
	r.probeFor = probeMemory
	if certain && len(it.ops) == 1 {
		return true
	}
	it.suspect = true
	return false
}

// findDuplicates marks the items that repeat the key of an earlier one.
func (r *tableWrite) findDuplicates(items []item, key *db.Key) {
	first := make(map[string]*item, len(items))
	r.eachKey(items, key, func(it *item, _ []row.Value, encoded []byte) {
		switch earlier := first[string(encoded)]; {
		case earlier == nil:
			first[string(encoded)] = it
		// Skipping may write some rows of an item and not others, so such an item proves nothing.
		case r.predict(it, r.into.duplicateDecides(it) && len(earlier.ops) == 1):
			it.duplicateOf = earlier
			it.duplicateKey = key
			r.releaseDuplicates(it)
		}
	})
}

// releaseDuplicates lets the server judge the items that were counted as duplicates of one that will not be written.
func (r *tableWrite) releaseDuplicates(failed *item) {
	if !r.probed {
		return
	}
	for i := range r.items {
		if it := &r.items[i]; it.duplicateOf == failed {
			it.duplicateOf = nil
		}
	}
}

// eachValue visits the rows of live items that give every column of a key a comparable value.
func (r *tableWrite) eachValue(items []item, key *db.Key, visit func(it *item, values []row.Value)) {
	if slices.ContainsFunc(
		key.Columns, func(column int) bool { return !isComparable(r.into.table.Columns[column].Class) },
	) {
		return
	}
	for i := range items {
		it := &items[i]
		for k := range it.ops {
			values := it.ops[k].values
			if it.live() && !slices.ContainsFunc(key.Columns, func(column int) bool { return values[column].IsMissing() }) {
				visit(it, values)
			}
		}
	}
}

// eachKey is eachValue with the key as lookUp encodes it.
func (r *tableWrite) eachKey(items []item, key *db.Key, visit func(it *item, values []row.Value, encoded []byte)) {
	var encoded, text []byte
	r.eachValue(items, key, func(it *item, values []row.Value) {
		encoded = encoded[:0]
		for _, column := range key.Columns {
			if v := values[column]; v.Kind() == row.Instant {
				text = db.AppendTime(text[:0], v)
			} else {
				text = v.AppendText(text[:0])
			}
			encoded = appendKeyPart(encoded, text)
		}
		visit(it, values, encoded)
	})
}

func isComparable(class db.Class) bool {
	return class != db.Other && class != db.Float && class != db.Bits && class != db.BitString && class != db.Array &&
		class != db.JSON
}

func appendKeyPart(encoded, part []byte) []byte {
	return append(binary.AppendUvarint(encoded, uint64(len(part))), part...)
}

// conditions returns what follows the key's columns in the queries for the items' values of it.
func (r *tableWrite) conditions(items []item, key *db.Key, table row.TableName) (conditions []string) {
	d := r.sink.dialect
	rows := make([][]row.Value, 0, len(items))
	r.eachValue(items, key, func(_ *item, values []row.Value) { rows = append(rows, values) })
	// An array has the type of our column, which a parent's may not share.
	column := &r.into.table.Columns[key.Columns[0]]
	hasOurType := table == r.into.table.Name || column.Class == db.Integer
	if arrays := d.Syntax().Arrays; arrays != nil && len(key.Columns) == 1 && hasOurType {
		if condition, ok := arrays.AppendAny(nil, column, key.Columns[0], rows); ok {
			return []string{string(condition)}
		}
	}
	most := db.StatementSize(d) / 4
	if len(key.Columns) > 1 {
		most = min(most, 16<<10) // a server may take a long list of rows as a deeply nested condition
	}
	var tuples []byte
	tuple := make([]row.Value, len(key.Columns))
	for i, values := range rows {
		for k, column := range key.Columns {
			tuple[k] = values[column]
		}
		tuples = append(db.AppendTuple(tuples, d, tuple), ',')
		if len(tuples) > most || i == len(rows)-1 {
			conditions = append(conditions, " IN ("+string(tuples[:len(tuples)-1])+")")
			tuples = tuples[:0]
		}
	}
	return conditions
}

// lookUp returns those values of the items' key that a table holds in the named columns.
func (r *tableWrite) lookUp(
	ctx context.Context, items []item, key *db.Key, table row.TableName, columns []string,
) (map[string]bool, error) {
	d := r.sink.dialect
	read := make([]string, len(columns))
	for i, name := range columns {
		read[i] = d.ReadColumn(d.Quote(name), &r.into.table.Columns[key.Columns[i]])
	}
	query := db.Query{Columns: strings.Join(read, ", "), From: db.QuoteTable(d, table)}
	stored := map[string]bool{}
	parts := make([]sql.RawBytes, len(columns))
	targets := make([]any, len(columns))
	for i := range parts {
		targets[i] = &parts[i]
	}
	for _, condition := range r.conditions(items, key, table) {
		query.Where = "(" + db.QuoteAll(d, columns) + ")" + condition
		err := db.Select(ctx, r.tx, func(rows *sql.Rows) error {
			err := rows.Scan(targets...)
			var encoded []byte
			for _, part := range parts {
				encoded = appendKeyPart(encoded, part)
			}
			stored[string(encoded)] = true
			return err
		}, d.Select(query))
		if err != nil {
			return nil, err
		}
	}
	return stored, nil
}
