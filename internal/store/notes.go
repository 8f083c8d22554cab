package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/row"
)

// noted says which letters an action with a reason or a repair was about. A letter names only its last action, and
// may be purged, yet an erase must find the note. Each row has the offsets of one batch, as distances in varints.
var noted = db.TableDef{
	Name:       row.TableName{Name: "spillway_noted"},
	Columns:    []db.Column{jobColumn, name("action_id", 32), opaque("first_id", 64), blob("offsets")},
	PrimaryKey: []string{"job", "action_id", "first_id"},
}

// SaveNoted implements dlq.NoteStore.
func (s Letters) SaveNoted(ctx context.Context, q db.Querier, action string, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	var distances []byte
	var previous int64
	for _, id := range ids {
		distances = binary.AppendVarint(distances, dlq.OffsetOf(id)-previous)
		previous = dlq.OffsetOf(id)
	}
	err := insertValues(ctx, q, noted.InsertIfAbsent(),
		textValue(s.Name), textValue(action), textValue(ids[0]), blobValue(distances))
	if err != nil {
		return fmt.Errorf("write spillway_noted: %w", err)
	}
	return nil
}

// ActionsAt implements dlq.NoteStore.
func (s Letters) ActionsAt(
	ctx context.Context, q db.Querier, partition kafka.Partition, offsets []int64,
) (actions []string, err error) {
	d := q.Dialect()
	scan := func(rows *sql.Rows) error {
		var action string
		var distances []byte
		err := rows.Scan(&action, &distances)
		if hasAnyOffset(distances, offsets) {
			actions = append(actions, action)
		}
		return err
	}
	prefix := dlq.IDPrefix(s.Identity(), partition)
	query := "SELECT action_id, offsets FROM " + nameOf(q, noted) + " WHERE job = ? AND first_id BETWEEN ? AND ?"
	if err := db.Select(ctx, q, scan, query, s.Name, prefix, prefix+"~"); err != nil {
		return nil, fmt.Errorf("read spillway_noted: %w", err)
	}
	// Format 1 noted nothing, so its actions are known only from the letters.
	for chunk := range slices.Chunk(offsets, idsPerStatement) {
		span := dlq.Span{Partition: partition, First: chunk[0], Last: chunk[len(chunk)-1]}
		letters := " FROM " + nameOf(q, lettersTable) + " WHERE " + s.inSpan(q, span) + " AND " + offsetIn(q, chunk)
		found, err := db.Texts(ctx, q, "SELECT action_id"+letters+
			" UNION SELECT action_id FROM "+nameOf(q, attemptsTable)+" WHERE error_id IN (SELECT error_id"+letters+")"+
			" UNION SELECT action_id FROM "+nameOf(q, replays)+" WHERE job = "+db.Literal(d, s.Name)+
			" AND "+s.inPartition(q, partition)+" AND "+offsetIn(q, chunk))
		if err != nil {
			return nil, err
		}
		actions = append(actions, found...)
	}
	return actions, nil
}

func hasAnyOffset(distances []byte, sorted []int64) bool {
	var offset int64
	for {
		distance, size := binary.Varint(distances)
		if size <= 0 {
			return false
		}
		offset += distance
		if _, found := slices.BinarySearch(sorted, offset); found {
			return true
		}
		distances = distances[size:]
	}
}

// EachNote implements dlq.NoteStore.
func (s Letters) EachNote(ctx context.Context, q db.Querier, visit func(dlq.Action)) error {
	scan := func(rows *sql.Rows) error {
		var a dlq.Action
		err := rows.Scan(&a.ID, &a.Action, &a.Selection, &a.Note, &a.State, &a.Outcome, &a.Payload, &a.Repair)
		if err == nil {
			visit(a)
		}
		return err
	}
	query := "SELECT action_id, action, selection, note, state, outcome, payload, repair FROM " + nameOf(q, activity) +
		" WHERE job = ? AND (note <> '' OR state = 'failed')"
	return db.Select(ctx, q, scan, query, s.Name)
}

// ReplaceNote implements dlq.NoteStore.
func (s Letters) ReplaceNote(ctx context.Context, q db.Querier, a dlq.Action) error {
	// An action that is still running has no outcome yet, and may write it at any moment.
	_, err := q.ExecContext(ctx, "UPDATE "+nameOf(q, activity)+" SET note = ?, payload = NULL, repair = NULL, "+
		"outcome = CASE WHEN state = ? THEN ? ELSE outcome END WHERE job = ? AND action_id = ?",
		a.Note, string(a.State), a.Outcome, s.Name, a.ID)
	return err
}

// EditStopReasons implements dlq.NoteStore.
func (s Letters) EditStopReasons(ctx context.Context, q db.Querier, edit func(string) string) error {
	for _, column := range []string{"halt_reason", "pause_reason"} {
		var reason string
		err := db.Select(ctx, q, db.Into(&reason), "SELECT "+column+" FROM "+nameOf(q, jobs)+" WHERE job = ?", s.Name)
		if err == nil && edit(reason) != reason {
			_, err = q.ExecContext(ctx, "UPDATE "+nameOf(q, jobs)+" SET "+column+" = ? WHERE job = ? AND "+column+" = ?",
				edit(reason), s.Name, reason)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
