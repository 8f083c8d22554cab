package books

import (
	"context"
	"database/sql"
	"time"

	"github.com/spillway/spillway/internal/sqldb"
)

// A member reports every Heartbeat, and counts as gone once it has been silent for MemberLifetime.
const (
	Heartbeat      = time.Second
	MemberLifetime = 10 * time.Second
)

// Member is one running process of a job.
type Member struct {
	ID string
	// Joined is set once the consumer group has given it an assignment, even an empty one.
	Joined bool
	// SharesBudget is set if it counts budgets in Redis.
	SharesBudget bool
	// Stall says what it is waiting for, if anything.
	Stall string
	// SeenAt and Silence come from the database's clock.
	SeenAt  int64
	Silence time.Duration
}

// Alive reports whether the member has been heard from lately.
func (m Member) Alive() bool { return m.Silence < MemberLifetime }

// Report records that a member is alive.
func (j Job) Report(ctx context.Context, q sqldb.Querier, m Member) error {
	d := q.Dialect()
	now := d.Syntax().NowMillis
	_, err := q.ExecContext(ctx, "INSERT INTO spillway_members (job, member_id, started_at, seen_at, joined, shares_budget, stall) "+
		"VALUES (?, ?, "+now+", "+now+", ?, ?, ?)"+d.OnConflict(members.PrimaryKey, []string{"seen_at", "joined", "stall"}),
		j.Name, m.ID, sqldb.Flag(m.Joined).Int(), sqldb.Flag(m.SharesBudget).Int(), sqldb.Storable(m.Stall, maxReason))
	return err
}

// Leave removes a member, and those that died long ago without leaving.
func (j Job) Leave(ctx context.Context, q sqldb.Querier, id string) error {
	_, err := q.ExecContext(ctx, "DELETE FROM spillway_members WHERE job = ? AND (member_id = ? OR seen_at < "+q.Dialect().Syntax().NowMillis+" - ?)",
		j.Name, id, time.Hour.Milliseconds())
	return err
}

// Members returns the members that have not left, alive or not, oldest first.
func (j Job) Members(ctx context.Context, q sqldb.Querier) ([]Member, error) {
	var found []Member
	err := sqldb.Select(ctx, q, func(rows *sql.Rows) error {
		var m Member
		var now int64
		err := rows.Scan(&m.ID, &m.Joined, &m.SharesBudget, &m.Stall, &m.SeenAt, &now)
		m.Silence = time.Duration(now-m.SeenAt) * time.Millisecond
		found = append(found, m)
		return err
	}, "SELECT member_id, joined, shares_budget, stall, seen_at, "+q.Dialect().Syntax().NowMillis+
		" FROM spillway_members WHERE job = ? ORDER BY started_at, member_id", j.Name)
	return found, err
}

// TryWrite runs a write that changes nothing, to learn whether members could write.
func TryWrite(ctx context.Context, q sqldb.Querier) error {
	_, err := q.ExecContext(ctx, "UPDATE spillway_members SET joined = joined WHERE 1 = 0")
	return err
}
