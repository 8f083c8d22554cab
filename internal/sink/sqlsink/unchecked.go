package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// withoutKeys runs body with all foreign keys off.
func (s *Sink) withoutKeys(ctx context.Context, tx *db.Tx, body func() error) error {
	if err := s.dialect.SuspendKeys(ctx, tx); err != nil {
		if !s.dialect.Refused(err) {
			return err
		}
		return fmt.Errorf("turn off the foreign keys between the job's tables, as a child may come before its parent: %w. "+
			"Either GRANT SET ON PARAMETER session_replication_role to the job's user; or drop those keys; "+
			"or set foreign_keys = ENFORCE, which rejects a child that comes first", err)
	}
	failure := body()
	err := s.dialect.ResumeKeys(ctx, tx, failure != nil)
	// A restart keeps its connection, which must not go back to the pool with its keys off.
	if err != nil && (failure == nil || errors.Is(failure, db.ErrRollback)) {
		return fmt.Errorf("turn foreign keys on again: %w", err)
	}
	return failure
}

// withoutCopiedKeys runs body with foreign keys off, if the job turns any of a table's off.
func (s *Sink) withoutCopiedKeys(ctx context.Context, tx *db.Tx, t *target, body func() error) error {
	if !s.maySuspendKeys() {
		return body()
	}
	keys, err := s.keysAround(ctx, tx, []*target{t})
	if err != nil {
		return err
	}
	if len(keys.linksOf(t)) == 0 {
		return body()
	}
	if err := t.keepTriggers(ctx, tx); err != nil {
		return err
	}
	return s.withoutKeys(ctx, tx, body)
}

// sendUnderKeys is sendItems for each stretch of items that need foreign keys on, or off.
func (w *Writer) sendUnderKeys(ctx context.Context, txs sink.Txs) error {
	if len(w.items) == 0 || !w.sink.maySuspendKeys() {
		return w.sendItems(ctx, txs)
	}
	keys, err := w.sink.keysAround(ctx, txs.Rows, w.touched)
	if err != nil {
		return err
	}
	all := w.items
	defer func() { w.items = all }()
	off, err := w.chooseUnchecked(keys)
	if err != nil {
		return err
	}
	for start, end := 0, 0; start < len(all); start = end {
		for end < len(all) && off[end] == off[start] {
			end++
		}
		w.items = all[start:end]
		if slices.ContainsFunc(w.items, isRejected) {
			w.items = slices.DeleteFunc(slices.Clone(w.items), isRejected)
		}
		if off[start] {
			err = w.sendUnchecked(ctx, txs, keys)
		} else {
			err = w.sendItems(ctx, txs)
		}
		if err != nil {
			w.items = all[:start]
			w.reopenFiltered()
			return err
		}
	}
	return nil
}

func isRejected(it item) bool { return it.Rejection != nil }

// chooseUnchecked says for each item whether it is written with keys off.
func (w *Writer) chooseUnchecked(keys *keyMap) ([]bool, error) {
	off := make([]bool, len(w.items))
	links := map[*target][]link{}
	for _, t := range w.touched {
		links[t] = keys.linksOf(t)
		t.cascades = nil
		for _, l := range links[t] {
			if !t.ignoresKeys() && l.Cascades() && l.startsAt(t) {
				t.cascades = append(t.cascades, l)
			}
		}
	}
	hasChanges := map[string]bool{}
	cascading := map[*target]bool{}
	for i := range w.items {
		it := &w.items[i]
		if _, known := hasChanges[it.Topic]; !known {
			hasChanges[it.Topic] = w.sink.hasChanges(it.Topic)
		}
		mustCascade := false
		for k := range it.ops {
			o := &it.ops[k]
			off[i] = off[i] || len(links[o.to]) > 0 && (hasChanges[it.Topic] || o.to.ignoresKeys())
			if it.HidesCascades && !o.to.ignoresKeys() {
				cascading[o.to] = true
				mustCascade = mustCascade || slices.ContainsFunc(links[o.to], o.setsOff)
				leavesKey := o.action == remove || o.old != nil || o.keyChange != ""
				if mustCascade && leavesKey {
					it.Cascaded = true
					it.alone = true // so that it is known whether the row was there
				}
				if it.PrecedesCascade && slices.ContainsFunc(links[o.to], o.mayHaveLostParent) {
					it.Rejection = row.Reject(row.ForeignKey, "", "a later change in the source may have cascaded to this row, "+
						"which MySQL does not log; if the source still has the row, use a forced replay")
				}
			}
		}
		off[i] = off[i] && !mustCascade || w.sink.dialect.KeysStayOff()
	}
	for t := range cascading {
		for _, l := range links[t] {
			if err := w.sink.refuseHiddenCascade(l); err != nil {
				return nil, err
			}
			if t.WriteMode == SoftDelete && l.OnDelete && l.startsAt(t) {
				return nil, retry.Permanent(fmt.Errorf("%s cascades, MySQL's log does not hold the changes that a cascade "+
					"makes, and a soft delete cannot repeat them; use write_mode = MIRROR for table %s", l, t))
			}
		}
	}
	return off, nil
}

func (s *Sink) hasChanges(topic string) bool {
	return s.options.Source.Feeds[s.options.Source.FeedOf(topic)].Format.HasChanges()
}

func (t *target) ignoresKeys() bool { return t.owner.ForeignKeys == IgnoreKeys }

// linksOf returns the keys that are to be off for a target whose full name is known.
func (m *keyMap) linksOf(t *target) []link {
	links := m.byTable[folded(t.location)]
	switch t.owner.ForeignKeys {
	case IgnoreKeys:
		return links
	case EnforceKeys:
		return nil
	default:
		return slices.DeleteFunc(slices.Clone(links), func(l link) bool { return !l.copied })
	}
}

// setsOff reports whether the op needs a link to be on, as where it may cascade.
func (o *op) setsOff(l link) bool {
	if o.details().Retraction { // the source still has the row, and its children
		return false
	}
	if o.mayHaveLostParent(l) {
		return true
	}
	updates := o.change == row.UpdateAfter || o.keyChange != ""
	return (l.OnDelete && o.action == remove || l.OnUpdate && updates) && l.startsAt(o.to)
}

// mayHaveLostParent is true of a letter whose parent the source may have deleted or moved since, and the letter's row
// with it.
func (o *op) mayHaveLostParent(l link) bool {
	return o.unit.IsLetter && o.action != remove && l.Cascades() && !l.ignored && folded(l.Child) == folded(o.to.location)
}

// startsAt reports whether the target is the parent of a link that is to cascade.
func (l link) startsAt(t *target) bool { return !l.ignored && folded(l.Parent) == folded(t.location) }

func (w *Writer) sendUnchecked(ctx context.Context, txs sink.Txs, keys *keyMap) error {
	for _, t := range w.touched {
		probes := w.opsInto(t)
		if len(probes) == 0 || t.ignoresKeys() {
			continue
		}
		if err := t.keepTriggers(ctx, txs.Rows); err != nil {
			return err
		}
		if err := w.checkOtherParents(ctx, txs.Rows, t, keys, probes); err != nil {
			return err
		}
	}
	w.items = slices.DeleteFunc(slices.Clone(w.items), func(it item) bool { return !it.live() })
	w.keysAreOff = true
	defer func() { w.keysAreOff = false }()
	return w.sink.withoutKeys(ctx, txs.Rows, func() error { return w.sendItems(ctx, txs) })
}

// keepTriggers fails if turning keys off would silence a trigger.
func (t *target) keepTriggers(ctx context.Context, tx *db.Tx) error {
	if t.table.Triggers != db.HasTriggers || t.ignoresKeys() {
		return nil
	}
	return t.sink.refuseSilencedTriggers(ctx, tx, t.Table)
}

// opsInto returns an item for each op of the batch that goes to a target.
func (w *Writer) opsInto(t *target) []item {
	var singles []item
	for i := range w.items {
		it := &w.items[i]
		for k := range it.ops {
			if it.ops[k].to == t {
				singles = append(singles, item{Unit: it.Unit, ops: it.ops[k : k+1]})
			}
		}
	}
	return singles
}

// checkOtherParents does the server's work for the keys to tables that the job does not copy, which are off with all
// others.
func (w *Writer) checkOtherParents(ctx context.Context, tx *db.Tx, t *target, keys *keyMap, singles []item) error {
	if t.templated() {
		return nil
	}
	singles = slices.DeleteFunc(singles, func(it item) bool { return it.ops[0].action == remove })
	var plain []item
	if w.sink.dialect.KeysStayOff() {
		plain = slices.DeleteFunc(slices.Clone(singles), func(it item) bool { return w.sink.hasChanges(it.Topic) })
	}
	r := &tableWrite{Writer: w, attempt: &attempt{tx: tx}, into: t}
	links := keys.linksOf(t)
	for i := range t.table.ForeignKeys {
		key := &t.table.ForeignKeys[i]
		isCopied := slices.ContainsFunc(links, func(l link) bool {
			return folded(l.Child) == folded(t.location) && strings.EqualFold(l.Parent.Name, key.Parent.Name)
		})
		mayBeInBatch := slices.ContainsFunc(w.touched, func(other *target) bool { return other.isParentOf(key) })
		checked := singles
		if isCopied {
			checked = plain
		}
		if len(checked) == 0 || mayBeInBatch || key.HidesRows {
			continue
		}
		if err := r.rejectOrphans(ctx, checked, key); err != nil {
			return fmt.Errorf("look for parents in %s: %w", key.Parent, err)
		}
	}
	return nil
}

// rejectOrphans asks for all parents at once, and then for each that it has missed, as the server's equality is wider.
func (r *tableWrite) rejectOrphans(ctx context.Context, singles []item, key *db.ForeignKey) error {
	stored, err := r.lookUp(ctx, singles, &key.Key, key.Parent, key.ParentColumns)
	if err != nil {
		return err
	}
	found := map[*item]bool{}
	r.eachKey(singles, &key.Key, func(it *item, _ []row.Value, encoded []byte) { found[it] = stored[string(encoded)] })
	for i := range singles {
		it := &singles[i]
		if found[it] || !it.live() {
			continue
		}
		values := it.ops[0].values
		orphaned, err := r.into.lacksParent(ctx, r.tx, key, values)
		if err != nil {
			return err
		}
		if orphaned {
			r.into.reject(it, r.into.keyRejection(row.ForeignKey, &key.Key, values, missingParent(key)))
		}
	}
	return nil
}
