package sqlsink

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// deleteLog is a Write's view of the remembered deletes: those that are stored, and on top of them its own,
// which can be undone with the statements that made them.
type deleteLog struct {
	tables  map[*target]*deletedRows
	byID    map[string]*deletedRows
	journal []journalEntry
}

// deletedRows are those of one table, by the digests of their keys.
type deletedRows struct {
	// store is nil in a Trial.
	store sink.Deletes
	// changed has nil for a delete that is to be forgotten.
	changed map[string]*sink.Delete
}

// journalEntry is what a key had in changed before it was set.
type journalEntry struct {
	rows       *deletedRows
	key        string
	previous   *sink.Delete
	wasChanged bool
}

// openDeletes must be called in the batch's turn, so that no other writer is deleting.
func (w *Writer) openDeletes(ctx context.Context, txs sink.Txs) (*deleteLog, error) {
	log := w.trialDeletes
	if log == nil {
		log = &deleteLog{tables: map[*target]*deletedRows{}, byID: map[string]*deletedRows{}}
	}
	if txs.Store == nil {
		w.trialDeletes = log
	}
	for _, t := range w.touched {
		if t.version < 0 {
			continue
		}
		name, err := t.fullName(ctx, txs.Rows)
		if err != nil {
			return nil, err
		}
		// Deletes say nothing about another key, or another kind of version.
		version := &t.table.Columns[t.version]
		id := digestOf(fmt.Appendf(nil, "%q %q %q %d", name, t.table.Names(t.key), version.Name, version.Class))
		if log.byID[id] == nil {
			log.byID[id] = &deletedRows{changed: map[string]*sink.Delete{}}
		}
		rows := log.byID[id]
		log.tables[t] = rows
		if txs.Store == nil || rows.store != nil {
			continue
		}
		rows.store, err = w.sink.options.Store.OpenDeletes(ctx, txs.Store, id, t.owner.RememberDeletes)
		if err != nil {
			return nil, fmt.Errorf("read spillway_deletes: %w", err)
		}
	}
	return log, nil
}

// hasAny reports whether any delete may be remembered for a target.
func (l *deleteLog) hasAny(t *target) bool {
	rows := l.tables[t]
	return rows != nil && (len(rows.changed) > 0 || rows.store != nil && !rows.store.IsEmpty())
}

// find returns the delete of each key, or nil.
func (l *deleteLog) find(ctx context.Context, t *target, keys []string) ([]*sink.Delete, error) {
	rows := l.tables[t]
	var stored map[string]*sink.Delete
	if rows.store != nil && !rows.store.IsEmpty() {
		var err error
		stored, err = rows.store.Load(ctx, keys)
		if err != nil {
			return nil, fmt.Errorf("read spillway_deletes: %w", err)
		}
	}
	found := make([]*sink.Delete, len(keys))
	for i, key := range keys {
		changed, isChanged := rows.changed[key]
		found[i] = stored[key]
		if isChanged {
			found[i] = changed
		}
	}
	return found, nil
}

// set remembers a key's delete, or with nil forgets it.
func (l *deleteLog) set(t *target, key string, d *sink.Delete) {
	rows := l.tables[t]
	previous, wasChanged := rows.changed[key]
	l.journal = append(l.journal, journalEntry{rows: rows, key: key, previous: previous, wasChanged: wasChanged})
	rows.changed[key] = d
}

func (l *deleteLog) mark() int { return len(l.journal) }

// undo takes back all that was set since a mark.
func (l *deleteLog) undo(mark int) {
	for _, entry := range slices.Backward(l.journal[mark:]) {
		if entry.wasChanged {
			entry.rows.changed[entry.key] = entry.previous
		} else {
			delete(entry.rows.changed, entry.key)
		}
	}
	l.journal = l.journal[:mark]
}

// save writes the changes to the bookkeeping.
func (l *deleteLog) save(ctx context.Context) error {
	for _, rows := range l.byID {
		if rows.store == nil {
			continue
		}
		var forgotten []string
		for key, d := range rows.changed {
			if d == nil {
				forgotten = append(forgotten, key)
				delete(rows.changed, key)
			}
		}
		err := rows.store.Forget(ctx, forgotten)
		if err == nil {
			err = rows.store.Save(ctx, rows.changed)
		}
		if err != nil {
			return fmt.Errorf("write spillway_deletes: %w", err)
		}
	}
	return nil
}

// keyDigests returns for each op a digest that is the same for all keys that its table takes for equal. They are
// stored, so changing them makes a job forget its deletes.
func (r *tableWrite) keyDigests(ctx context.Context, ops []*op) ([]string, error) {
	t := ops[0].to
	encoded := make([][]byte, len(ops))
	values := make([]row.Value, len(ops))
	for _, column := range t.key {
		for i, o := range ops {
			values[i] = o.values[column]
		}
		texts, err := r.canonicalTexts(ctx, t, column, values)
		if err != nil {
			return nil, err
		}
		for i, text := range texts {
			encoded[i] = appendKeyPart(encoded[i], []byte(text))
		}
	}
	digests := make([]string, len(ops))
	for i := range ops {
		digests[i] = digestOf(encoded[i])
	}
	return digests, nil
}

func (r *tableWrite) canonicalTexts(
	ctx context.Context, t *target, position int, values []row.Value,
) ([]string, error) {
	column := &t.table.Columns[position]
	texts := make([]string, len(values))
	if column.Canonical == "" {
		for i, v := range values {
			texts[i] = canonicalText(v, column)
		}
		return texts, nil
	}
	scan := func(rows *sql.Rows) error {
		var place int
		var text sql.NullString
		err := rows.Scan(&place, &text)
		texts[place] = text.String
		return err
	}
	return texts, r.query(ctx, scan, t.selectFromValues("n, "+column.Canonical, position, values))
}

func canonicalText(v row.Value, column *db.Column) string {
	switch v.Kind() {
	case row.Bool:
		return row.IntValue(v.Int()).Text()
	case row.Decimal, row.Float:
		if number, _, err := apd.NewFromString(v.Text()); err == nil {
			number.Reduce(number)
			return number.String()
		}
	case row.String:
		if column.Class == db.UUID {
			return strings.ToLower(v.Text())
		}
	default:
	}
	return roundTime(v, column).Text()
}

func digestOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:16])
}
