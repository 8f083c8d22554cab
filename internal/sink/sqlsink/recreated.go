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

// A source table that is dropped and made again loses its rows, and sends no delete for them. The copy may be all that is
// left of those rows, so the job does not remove them. It refuses the new table's rows until a person has.

// emptyCheck is how often the job looks whether that has happened.
const emptyCheck = 5 * time.Second

// followsLives is false where the job file asks for a table that keeps the rows which its source has lost.
func (t *target) followsLives() bool {
	return t.inferred && t.WriteMode != History && !t.owner.SkipTruncates
}

// isOnSide reports whether a row is surely before (-1) or after (1) a CREATE TABLE, which may be nil. Another connector's
// table may have the same name, so the statement must be from the row's own.
func isOnSide(side int, origin *event.Origin, created *event.Place) bool {
	isOwn := created != nil && (created.Topic == origin.Server || created.Topic == origin.Place.Topic)
	return isOwn && origin.Place.Compare(*created) == side
}

// isOfFormerTable reports whether a row's source table has been replaced by the one that the copy now follows.
func (t *target) isOfFormerTable(origin *event.Origin) bool {
	h := t.anyHistoryOf(origin)
	return h != nil && t.followsLives() && isOnSide(-1, origin, h.life.Begin)
}

// isOfNextTable reports whether a row's source table has replaced the one whose rows the copy still has.
func (t *target) isOfNextTable(origin *event.Origin) bool {
	h := t.anyHistoryOf(origin)
	return h != nil && isOnSide(1, origin, h.life.End)
}

func (t *target) mayHaveBeenEmptied(origin *event.Origin) bool {
	return t.isOfNextTable(origin) && time.Since(t.anyHistoryOf(origin).readAt) > emptyCheck
}

// startAnew moves a history on to the source's latest table, if nothing of the former is in the way.
func (t *target) startAnew(ctx context.Context, rows db.Querier, h *sourceHistory, alters []event.Alter) error {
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

func (t *target) refuseNextTable() *row.Rejection {
	cure := t.dialect.EmptyTable(t.Table)
	if t.deletedAt >= 0 {
		cure = t.dialect.Update(t.Table, t.quoted(t.deletedAt)+" = CURRENT_TIMESTAMP", t.quoted(t.deletedAt)+" IS NULL")
	}
	message := fmt.Sprintf("the source's table was dropped and made again, and table %s still has the former one's rows; "+
		"remove them, or set on_truncate = SKIP to keep them", t)
	return withCure(row.Reject(row.BadValue, "", message), []string{cure})
}
