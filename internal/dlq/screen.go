package dlq

import (
	"context"
	"slices"

	"github.com/spillway/spillway/internal/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

const needsForce = "the letter has no key to show that the stored row is older, so only --force overwrites it"

// screen takes from a letter's unit the rows that newer ones have overtaken, and reports whether that was all
// of them. A unit with a row that no stored key vouches for may only insert. keeps is a candidate's.
func (g *Guard) screen(ctx context.Context, tx *sqldb.Tx, unit *sink.Unit, stored []storedKey, keeps func(sink.Key) bool) (superseded bool, err error) {
	if !g.active || len(unit.Rows) == 0 {
		return false, nil
	}
	keys, inserts, err := g.writer.Keys(ctx, tx, unit)
	if err != nil {
		return false, err
	}
	overtaken, spellings := map[int]bool{}, make([]string, len(unit.Rows))
	for _, key := range keys {
		if key.Known() {
			if spellings[key.Row], err = key.Spellings(ctx, tx); err != nil {
				return false, err
			}
		}
		found := slices.IndexFunc(stored, func(s storedKey) bool {
			return s.place >= 0 && key.Known() && sink.SameKey(s.spellings, spellings[key.Row])
		})
		if found < 0 && (keeps == nil || keeps(key)) {
			found = slices.IndexFunc(stored, func(s storedKey) bool { return s.place == messagePlace })
		}
		switch {
		case found < 0:
			unit.InsertOnly = true
		case stored[found].state == stale:
			overtaken[key.Row] = true
		}
	}
	if len(overtaken) > 0 && len(overtaken) == len(keys) && !inserts {
		return true, nil
	}
	if unit.InsertOnly && movesKey(unit.Rows, spellings) {
		unit.Rejection = row.Reject(row.MissingKey, "", "the row changes a stored one's key")
	}
	if len(overtaken) > 0 {
		unit.Rows = withoutRows(unit.Rows, overtaken)
	}
	return false, nil
}

// movesKey reports whether an update's old image has a key that no new one has.
func movesKey(rows []chain.Output, spellings []string) bool {
	for old := range rows {
		if rows[old].Change != row.UpdateBefore || spellings[old] == "" {
			continue
		}
		kept := false
		for i := range rows {
			kept = kept || rows[i].Change != row.UpdateBefore && sink.SameKey(spellings[i], spellings[old])
		}
		if !kept {
			return true
		}
	}
	return false
}

// withoutRows leaves rows out. An update that loses its new image still removes its old key.
func withoutRows(rows []chain.Output, out map[int]bool) (kept []chain.Output) {
	lost, left := map[int]bool{}, map[int]bool{}
	for i, r := range rows {
		if r.Change != row.UpdateBefore {
			lost[r.Sink], left[r.Sink] = lost[r.Sink] || out[i], left[r.Sink] || !out[i]
		}
	}
	for i, r := range rows {
		if r.Change == row.UpdateBefore && lost[r.Sink] && !left[r.Sink] {
			r.Change = row.Delete
		}
		if !out[i] {
			kept = append(kept, r)
		}
	}
	return kept
}

// explained adds to the rejection of a unit that could only insert why that was so.
func explained(unit *sink.Unit) *row.Rejection {
	rejection := *unit.Rejection
	if unit.InsertOnly && (rejection.Code == row.DuplicateKey || rejection.Code == row.MissingKey && len(rejection.Fields) == 0) {
		rejection.Message += "; " + needsForce
	}
	return &rejection
}
