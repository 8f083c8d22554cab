package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/offsets"
)

// Enrol adds a member, unless it is there.
func (j Job) Enrol(ctx context.Context, q db.Querier, m offsets.Member) error {
	now := q.Dialect().Syntax().NowMillis
	return insertOne(ctx, q, members.Upsert("seen_at", "joined"), "?, ?, "+now+", "+now+", 0, ?, '', ?",
		j.Name, m.ID, db.Flag(m.SharesBudget).Int(), encodeSetup(m.Setup))
}

// Report records that a member is alive, and returns false if it has been removed.
func (j Job) Report(ctx context.Context, q db.Querier, m offsets.Member) (bool, error) {
	statement := "UPDATE " + nameOf(q, members) + " SET seen_at = " + q.Dialect().Syntax().NowMillis +
		", joined = ?, stall = ? WHERE job = ? AND member_id = ?"
	matched, err := db.Update(ctx, q, statement, db.Flag(m.Joined).Int(), m.Stall, j.Name, m.ID)
	return matched > 0, err
}

// HasMember reports whether a member is enrolled.
func (j Job) HasMember(ctx context.Context, q db.Querier, id string) (bool, error) {
	return db.Exists(ctx, q, nameOf(q, members), "job = ? AND member_id = ?", j.Name, id)
}

// Leave removes a member, and those that died long ago without leaving.
func (j Job) Leave(ctx context.Context, q db.Querier, id string) error {
	_, err := q.ExecContext(ctx,
		"DELETE FROM "+nameOf(q, members)+" WHERE job = ? AND (member_id = ? OR seen_at < "+q.Dialect().Syntax().NowMillis+
			" - ?)",
		j.Name, id, time.Hour.Milliseconds())
	return err
}

// Members returns the members that have not left, alive or not, oldest first.
func (j Job) Members(ctx context.Context, q db.Querier) ([]offsets.Member, error) {
	var found []offsets.Member
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var m offsets.Member
		var now int64
		var setup string
		err := rows.Scan(&m.ID, &m.Joined, &m.SharesBudget, &m.Stall, &setup, &m.SeenAt, &now)
		if err != nil {
			return err
		}
		m.Silence = time.Duration(now-m.SeenAt) * time.Millisecond
		m.Setup, err = decodeSetup(setup)
		found = append(found, m)
		return err
	}, "SELECT member_id, joined, shares_budget, stall, setup, seen_at, "+q.Dialect().Syntax().NowMillis+
		" FROM "+nameOf(q, members)+" WHERE job = ? ORDER BY started_at, member_id", j.Name)
	return found, err
}

// TryWrite runs a write that changes nothing, to learn whether members could write.
func TryWrite(ctx context.Context, q db.Querier) error {
	_, err := q.ExecContext(ctx, "UPDATE "+nameOf(q, members)+" SET joined = joined WHERE 1 = 0")
	return err
}
