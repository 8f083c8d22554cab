package audit

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/spillway/spillway/internal/audit/spool"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// judge takes the spooled records in order, and reports on each row when it has had all of its own.
type judge struct {
	*verification
	table *table
	// counts are what has yet to be added to the table's.
	counts Counts
	// unknownCells counts, for each column, the rows that agree in the others and whose value there is not known.
	unknownCells []int64
	hash         uint64
	// keys are those with this hash. There is more than one only if a collation tells them apart.
	keys []keyFold
	// spellings has the place in keys of those that are not a key's first.
	spellings map[string]int
	tallies   []tally
	history   historyRows
	repairs   *spool.Writer

	record   record
	spelling []byte
	scratch  []byte
}

// judgeAll has a judge for each part of the spool.
func (v *verification) judgeAll(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for part := range spool.Parts {
		j := &judge{verification: v, repairs: v.repairs.NewWriter()}
		group.Go(func() error { return j.judgePart(ctx, part) })
	}
	return group.Wait()
}

func (j *judge) judgePart(ctx context.Context, part int) error {
	records := int64(0)
	err := j.records.EachIn(part, func(key spool.Key, value []byte) error {
		records++
		if records%pageRows == 0 {
			j.advance(pageRows)
			if err := ctx.Err(); err != nil {
				return err
			}
		}
		return j.add(ctx, key, value)
	})
	if err == nil {
		err = j.finishRow()
	}
	j.finishTable()
	return cmp.Or(err, j.repairs.Flush())
}

func (j *judge) finishTable() {
	if j.table == nil {
		return
	}
	j.reporting.Lock()
	defer j.reporting.Unlock()
	j.table.counts.add(j.counts)
	j.counts = Counts{}
	for position, count := range j.unknownCells {
		j.table.columns[position].unknownCells += count
	}
}

func (j *judge) add(ctx context.Context, key spool.Key, value []byte) error {
	t := j.tables[key[0]]
	if t != j.table || key[1] != j.hash {
		if err := j.finishRow(); err != nil {
			return err
		}
		if t != j.table {
			j.finishTable()
			j.unknownCells = make([]int64, len(t.columns))
		}
		j.table = t
		j.hash = key[1]
	}
	if !t.isComparable() {
		return nil
	}
	r := &j.record
	r.read(key, value)
	j.spelling = t.appendIdentity(j.spelling[:0], r.cells, true)
	switch t.identity {
	case byContent:
		j.tallyOf(r).add(r, t)
	case byPlace:
		j.history.add(r)
	case byKey:
		k, err := j.keyOf(ctx, r)
		if err != nil {
			return err
		}
		k.add(r)
	}
	return nil
}

func (j *judge) keyOf(ctx context.Context, r *record) (*keyFold, error) {
	for i := range j.keys {
		if bytes.Equal(j.keys[i].spelling, j.spelling) {
			return &j.keys[i], nil
		}
	}
	if place, isKnown := j.spellings[string(j.spelling)]; isKnown {
		return &j.keys[place], nil
	}
	for i := range j.keys {
		isSame, err := j.isSameKey(ctx, j.keys[i].key, r.cells)
		if err != nil {
			return nil, fmt.Errorf("compare two keys of %s: %w", j.table, err)
		}
		if isSame {
			if j.spellings == nil {
				j.spellings = map[string]int{}
			}
			j.spellings[string(j.spelling)] = i
			return &j.keys[i], nil
		}
	}
	var k *keyFold
	j.keys, k = grown(j.keys)
	k.reset(j.table, j.spelling, r.cells)
	return k, nil
}

// isSameKey asks the server about two keys that are spelt differently.
func (j *judge) isSameKey(ctx context.Context, a, b []cell) (bool, error) {
	for _, position := range j.table.key {
		c := &j.table.columns[position]
		values := []row.Value{row.StringValue(c.textOf(&a[position])), row.StringValue(c.textOf(&b[position]))}
		if values[0] == values[1] {
			continue
		}
		if !c.hasCollation() {
			return false, nil
		}
		var distinct int
		query := j.dialect.Select(
			db.Query{Columns: "COUNT(DISTINCT k)", From: j.dialect.AsColumn(j.table.Name, c.Column, values)},
		)
		if err := j.query(ctx, db.Into(&distinct), query); err != nil || distinct > 1 {
			return false, err
		}
	}
	return true, nil
}

func (j *judge) finishRow() (err error) {
	for i := range j.keys {
		err = cmp.Or(err, j.judgeKey(&j.keys[i]))
	}
	for i := range j.tallies {
		err = cmp.Or(err, j.judgeTally(&j.tallies[i]))
	}
	if len(j.history.expected)+len(j.history.stored) > 0 {
		err = cmp.Or(err, j.judgeHistory())
	}
	j.keys = j.keys[:0]
	j.tallies = j.tallies[:0]
	j.history = historyRows{}
	j.spellings = nil
	return err
}

// fault is a finding as the judge has it.
type fault struct {
	kind Kind
	// stream and at are the place of the row's last change.
	stream int
	at     offsets.Cursor
	// expected has the key, and the cells that are known. stored is nil for a row that is missing.
	expected, stored []cell
	columns          []int
	noRepair         string
	isTraced         bool
}

// The reasons for which a repair leaves a row alone.
const (
	changedMeanwhile = "it was changed while it was being verified; verify again"
	notAllKnown      = "the messages that were read do not give all its values; leave a column out to do without it"
	orderUnknown     = "several partitions have changed it, and nothing tells which was last"
	contested        = "two changes may have written it, and nothing tells which was last"
	newerStored      = "the table has a newer version"
	hasNoUniqueKey   = "several rows have its key, and nothing tells which to keep"
)

// report counts a fault, passes it on as a finding, and spools its repair.
func (j *judge) report(f *fault) error {
	j.reporting.Lock()
	defer j.reporting.Unlock()
	t := j.table
	p := j.partitions[f.stream-1]
	finding := Finding{
		Kind: f.kind, Table: t.String(), Key: t.show(f.expected, t.key), Columns: []Difference{},
		Topic: p.Topic, Partition: p.Number, Offset: f.at.Offset, NoRepair: f.noRepair,
	}
	for _, position := range f.columns {
		finding.Columns = append(finding.Columns, Difference{
			Column:   t.Columns[position].Name,
			Expected: t.showCell(position, &f.expected[position]),
			Stored:   t.showCell(position, &f.stored[position]),
		})
	}
	planned := &t.plan.Updates
	switch f.kind {
	case Missing:
		t.counts.Missing++
		planned = &t.plan.Inserts
	case Extra:
		t.counts.Extra++
		planned = &t.plan.Deletes
	case Different:
		t.counts.Different++
	}
	if f.noRepair == "" {
		*planned++
	}
	if j.tracer != nil {
		j.traceFault(f, &finding)
		return nil
	}
	if f.noRepair == "" && j.request.ConfirmRepair != nil {
		if err := j.planRepair(f); err != nil {
			return err
		}
	}
	return j.request.Found(finding)
}
