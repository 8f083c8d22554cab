package sqlsink

import (
	"context"
	"fmt"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/row"
)

// A source table that is dropped and made again loses its rows, and sends no delete for them. The copy may be all that
// is left of those rows, so the job does not remove them. It refuses the new table's rows until a person has.

// emptyCheck is how often the job looks whether that has happened.
const emptyCheck = 5 * time.Second

// followsLives is false where the job file asks for a table that keeps the rows which its source has lost.
func (t *target) followsLives() bool {
	return t.followsEveryStep() && t.WriteMode != History && !t.owner.SkipTruncates
}

// isOfFormerTable reports whether a row's source table has been replaced by the one that the copy now follows.
func (t *target) isOfFormerTable(origin *event.Origin) bool {
	h := t.anyHistoryOf(origin)
	if h == nil || h.life.Begin == nil || !t.followsLives() {
		return false
	}
	return origin.Place.Compare(*h.life.Begin) < 0 && !origin.Place.HappenedAfter(*h.life.Begin)
}

// isGone reports whether a row went with its source table, and so needs no place in the copy.
func (t *target) isGone(origin *event.Origin) bool {
	return t.isOfFormerTable(origin) && t.anyHistoryOf(origin).life.FollowsDrop && t.deletedAt < 0
}

// isOfNextTable reports whether a row's source table may have replaced the one whose rows the copy still has.
func (t *target) isOfNextTable(origin *event.Origin) bool {
	h := t.anyHistoryOf(origin)
	return h != nil && h.life.End != nil && origin.Place.Compare(*h.life.End) >= 0
}

func (t *target) mayHaveBeenEmptied(origin *event.Origin) bool {
	return t.isOfNextTable(origin) && time.Since(t.anyHistoryOf(origin).readAt) > emptyCheck
}

// chooseLife finds the life that the table is in. It moves on to the latest when a row of a later one has come,
// and nothing of the former is in the way.
func (t *target) chooseLife(
	ctx context.Context, rows db.Querier, h *sourceHistory, alters []event.Alter, place event.Place,
) error {
	switch {
	case h.mark != nil:
		h.life = schema.LifeAt(alters, &h.mark.Place)
	case t.inferred:
		h.life = schema.LifeAt(alters, &place)
	default:
		h.life = schema.LifeAt(alters, nil)
	}
	if h.life.End == nil || rows == nil || place.Compare(*h.life.End) < 0 && t.followsLives() {
		return nil
	}
	if t.followsLives() {
		hasRows, err := db.Exists(ctx, rows, t.quotedName(), t.liveRows())
		if hasRows || err != nil {
			return err
		}
	}
	h.mark = nil
	h.life = schema.LifeAt(alters, nil)
	return nil
}

func (t *target) liveRows() string { return string(t.appendLive([]byte("1 = 1"))) }

// refuseOtherLife rejects a row that is not of the source table which the copy follows.
func (t *target) refuseOtherLife(origin *event.Origin) *row.Rejection {
	if t.isOfFormerTable(origin) {
		return row.Reject(row.BadValue, "", fmt.Sprintf("the row is from a source table that has since been replaced by "+
			"another of the same name, and table %s is now a copy of the new one; "+
			"set on_truncate = SKIP to keep the rows of both", t))
	}
	if !t.isOfNextTable(origin) {
		return nil
	}
	cure := t.dialect.EmptyTable(t.Table)
	if t.deletedAt >= 0 {
		cure = t.dialect.Update(t.Table, t.quoted(t.deletedAt)+" = CURRENT_TIMESTAMP", t.quoted(t.deletedAt)+" IS NULL")
	}
	message := fmt.Sprintf("the source table was dropped and created again, and table %s still has the old table's "+
		"rows; delete them and then run verify --repair, or set on_truncate = SKIP to keep them", t)
	return withCure(row.Reject(row.BadValue, "", message), []string{cure})
}
