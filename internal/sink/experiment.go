package sink

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// An error that is on no list is a row's fault if the row fails alone and in the same way twice, while the
// table takes another row. That one is of the batch, or else made up. An experiment is always rolled back.

// maxWitnesses is how many other rows of the batch are tried.
const maxWitnesses = 16

func isUnproven(fault *sqldb.Fault) bool { return fault != nil && fault.Unproven != nil }

// tryAgain is tryAlone for an item that has failed with an unproven fault. It returns such a fault only if
// the row is to blame.
func (r *run) tryAgain(ctx context.Context, it *item, first *sqldb.Fault) (*op, *sqldb.Fault, error) {
	culprit, fault, err := r.tryAlone(ctx, it)
	if err != nil || !isUnproven(fault) {
		return culprit, fault, err
	}
	if fault.Native != first.Native {
		return nil, nil, fault.Unproven
	}
	if err := r.tryOtherRows(ctx, it, culprit.to); err != nil {
		return nil, nil, err
	}
	if r.accepting[culprit.to] {
		return culprit, fault, nil
	}
	isHealthy, err := r.tryMadeUpRows(ctx, culprit)
	if err != nil {
		return nil, nil, err
	}
	if !isHealthy {
		return nil, nil, fmt.Errorf("no other row can be written either: %w", fault.Unproven)
	}
	r.accepting[culprit.to] = true
	return culprit, fault, nil
}

// tryOtherRows tries rows from all over the batch until the target has taken one.
func (r *run) tryOtherRows(ctx context.Context, failed *item, t *target) error {
	stride := len(r.items)/maxWitnesses + 1
	for i := len(r.items) - 1; i >= 0 && !r.accepting[t]; i -= stride {
		it := &r.items[i]
		place := slices.IndexFunc(it.ops, func(o op) bool { return o.to == t })
		if it == failed || !it.live() || place < 0 {
			continue
		}
		witness := it.ops[place]
		if _, err := r.experiment(ctx, func() (*sqldb.Fault, error) { return r.apply(ctx, &witness) }); err != nil {
			return err
		}
	}
	return nil
}

// tryMadeUpRows reports whether the table takes a made-up row, or refuses each only as it would any bad row.
func (r *run) tryMadeUpRows(ctx context.Context, culprit *op) (bool, error) {
	var trials []func() (*sqldb.Fault, error)
	if !culprit.to.templated() {
		trials = append(trials, func() (*sqldb.Fault, error) { return r.copyStoredRow(ctx, culprit) })
	}
	for _, number := range []int64{1, 100} {
		trials = append(trials, func() (*sqldb.Fault, error) {
			_, fault, err := r.execOps(ctx, insert, []*op{plainRow(culprit, number)})
			return fault, err
		})
	}
	refused, failed := false, false
	for _, trial := range trials {
		fault, err := r.experiment(ctx, trial)
		switch {
		case err != nil:
			return false, err
		case fault == nil:
			return true, nil
		case isUnproven(fault):
			failed = true
		case fault != missed:
			refused = true
		}
	}
	return refused && !failed, nil
}

// experiment undoes what do does. Its fault is missed if the user may not do that.
func (r *run) experiment(ctx context.Context, do func() (*sqldb.Fault, error)) (outcome *sqldb.Fault, err error) {
	_, err = r.guardIf(ctx, true, func() (*sqldb.Fault, error) {
		fault, err := do()
		if err != nil && r.sink.dialect.Refused(err) {
			outcome = missed
			return missed, nil
		}
		outcome = fault
		return missed, err
	})
	return outcome, err
}

// copyStoredRow inserts a row that the table once took, under new unique keys. Its fault is missed if there is none.
func (r *run) copyStoredRow(ctx context.Context, culprit *op) (*sqldb.Fault, error) {
	t := culprit.to
	var names, values []string
	order := ""
	for i := range t.table.Columns {
		column := &t.table.Columns[i]
		if column.Generated || column.Identity && culprit.values[i].IsMissing() {
			continue
		}
		isWholeKey := func(key sqldb.Key) bool { return slices.Equal(key.Columns, []int{i}) }
		isInKey := func(key sqldb.Key) bool { return slices.Contains(key.Columns, i) }
		value := t.quoted(i)
		switch {
		case order == "" && column.Class == sqldb.Integer && slices.ContainsFunc(t.table.UniqueKeys, isWholeKey):
			order = " ORDER BY " + value + " DESC"
			value += " + 1"
		case !culprit.values[i].IsMissing() && slices.ContainsFunc(t.table.UniqueKeys, isInKey):
			value = string(t.dialect.AppendLiteral(nil, culprit.values[i]))
		}
		names = append(names, t.quoted(i))
		values = append(values, value)
	}
	statement := fmt.Sprintf("INSERT INTO %s (%s)%s SELECT %s FROM %[1]s%[5]s LIMIT 1", sqldb.QuoteTable(t.dialect, t.Table),
		strings.Join(names, ", "), t.dialect.Syntax().KeepIdentity, strings.Join(values, ", "), order)
	copied, err := t.dialect.Exec(ctx, r.tx, statement)
	if err == nil && copied == 0 {
		return missed, nil
	}
	return r.faultOf(ctx, err, statement)
}

// plainRow returns an insert with the culprit's parents, and otherwise only the simplest values.
func plainRow(culprit *op, number int64) *op {
	t := culprit.to
	plain := &op{to: t, action: insert, values: make([]row.Value, len(culprit.values))}
	for i, slot := range t.lastBinding.slots {
		hasColumn := func(key sqldb.ForeignKey) bool { return slices.Contains(key.Columns, i) }
		switch {
		case !t.templated() && slices.ContainsFunc(t.table.ForeignKeys, hasColumn):
			plain.values[i] = culprit.values[i]
		case culprit.values[i].Kind() != row.Absent || slot.column.Default == sqldb.NoDefault && !slot.column.Generated:
			plain.values[i] = plainValue(slot.column, number)
		}
	}
	return plain
}

func plainValue(column *sqldb.Column, number int64) row.Value {
	switch column.Class {
	case sqldb.Integer, sqldb.Decimal, sqldb.Float, sqldb.Bits:
		return row.IntValue(number)
	case sqldb.Boolean:
		return row.BoolValue(number == 1)
	case sqldb.Date:
		return row.DateValue(time.Now())
	case sqldb.DateTime, sqldb.Instant:
		return row.TimestampValue(time.Now())
	case sqldb.UUID:
		return row.StringValue(fmt.Sprintf("%032d", number))
	case sqldb.Text, sqldb.Binary:
		if !column.Nullable {
			return row.StringValue(strconv.FormatInt(number, 10))
		}
	default:
	}
	return row.NullValue()
}
