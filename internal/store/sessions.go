package store

import (
	"context"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// sessions lists the browsers that are signed in to a console. An id opens nothing without a token's signature.
var sessions = db.TableDef{
	Name:       row.TableName{Name: "spillway_sessions"},
	Columns:    []db.Column{name("session_id", 32), large("expires_at")},
	PrimaryKey: []string{"session_id"},
}

// AddSession records a sign-in, and forgets the sessions that have expired.
func AddSession(ctx context.Context, q db.Querier, id string, expiry time.Time) error {
	_, err := q.ExecContext(ctx, "DELETE FROM "+nameOf(q, sessions)+" WHERE expires_at < ?", time.Now().UnixMilli())
	if err != nil {
		return err
	}
	_, err = q.ExecContext(ctx, "INSERT INTO "+nameOf(q, sessions)+" (session_id, expires_at) VALUES (?, ?)", id,
		expiry.UnixMilli())
	return err
}

// HasSession reports whether a session was added and has not been deleted.
func HasSession(ctx context.Context, q db.Querier, id string) (bool, error) {
	return db.Exists(ctx, q, nameOf(q, sessions), "session_id = ?", id)
}

// DeleteSession records a sign-out.
func DeleteSession(ctx context.Context, q db.Querier, id string) error {
	_, err := q.ExecContext(ctx, "DELETE FROM "+nameOf(q, sessions)+" WHERE session_id = ?", id)
	return err
}
