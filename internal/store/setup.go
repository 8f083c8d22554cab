package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/offsets"
)

// setupColumn has room for the names of many thousands of tables.
func setupColumn() db.Column {
	column := text("setup")
	column.MaxBytes = 1<<24 - 1
	return column
}

func encodeSetup(s offsets.Setup) string {
	text, _ := json.Marshal(s) // strings always encode
	return string(text)
}

func decodeSetup(text string) (offsets.Setup, error) {
	var s offsets.Setup
	if text == "" {
		return s, nil
	}
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return s, fmt.Errorf("read a member's stored setup: %w", err)
	}
	return s, nil
}

// LastSetup returns that of the member that started last.
func (j Job) LastSetup(ctx context.Context, q db.Querier) (offsets.Setup, error) {
	var text string
	err := db.Select(ctx, q, db.Into(&text), "SELECT setup FROM "+nameOf(q, jobs)+" WHERE job = ?", j.Name)
	if err != nil {
		return offsets.Setup{}, err
	}
	return decodeSetup(text)
}

// SetLastSetup stores that of a member that starts.
func (j Job) SetLastSetup(ctx context.Context, q db.Querier, s offsets.Setup) error {
	_, err := q.ExecContext(ctx, "UPDATE "+nameOf(q, jobs)+" SET setup = ? WHERE job = ?", encodeSetup(s), j.Name)
	return err
}

// Lock locks the job's row, so that other members that are starting wait until the transaction ends.
func (j Job) Lock(ctx context.Context, tx *db.Tx) error {
	_, err := tx.ExecContext(ctx, "UPDATE "+nameOf(tx, jobs)+" SET halts = halts WHERE job = ?", j.Name)
	return err
}
