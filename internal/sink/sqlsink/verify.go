package sqlsink

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/row"
)

// Verify checks, without writing, that rows can be written to the targets that are known at start. It
// returns what is suspicious but allowed. Before PrepareTables it passes over the tables that that makes.
func (s *Sink) Verify(ctx context.Context, pool *db.Pool) (warnings []string, err error) {
	for owner, known := range s.knownTargets {
		t := s.newTarget(owner, known)
		err := t.refresh(ctx, pool)
		isNew := known.Query == "" && !s.isPrepared(t.Table)
		mayCreate := isNew && t.definition() != nil
		switch {
		case isNew && !mayCreate && t.isMadeFromRows() && db.IsNoTable(err):
			warnings = append(warnings, "table "+t.String()+" does not exist; the job makes it from its first message")
			continue
		case mayCreate && db.IsNoTable(err):
			warnings = append(warnings,
				"table "+t.String()+" does not exist; the job creates it, unless it has used that table before")
			continue
		case mayCreate && owner.SchemaMode == Recreate && (err == nil || retry.IsPermanent(err)):
			warnings = append(warnings,
				"table "+t.String()+" will be dropped and created again, unless the job has used it before")
			continue
		case db.IsNoTable(err):
			return nil, retry.Permanent(fmt.Errorf("%s: %w%s", pool.Settings, err, t.whyNotCreated()))
		case err != nil:
			return nil, err
		}
		for _, shape := range known.Shapes {
			found, err := t.verify(ctx, pool, shape)
			if err != nil {
				return nil, err
			}
			warnings = append(warnings, found...)
		}
	}
	return slices.Compact(warnings), s.verifyKeys(ctx, pool)
}

func (t *target) whyNotCreated() string {
	switch {
	case t.owner.SchemaMode != CreateIfMissing && t.owner.SchemaMode != Recreate:
		return ""
	case t.sink.isPrepared(t.Table):
		return "; the job has used it before, so it does not create an empty table in its place; " +
			"restore the table, or create it from the output of `spillway ddl`"
	default:
		return "; create it, or declare the source's schema to have it created"
	}
}

func (t *target) verify(ctx context.Context, pool *db.Pool, shape *row.Schema) (warnings []string, err error) {
	b, err := t.bind(shape)
	if err != nil {
		return nil, err
	}
	for _, trial := range t.trials(b) {
		if err := pool.Try(ctx, trial); err != nil {
			return nil, fmt.Errorf("write to %s: %w", t, err)
		}
	}
	if t.query != nil && t.query.procedure {
		if err := t.checkProcedure(ctx, pool); err != nil {
			return nil, err
		}
	}
	if t.query != nil && t.query.ignores {
		warnings = append(warnings,
			"IGNORE in the query would hide bad rows, so it acts as on_duplicate = skip and other faults are rejected")
	}
	if t.key != nil && !t.hasUniqueKey && !t.owner.InsertOnly {
		warnings = append(
			warnings,
			fmt.Sprintf("table %s has no immediate unique key on exactly %s, so rows are upserted one at a time",
				t, strings.Join(t.table.Names(t.key), ", ")),
		)
	}
	if shape.Open() || t.templated() {
		return warnings, nil
	}
	found, err := t.checkDeclared(shape, b)
	return append(warnings, found...), retry.Permanent(err)
}

// trials returns statements for the server to try, which show whether we may run the real ones.
func (t *target) trials(b *binding) []string {
	if t.query != nil {
		return []string{t.query.head + strings.Join(t.query.pieces, db.Param) + t.query.tail}
	}
	var columns []int
	for i, slot := range b.slots {
		// A user may hold privileges on some columns only, so try those that are certain to be written.
		if !slot.Column.Generated && (slot.field >= 0 || slot.Column.Default == db.NoDefault) {
			columns = append(columns, i)
		}
	}
	trials := []string{t.dialect.TrialInsert(t.Table, t.table.Names(columns))}
	if t.key == nil || t.owner.InsertOnly {
		return trials
	}
	where := t.quoted(t.key[0]) + " = " + db.Param
	settable := slices.IndexFunc(columns,
		func(c int) bool { return !slices.Contains(t.key, c) && !t.table.Columns[c].Frozen })
	if settable >= 0 {
		trials = append(trials, t.dialect.Update(t.Table, t.quoted(columns[settable])+" = "+db.Param, where))
	}
	if t.tombstones() == DeleteTombstones || t.sink.options.Source.Feeds[t.Feed].Format.HasChanges() {
		trials = append(trials, t.dialect.Delete(t.Table, where))
	}
	return trials
}

var endsTransaction = regexp.MustCompile(
	`(?i)(?:^|;|\b(?:begin|then|else|do|loop)\s)\s*(?:commit|start\s+transaction)\s*(?:work\s*)?;`,
)

// checkProcedure reads a procedure's text, where the user may see it.
func (t *target) checkProcedure(ctx context.Context, pool *db.Pool) error {
	body, err := t.dialect.ProcedureText(ctx, pool, t.query.callee)
	if err == nil && endsTransaction.MatchString(body) {
		return retry.Permanent(errCommits)
	}
	return err
}

// checkDeclared refuses a declared shape of which every row would be rejected or lose a field.
func (t *target) checkDeclared(shape *row.Schema, b *binding) (warnings []string, err error) {
	if b.rejection != nil {
		return nil, fmt.Errorf("table %s: %s", t, b.rejection.Message)
	}
	if t.losesDeclaredFields(shape, b) {
		return nil, fmt.Errorf("table %s has no column for %s; add it, or drop the field with a Filter transform", t,
			strings.Join(b.ignored, ", "))
	}
	for _, slot := range b.slots {
		column := slot.Column
		switch {
		case column.Generated:
		case slot.field < 0 && column.Default == db.NoDefault:
			problem := fmt.Sprintf("column %s of %s is NOT NULL with no default, and no field fills it", column.Name, t)
			if t.table.Triggers == db.NoTriggers && t.key == nil {
				return nil, fmt.Errorf("%s; rows have %s", problem, strings.Join(shape.Names(), ", "))
			}
			warnings = append(warnings, problem+"; every new row is rejected unless a trigger fills it")
		case slot.field >= 0 && !canHold(column.Class, shape.Field(slot.field).Type.Kind):
			field := shape.Field(slot.field)
			return nil, fmt.Errorf("field %s is declared as %s, which column %s of %s (%s) cannot hold", field.Name, field.Type,
				column.Name, t, column.Type)
		}
	}
	return warnings, nil
}

// canHold reports whether any value of a kind converts to a class of column.
func canHold(class db.Class, kind row.Kind) bool {
	numeric := class == db.Integer || class == db.Bits || class == db.Decimal || class == db.Float || class == db.Boolean
	temporal := class == db.Date || class == db.Time || class == db.DateTime || class == db.Instant
	switch kind {
	case row.Array, row.Object:
		return !numeric && !temporal
	case row.Bool:
		return !temporal
	case row.Date, row.Time, row.Timestamp, row.Instant:
		return !numeric
	default:
		return true
	}
}
