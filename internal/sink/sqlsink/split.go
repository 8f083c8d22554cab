package sqlsink

import (
	"context"
	"errors"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

const (
	minWindow = 8
	maxWindow = 1 << 14
)

// windowSize bounds the sizes of the items that are sent together. Those are about four times their real text.
func windowSize(d db.Dialect) int { return min(4*db.StatementSize(d), d.MaxStatement()/2) }

// split sends the live items in order, in windows that grow while they succeed. A window that fails
// is searched for its first bad item, so an item is only ever rejected for failing alone.
func (r *tableWrite) split(ctx context.Context) error {
	for rest := r.items; ; {
		for len(rest) > 0 && !rest[0].live() {
			rest = rest[1:]
		}
		if len(rest) == 0 {
			return nil
		}
		settled, err := r.sendWindow(ctx, rest)
		if errors.Is(err, errTransactionLost) {
			r.careful = true
			r.proven = rest[0].position
			return ErrRestart
		} else if err != nil {
			return err
		}
		rest = rest[settled:]
	}
}

// sendWindow settles some items from the start of rest, and returns how many.
func (r *tableWrite) sendWindow(ctx context.Context, rest []item) (int, error) {
	window := rest[:r.windowLength(rest)]
	if len(window) == 1 {
		return 1, r.sendAlone(ctx, &window[0])
	}
	rowErr, err := r.send(ctx, window)
	switch {
	case err != nil:
		return 0, err
	case rowErr == nil:
		if len(window) >= r.window {
			r.window = min(r.window+r.window/4+1, maxWindow)
		}
		return len(window), nil
	case (rowErr.Code == row.DuplicateKey || rowErr.Code == row.ForeignKey) && !r.probed && r.canProbe():
		return 0, r.probe(ctx, rest)
	}

	// Halve the part that is known to fail: a first half that goes in leaves the bad row in the second.
	// Where the server names a row, the part is split there instead.
	good := 0
	failing := len(window)
	shrink := 3
	if rowErr.Row > 0 {
		shrink = 2 // a long window costs no more to search
	}
	for failing-good > 1 {
		middle := (good + failing) / 2
		if rowErr != nil {
			if blamed, ok := holderOf(window[good:failing], rowErr.Row); ok {
				middle = good + blamed
				failing = good + blamed + 1
				if blamed == 0 {
					break
				}
			}
		}
		rowErr, err = r.send(ctx, window[good:middle])
		if err != nil {
			return 0, err
		}
		if rowErr == nil {
			good = middle
		} else {
			failing = middle
		}
	}
	r.window = max(minWindow, (min(r.window, len(window))+good)/shrink)
	if !window[good].live() {
		return failing, nil
	}
	return failing, r.sendAlone(ctx, &window[good])
}

// windowLength returns how many items, live or not, can be sent together from the start of rest.
func (r *tableWrite) windowLength(rest []item) int {
	room := windowSize(r.sink.dialect)
	length := min(len(rest), r.window)
	for i := range length {
		it := &rest[i]
		if !it.live() {
			continue
		}
		room -= it.size
		isLikelyBad := it.suspect && r.trustSuspicion
		mayEndTransaction := r.careful && it.position >= r.proven
		if room < 0 || it.alone || isLikelyBad || mayEndTransaction {
			return max(i, 1)
		}
	}
	return length
}

// send writes the live ones among items, or none of them.
func (r *tableWrite) send(ctx context.Context, items []item) (*db.RowError, error) {
	ops := r.liveOps(items)
	if len(ops) == 0 {
		return nil, nil
	}
	if rowErr, applied := r.loadWindow(ctx, ops); applied {
		return rowErr, nil
	}
	targets := r.touched
	if t := r.only; t != nil {
		ops = t.netEffect(ops, r.deletes.hasAny(t))
		targets = []*target{t}
	}
	groups := plan(ops, targets)
	sendAll := func() (*db.RowError, error) {
		for _, g := range groups {
			if rowErr, err := r.sendGroup(ctx, g); rowErr != nil || err != nil {
				return rowErr, err
			}
		}
		return nil, nil
	}
	only := groups[0]
	// An UPDATE that finds too few rows has not failed in the server's eyes, so the server will not undo it.
	needsSavepoint := len(groups) > 1 || only.action.updates() || only.to.needsSavepoint()
	rowErr, err := r.atomically(ctx, needsSavepoint, sendAll)
	if rowErr == nil && err == nil {
		for i := range items {
			if it := &items[i]; it.live() {
				it.Skipped = !slices.ContainsFunc(it.ops, func(o op) bool { return !o.filtered })
			}
		}
	}
	return rowErr, err
}

// missed stands for a row error where a statement did not do what each of its ops needed, such as an UPDATE that did
// not find one row for each. It makes the caller try fewer ops, and never becomes a rejection.
var missed = &db.RowError{}

func (r *tableWrite) sendGroup(ctx context.Context, g *group) (*db.RowError, error) {
	ops, err := r.withoutOlder(ctx, g.ops)
	if err != nil || len(ops) == 0 {
		return nil, err
	}
	matched, rowErr, err := r.exec(ctx, g.action, ops)
	if rowErr != nil || err != nil {
		return rowErr, err
	}
	// Without a unique index, one op may match two rows and another none, so the total proves nothing.
	foundOneEach := matched == int64(len(ops)) && g.to.hasUniqueKey
	if g.action.updates() && !foundOneEach {
		return missed, nil
	}
	return nil, nil
}
