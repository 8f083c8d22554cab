package sqlsink

import (
	"context"
	"slices"

	"github.com/spillway/spillway/internal/db"
)

// A batch for many tables would take a round trip for each. So their statements are first tried in one message.

const (
	// apartMemory is for how many batches a bad row makes us write table by table.
	apartMemory = 8
	// fewRows is the mean number of a table's rows above which its own round trip does not matter.
	fewRows = 500
)

// sendTogether writes all the items of independent targets, or none of them.
func (w *Writer) sendTogether(ctx context.Context, shared *attempt) (areWritten bool, err error) {
	if len(w.touched) == 1 || !shared.tx.IsPipelined() || len(w.items) > fewRows*len(w.touched) {
		return false, nil
	}
	if w.apartFor > 0 {
		w.apartFor--
		return false, nil
	}
	if slices.ContainsFunc(w.items, needsAnswer) {
		return false, nil
	}
	r := &tableWrite{Writer: w, pace: &w.mixed, attempt: shared}
	rowErr, err := r.atomically(ctx, true, func() (*db.RowError, error) { return r.sendEveryTable(ctx) })
	if rowErr != nil {
		w.apartFor = apartMemory
	}
	return rowErr == nil && err == nil, err
}

// needsAnswer reports whether what becomes of an item depends on more than that its statement succeeds.
func needsAnswer(it item) bool {
	t := it.ops[0].to
	isPlainTable := t.version < 0 && t.deletedAt < 0 && !t.mayDropRows()
	updates := slices.ContainsFunc(it.ops, func(o op) bool { return o.action.updates() })
	return !isPlainTable || updates || it.alone || it.suspect
}

// sendEveryTable returns missed if the server refuses anything that a row may have caused.
func (r *tableWrite) sendEveryTable(ctx context.Context) (*db.RowError, error) {
	d := r.sink.dialect
	var requests []db.Request
	size := 0
	var err error
	for rest := r.Writer.items; len(rest) > 0 && err == nil; {
		t := rest[0].ops[0].to
		length := 0
		for ; length < len(rest) && rest[length].ops[0].to == t && size < windowSize(d); length++ {
			size += rest[length].size
		}
		if ops := r.liveOps(rest[:length]); len(ops) > 0 {
			for _, g := range plan(t.netEffect(ops, false), []*target{t}) {
				blame := func(err error) error { return r.sink.blame(err, t) }
				requests = append(requests, db.Request{SQL: string(r.statement(g.action, g.ops)), Explain: blame})
			}
		}
		rest = rest[length:]
		if len(rest) == 0 || size >= windowSize(d) {
			err = r.tx.Send(ctx, requests...)
			requests = requests[:0]
			size = 0
		}
	}
	if err != nil && !db.IsEarlier(err) && (d.RowError(err) != nil || d.Unexplained(err, "") != nil) {
		return missed, nil
	}
	return nil, err
}
