package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// Budgets holds one job's committed counts. It implements budget.Store and budget.CapStore.
type Budgets struct{ Job string }

// LockPositions implements budget.Store.
func (s Budgets) LockPositions(ctx context.Context, tx *db.Tx) ([]offsets.Position, error) {
	return Positions(s).Lock(ctx, tx)
}

// Now implements budget.Store.
func (Budgets) Now(ctx context.Context, q db.Querier) (time.Time, error) { return Now(ctx, q) }

// Load implements budget.Store.
func (s Budgets) Load(ctx context.Context, q db.Querier, generation int64) (map[kafka.Partition]budget.Counts, error) {
	all := map[kafka.Partition]budget.Counts{}
	scan := func(rows *sql.Rows) error {
		var p kafka.Partition
		var at budget.Cell
		var count budget.Count
		err := rows.Scan(&p.Topic, &p.Number, &at.Stage, &at.Table, &at.SlotEnd, &count.Entered, &count.Rejected)
		if err != nil {
			return err
		}
		if at.Stage >= row.Stages {
			return fmt.Errorf("spillway_budgets has an unknown stage %d", uint8(at.Stage))
		}
		if all[p] == nil {
			all[p] = budget.Counts{}
		}
		all[p][at] = count
		return nil
	}
	query := `SELECT topic, partition_id, stage, table_path, slot_end, entered, rejected
		FROM ` + nameOf(q, budgets) + ` WHERE job = ? AND generation = ?`
	err := db.Select(ctx, q, scan, query, s.Job, generation)
	return all, err
}

// Totals implements budget.Store.
func (s Budgets) Totals(ctx context.Context, q db.Querier, policy budget.Policy, now int64) (budget.Totals, error) {
	totals := budget.Totals{}
	scan := func(rows *sql.Rows) error {
		var scope budget.Scope
		var count budget.Count
		err := rows.Scan(&scope.Stage, &scope.Table, &count.Entered, &count.Rejected)
		totals[scope] = count
		return err
	}
	query := "SELECT stage, table_path, SUM(entered), SUM(rejected) FROM " + nameOf(q, budgets) +
		" WHERE job = ? AND generation = ? AND " + slotEnds(">", policy.Horizons(now)) + " GROUP BY stage, table_path"
	err := db.Select(ctx, q, scan, query, s.Job, policy.Generation)
	return totals, err
}

// slotEnds returns the condition that compares a slot's end with its stage's horizon.
func slotEnds(comparison string, horizons [row.Stages]int64) string {
	terms := make([]string, row.Stages)
	for stage, horizon := range horizons {
		terms[stage] = fmt.Sprintf("stage = %d AND slot_end %s %d", stage, comparison, horizon)
	}
	return "(" + strings.Join(terms, " OR ") + ")"
}

// Save stores the counts of partitions that the transaction has fenced, and drops those that have expired.
func (s Budgets) Save(ctx context.Context, tx *db.Tx, grant *budget.Grant) error {
	generation := grant.Policy.Generation
	insert := newInserter(tx, budgets.Upsert("entered", "rejected")).Later()
	for _, granted := range grant.Partitions {
		p := granted.Partition
		if granted.OpensSlot {
			expire := "DELETE FROM " + nameOf(tx, budgets) + " WHERE job = ? AND generation = ? AND topic = ? " +
				"AND partition_id = ? AND " + slotEnds("<=", grant.Policy.Horizons(grant.Now))
			if _, err := tx.ExecContext(ctx, expire, s.Job, generation, p.Topic, p.Number); err != nil {
				return err
			}
		}
		for at, count := range granted.Counts {
			err := insert.Add(ctx, textValue(s.Job), intValue(generation), textValue(p.Topic), intValue(p.Number),
				intValue(at.Stage), textValue(at.Table), intValue(at.SlotEnd),
				intValue(count.Entered), intValue(count.Rejected))
			if err != nil {
				return err
			}
		}
	}
	return insert.Flush(ctx)
}

// PolicyInForce returns the policy of the job's running members, or else the one that the next member will bring.
func (s State) PolicyInForce(ctx context.Context, q db.Querier, own budget.Limits) (budget.Policy, error) {
	members, err := s.Members(ctx, q)
	isRunning := func(m offsets.Member) bool { return m.Joined && m.Alive() }
	if err != nil || !slices.ContainsFunc(members, isRunning) {
		return budget.Policy{Generation: s.BudgetGeneration, Limits: own}, err
	}
	return budget.ParsePolicy(s.BudgetGeneration, s.Limits)
}

// CountPending implements budget.CapStore.
func (Budgets) CountPending(ctx context.Context, q db.Querier) (pending int64, err error) {
	err = db.Select(ctx, q, db.Into(&pending),
		"SELECT COUNT(*) FROM "+nameOf(q, jobs)+" j JOIN "+nameOf(q, lettersTable)+
			" l ON l.job = j.job AND l.status = 'pending'")
	return pending, err
}

// CountRejected implements budget.CapStore.
func (Budgets) CountRejected(ctx context.Context, q db.Querier) (rejected, cappedJobs int64, err error) {
	err = db.Select(ctx, q, db.Into(&rejected, &cappedJobs),
		"SELECT COALESCE(SUM(rejected + totals), 0), (SELECT COUNT(*) FROM "+nameOf(q, caps)+") FROM "+
			nameOf(q, PositionsTable))
	return rejected, cappedJobs, err
}

// RegisterCap implements budget.CapStore.
func (s Budgets) RegisterCap(ctx context.Context, q db.Querier) error {
	// An insert would wait for the job's other members, which may have the row locked. A plain read does not.
	registered, err := db.Texts(ctx, q, "SELECT job FROM "+nameOf(q, caps)+" WHERE job = ?", s.Job)
	if err != nil || len(registered) > 0 {
		return err
	}
	return insertOne(ctx, q, caps.InsertIfAbsent(), "?", s.Job)
}

// LockOwnCap implements budget.CapStore.
func (s Budgets) LockOwnCap(ctx context.Context, tx *db.Tx) error {
	own := "job = " + db.Literal(tx.Dialect(), s.Job)
	_, err := selectTexts(ctx, tx, db.Query{Columns: "job", From: nameOf(tx, caps), Where: own, Lock: db.ForUpdate})
	return err
}

// LockAllCaps implements budget.CapStore.
func (Budgets) LockAllCaps(ctx context.Context, tx *db.Tx) error {
	_, err := selectTexts(ctx, tx, db.Query{Columns: "job", From: nameOf(tx, caps), OrderBy: "job", Lock: db.ForUpdate})
	return err
}
