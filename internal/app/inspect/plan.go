package inspect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/row"
)

// Plan is the tables that a job writes, as far as its file and a sample of its topics tell.
type Plan struct {
	Tables []*PlannedTable
	// Unrouted are the source tables whose rows can go to no table.
	Unrouted []UnroutedSource
	// Silent are the topics that are empty, or whose sampled rows are all refused before they reach a sink.
	Silent []string
	// IdleMasks are the names in mask_fields that have masked nothing in the sample.
	IdleMasks []string
	// IsOpenEnded is set if messages or topics that come later may name further tables.
	IsOpenEnded bool
}

// UnroutedSource is a source table, and why its rows become letters.
type UnroutedSource struct{ Source, Problem string }

// PlannedTable is one table of a Plan. A missing one with no Definition and no Problem waits for its first row.
type PlannedTable struct {
	sqlsink.Outline
	// Source is the table or the topic of its first sampled row, if there is one.
	Source string
	Exists bool
	// Problem says why it cannot be made.
	Problem string
	// Obstacle, unless nil, is why a run would stop once it has made the table.
	Obstacle error
	// Untyped are the fields that get no column, because the events do not tell their types.
	Untyped []string
	// sampled counts its rows, and lost those of them that have a value in an Untyped field.
	sampled, lost int
}

// IsMade reports whether a run would make the table.
func (t *PlannedTable) IsMade() bool { return !t.Exists && t.Definition != nil && t.Problem == "" }

// Shape describes a table that IsMade.
func (t *PlannedTable) Shape() string {
	key := "no key"
	if len(t.Definition.PrimaryKey) > 0 {
		key = "the key (" + strings.Join(t.Definition.PrimaryKey, ", ") + ")"
	}
	if len(t.Definition.Columns) == 1 {
		return "1 column and " + key
	}
	return fmt.Sprintf("%d columns and %s", len(t.Definition.Columns), key)
}

// UntypedNote says what becomes of the Untyped fields.
func (t *PlannedTable) UntypedNote() string {
	return fmt.Sprintf("table %s gets no column for %s, so %d of %d sampled rows would become letters. The events have "+
		"no schema, and those values may be times, decimals or bytes; set value.converter.schemas.enable=true on the "+
		"connector and take a new snapshot, or create the table yourself",
		t.Table, strings.Join(t.Untyped, ", "), t.lost, t.sampled)
}

// planner fills in a Plan.
type planner struct {
	*Plan
	job    *config.Job
	writer *sqlsink.Writer
	// pool is nil if every table is to be taken for missing.
	pool   *db.Pool
	byName map[row.TableName]*PlannedTable
}

// PlanTables reads the topics only if the job file leaves a table open. With a nil pool it takes every table for
// missing. Beside an error it returns what it has found so far.
func PlanTables(ctx context.Context, j *config.Job, pool *db.Pool) (*Plan, error) {
	plan := &Plan{IsOpenEnded: slices.ContainsFunc(j.Sinks, isOpenEnded)}
	rows, err := offlineSink(j)
	if err != nil {
		return plan, err
	}
	p := &planner{Plan: plan, job: j, writer: rows.NewWriter(), pool: pool, byName: map[row.TableName]*PlannedTable{}}
	needsSample := plan.IsOpenEnded
	for _, outline := range rows.Outlines() {
		table, err := p.tableFor(ctx, outline)
		if err != nil {
			return plan, err
		}
		needsSample = needsSample || table.FromRows && !table.Exists
	}
	if !needsSample || j.Source.IsFake() {
		return plan, nil
	}
	err = p.readTopics(ctx)
	p.applyLimit()
	return plan, err
}

func isOpenEnded(s config.Sink) bool { return s.Jdbc != nil && s.Jdbc.Route.IsOpenEnded() }

// tableFor adds a table to the plan unless it is there.
func (p *planner) tableFor(ctx context.Context, outline sqlsink.Outline) (*PlannedTable, error) {
	if known := p.byName[outline.Table]; known != nil {
		return known, nil
	}
	table := &PlannedTable{Outline: outline}
	if p.pool != nil {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		at, err := p.pool.Dialect().Locate(ctx, p.pool, outline.Table)
		if err != nil {
			return nil, fmt.Errorf("look for table %s: %w", outline.Table, err)
		}
		table.Exists = at.Exists
	}
	if !table.Exists && !table.FromRows && table.Definition == nil {
		table.Problem = "table " + table.Table.String() + " is not made by the job, because " + p.whyNotMade(outline.Owner)
	}
	p.byName[outline.Table] = table
	p.Tables = append(p.Tables, table)
	return table, nil
}

func (p *planner) whyNotMade(owner *sqlsink.Settings) string {
	switch {
	case !owner.MayCreate():
		return "schema_save_mode is " + string(owner.SchemaMode) + "; create it"
	case p.job.AllOrNothing:
		return "commit = ALL_OR_NOTHING makes none from messages; create it"
	default:
		return "its messages do not describe a table; create it, or list the sink's columns"
	}
}

func (p *planner) applyLimit() {
	made := 0
	for _, table := range p.Tables {
		if !table.IsMade() || !table.FromRows {
			continue
		}
		made++
		if limit := table.Owner.MaxTables; made > limit {
			table.Problem = fmt.Sprintf("table %s cannot be made, because max_tables allows only %d", table.Table, limit)
		}
	}
}

// Connect returns a pool that has reached its database, or nil if there is no such database yet.
func Connect(ctx context.Context, database db.Settings) (*db.Pool, error) {
	pool, err := db.Open(database, 1, false)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	_, err = pool.ExecContext(ctx, "SELECT 1")
	if err == nil {
		return pool, nil
	}
	defer pool.Close()
	if pool.Dialect().IsNoDatabase(err) {
		return nil, nil
	}
	return nil, err
}
