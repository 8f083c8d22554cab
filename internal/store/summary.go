package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/offsets"
)

// Summary is enough of a job's bookkeeping to tell whether a member has any reason to read more of it.
type Summary struct {
	State State
	// These are sums, of which only a change means anything. Rejected is that of the ledger.
	Offsets, Rejected, Members, Levels int64
	// IsBusy is set while a member is stalled, or a notification is still to be sent.
	IsBusy        bool
	HasRetriesDue bool
}

// Summaries returns those of some jobs, in one query. A job with no bookkeeping is left out.
func Summaries(ctx context.Context, q db.Querier, names []string) (map[string]Summary, error) {
	of := func(table db.TableDef) string { return " FROM " + nameOf(q, table) + " t WHERE t.job = j.job" }
	sum := func(column, from string) string { return "(SELECT COALESCE(SUM(" + column + "), 0)" + from + ")" }
	exists := func(from string) string { return "EXISTS (SELECT 1" + from + ")" }
	alive := fmt.Sprintf(" AND seen_at > %s - %d", q.Dialect().Syntax().NowMillis, offsets.MemberLifetime.Milliseconds())
	isDue := fmt.Sprintf(" AND dropped IN (0, 1) AND retry_at BETWEEN 1 AND %d", time.Now().UnixMilli())
	columns := []string{
		"job",
		stateColumns,
		sum("next_offset + next_index + totals", of(PositionsTable)),
		sum("rejected", of(PositionsTable)),
		sum("started_at + joined", of(members)+alive),
		sum("revision", of(levels)),
		exists(of(members)+alive+" AND stall <> ''") + " OR " + exists(of(deliveries)+" AND state = 'pending'") +
			" OR " + exists(of(notifications)+" AND draft = 1"),
		exists(of(lettersTable) + isDue),
	}
	found := map[string]Summary{}
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var s Summary
		targets := append([]any{&s.State.Name}, s.State.targets()...)
		err := rows.Scan(append(targets, &s.Offsets, &s.Rejected, &s.Members, &s.Levels, &s.IsBusy, &s.HasRetriesDue)...)
		found[s.State.Name] = s
		return err
	}, "SELECT "+strings.Join(columns, ", ")+" FROM "+nameOf(q, jobs)+" j WHERE job IN "+db.List(q.Dialect(), names))
	return found, err
}

// Heartbeats records that some members of some jobs are alive, and reports whether all of them are still enrolled.
func Heartbeats(ctx context.Context, q db.Querier, jobNames, memberIDs []string) (bool, error) {
	d := q.Dialect()
	matched, err := db.Update(ctx, q, "UPDATE "+nameOf(q, members)+" SET seen_at = "+d.Syntax().NowMillis+
		" WHERE job IN "+db.List(d, jobNames)+" AND member_id IN "+db.List(d, memberIDs))
	return matched == int64(len(memberIDs)), err
}
