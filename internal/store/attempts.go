package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
)

// AddAttempts adds to the histories of letters. An attempt whose number is taken is left out. So if a letter is
// ignored and then fails in several replays, its dlq.IgnoringAttempt keeps the action that ignored it.
func (Letters) AddAttempts(ctx context.Context, tx *db.Tx, attempts []dlq.StoredAttempt) error {
	insert := newInserter(tx, attemptsTable.InsertIfAbsent())
	for _, a := range attempts {
		err := insert.Add(ctx, textValue(a.LetterID), intValue(a.Number), intValue(a.At.UnixMilli()),
			textValue(a.ActionID), textValue(a.Outcome), intValue(a.Stage), textValue(a.Code), textValue(a.Message))
		if err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}

// Attempts implements dlq.LetterStore.
func (Letters) Attempts(ctx context.Context, q db.Querier, id string) ([]dlq.StoredAttempt, error) {
	var attempts []dlq.StoredAttempt
	scan := func(rows *sql.Rows) error {
		a := dlq.StoredAttempt{LetterID: id}
		var at int64
		err := rows.Scan(&a.Number, &at, &a.ActionID, &a.Outcome, &a.Stage, &a.Code, &a.Message)
		a.At = time.UnixMilli(at).UTC()
		attempts = append(attempts, a)
		return err
	}
	query := `SELECT attempt, made_at, action_id, outcome, stage, code, message
		FROM ` + nameOf(q, attemptsTable) + ` WHERE error_id = ? ORDER BY attempt`
	err := db.Select(ctx, q, scan, query, id)
	return attempts, err
}
