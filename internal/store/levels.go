package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/spillway/spillway/internal/db"
)

// Subject is something that has a level: a stage's table, or the job's state or stall.
type Subject struct{ Name, Table string }

// Level is what the group last said of a subject. One that it has never spoken of has the zero Level.
type Level struct {
	Value int
	// Revision rises with each change.
	Revision int64
	// Generation is that of the budgets which were judged.
	Generation int64
	// Digest tells one cause of a level from another.
	Digest string
	// Held is the time since the last change, by the database's clock.
	Held time.Duration
}

// Levels returns those of all the job's subjects.
func (j Job) Levels(ctx context.Context, q db.Querier) (map[Subject]Level, error) {
	found := map[Subject]Level{}
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var s Subject
		var l Level
		var held int64
		err := rows.Scan(&s.Name, &s.Table, &l.Value, &l.Revision, &l.Generation, &l.Digest, &held)
		l.Held = time.Duration(held) * time.Millisecond
		found[s] = l
		return err
	}, "SELECT subject, table_path, level, revision, generation, digest, "+q.Dialect().Syntax().NowMillis+
		" - changed_at FROM "+nameOf(q, levels)+" WHERE job = ?", j.Name)
	return found, err
}

// AnyRevision in a Level makes SetLevel unconditional.
const AnyRevision = -1

// SetLevel stores a level if the subject's revision is still that in it, and reports whether it was.
func (j Job) SetLevel(ctx context.Context, tx *db.Tx, s Subject, l Level) (bool, error) {
	d := tx.Dialect()
	err := insertOne(ctx, tx, levels.InsertIfAbsent(), "?, ?, ?, 0, 0, 0, '', 0", j.Name, s.Name, s.Table)
	if err != nil {
		return false, err
	}
	comparison := "="
	if l.Revision == AnyRevision {
		comparison = ">"
	}
	matched, err := db.Update(
		ctx,
		tx,
		"UPDATE "+nameOf(tx, levels)+" SET level = ?, revision = revision + 1, generation = ?, digest = ?, changed_at = "+
			d.Syntax().NowMillis+" WHERE job = ? AND subject = ? AND table_path = ? AND revision "+comparison+" ?",
		l.Value,
		l.Generation,
		l.Digest,
		j.Name,
		s.Name,
		s.Table,
		l.Revision,
	)
	return matched > 0, err
}

// IsFirstToHalt reports whether the job is not halted, and makes others who ask wait for the transaction if so.
func (j Job) IsFirstToHalt(ctx context.Context, tx *db.Tx) (bool, error) {
	matched, err := db.Update(ctx, tx, "UPDATE "+nameOf(tx, jobs)+" SET halts = halts WHERE job = ? AND halt_reason = ''",
		j.Name)
	return matched > 0, err
}
