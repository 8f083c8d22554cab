package audit

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"log/slog"
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/audit/spool"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// Request says what to verify.
type Request struct {
	// Tables, unless empty, are the only ones. A name may leave out the schema.
	Tables []string
	// SkipColumns are not compared. A name may have its table's before it.
	SkipColumns []string
	// Since, unless zero, leaves out the messages from before it.
	Since time.Time
	// Rate, unless zero, is the most messages and rows to read in a second.
	Rate float64
	// Found is given each finding. Its error ends the verification.
	Found func(Finding) error
	// Progress, unless nil, is told how far each stage has come. It may be called from several goroutines.
	Progress func(stage string, done, total int64)
	// ConfirmRepair, unless nil, asks for a repair. It is given the plan unless that is empty, and its error declines.
	ConfirmRepair func(*Summary) error
	// Who is for the activity log.
	Who string

	// from, unless nil, has the first offset to read of some partitions.
	from map[kafka.Partition]int64
}

// names reports whether a table is among those asked for.
func (r *Request) names(table row.TableName) bool {
	return slices.ContainsFunc(r.Tables, func(name string) bool { return isNamed(table, name) })
}

func isNamed(table row.TableName, name string) bool {
	isQualified := table.Schema == "" && strings.HasSuffix(strings.ToLower(name), "."+strings.ToLower(table.Name))
	return strings.EqualFold(name, table.String()) || strings.EqualFold(name, table.Name) || isQualified
}

// verification is one call of Verify or Trace.
type verification struct {
	*Auditor
	request Request
	dialect db.Dialect
	sink    *sqlsink.Sink
	pace    pace
	seed    maphash.Seed
	notes   notes
	// versionNotes says for some topics what else than today's job has committed messages of theirs.
	versionNotes map[string]string
	// lacksRejectedRows is that of the Summary.
	hasPendingLetters, lacksRejectedRows bool
	// tracer is nil except in a trace.
	tracer *tracer

	// before is the job's progress before the tables were read, and after that after.
	before, after *progress
	losses        offsets.Truncations
	watermarks    []store.Watermark
	partitions    []*partition
	// lacksTopics is set if the job has written rows of a topic that cannot be read.
	lacksTopics bool
	readers     []*reader
	// lastRepair is the id of the job's latest repair before this verification.
	lastRepair string

	// records has the changes and the stored rows. Those of tables with no key wait in unkeyed until isSettled.
	records, unkeyed, repairs spool.Spool
	isSettled                 bool
	// summed has the records that are in checksums, which is nil unless whole tables are read.
	summed    spool.Spool
	checksums checksums
	// planned marks the hashes of the rows that are to be repaired.
	planned hashFilter
	// reporting is held by the judge that is passing on a finding or its counts.
	reporting sync.Mutex

	// mu guards what follows.
	mu           sync.Mutex
	tables       []*table
	tablesByName map[row.TableName]*table
	stage        string
	done, total  int64
}

func (a *Auditor) newVerification(ctx context.Context, request Request) (*verification, error) {
	if request.Rate < 0 || request.Rate != 0 && request.Rate < 1 || math.IsNaN(request.Rate) {
		return nil, usage.Error("rate must be at least 1 row a second")
	}
	v := &verification{
		Auditor: a, request: request, dialect: a.dbs.Rows.Dialect(), pace: newPace(request.Rate), seed: maphash.MakeSeed(),
		versionNotes: map[string]string{}, tablesByName: map[row.TableName]*table{}, summed: spool.Spool{IsUnsorted: true},
	}
	if err := a.findJob(ctx); err != nil {
		return nil, err
	}
	var err error
	v.sink, err = sqlsink.New(a.job.SQL, v.dialect, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	v.sink.AlterNothing()
	if err := cmp.Or(v.sink.Recall(ctx, a.dbs), a.job.Pipeline.OpenChain(ctx)); err != nil {
		return nil, err
	}
	v.lastRepair, err = store.Job{Name: a.job.Letters.JobName}.LastAction(ctx, a.dbs.Store, ActionRepair, "")
	if err != nil {
		return nil, err
	}
	v.before, err = a.readProgress(ctx, a.dbs.Store)
	if err != nil {
		return nil, err
	}
	// A window that is not among these has been written, though perhaps with rows from after the positions.
	v.watermarks, err = store.TransformState{Job: v.before.Name}.Watermarks(ctx, a.dbs.Store)
	return v, err
}

func (v *verification) close() {
	v.records.Close()
	v.summed.Close()
	v.unkeyed.Close()
	v.repairs.Close()
}

// Verify compares the job's tables with its topics. It writes only when each table was verified, and any repair.
func (a *Auditor) Verify(ctx context.Context, request Request) (*Summary, error) {
	if !a.job.SQL.HasTables() {
		return nil, usage.Error("the job has no Jdbc sink, and so no table to verify")
	}
	v, err := a.newVerification(ctx, request)
	if err != nil {
		return nil, err
	}
	defer v.close()
	if err := v.verify(ctx); err != nil {
		return nil, err
	}
	if err := v.noteRejectedRows(ctx); err != nil {
		return nil, err
	}
	summary := v.summary()
	if request.ConfirmRepair != nil && slices.ContainsFunc(v.tables, func(t *table) bool { return t.plan.Rows() > 0 }) {
		err = request.ConfirmRepair(summary)
		if err == nil {
			err = v.repair(ctx)
		}
	}
	if recordErr := v.record(ctx); recordErr != nil {
		v.notes.add("The time of this verification could not be stored, so status will not show it: %v", recordErr)
	}
	return v.summary(), err
}

func (v *verification) verify(ctx context.Context) error {
	if v.request.from == nil {
		v.checksums = make(checksums, checksumBuckets)
	}
	takes, err := v.partitionsOfTables(ctx)
	if err != nil {
		return err
	}
	if err := v.planPartitions(ctx, takes); err != nil {
		return err
	}
	if why := v.whyStateIsLost(); why != "" {
		return usage.Error("the job cannot be verified: " + why)
	}
	if err := v.readCommitted(ctx); err != nil {
		return err
	}
	if why := v.whyStateIsLost(); why != "" { // compaction shows only now
		return usage.Error("the job cannot be verified: " + why)
	}
	if err := v.addUnmentionedTables(ctx); err != nil {
		return err
	}
	if err := v.refuseIfNothingToDo(); err != nil {
		return err
	}
	v.begin("reading tables", v.done)
	if v.request.from != nil {
		err = v.lookUpRows(ctx, 0)
	} else {
		err = v.readTables(ctx)
	}
	if err != nil {
		return err
	}
	rows := v.total + v.done
	if err := v.readMeanwhile(ctx); err != nil {
		return err
	}
	v.begin("comparing", rows)
	if err := v.reportMissingTables(); err != nil {
		return err
	}
	if v.checksums != nil {
		if err := v.sortUnsettled(ctx); err != nil {
			return err
		}
	}
	return v.judgeAll(ctx)
}

// partitionsOfTables spares the topics that have never fed the tables which are asked for.
func (v *verification) partitionsOfTables(ctx context.Context) (func(kafka.Partition) bool, error) {
	all := func(kafka.Partition) bool { return true }
	if len(v.request.Tables) == 0 {
		return all, nil
	}
	passes, err := v.before.Passes(ctx, v.dbs.Store)
	if err != nil {
		return nil, err
	}
	byTable, err := v.before.TopicsByTable(ctx, v.dbs.Store)
	if err != nil || byTable[store.OtherTables] != nil {
		return all, err
	}
	var topics []string
	for table, own := range byTable {
		schema, name, isQualified := strings.Cut(table, ".")
		if v.request.names(row.TableName{Name: table}) ||
			isQualified && v.request.names(row.TableName{Schema: schema, Name: name}) {
			topics = append(topics, own...)
		}
	}
	return func(p kafka.Partition) bool {
		// Another job file may have sent the topic's rows elsewhere.
		isOther := func(pass store.Pass) bool { return pass.FileVersion != v.job.Setup.FileVersion }
		return slices.Contains(topics, p.Topic) || slices.ContainsFunc(passes[p], isOther)
	}, nil
}

// readCommitted spools all that the job had written when the verification began.
func (v *verification) readCommitted(ctx context.Context) error {
	var total int64
	for _, p := range v.partitions {
		total += max(p.committed.Offset-p.from, 0)
	}
	v.begin("reading topics", total)
	for range max(1, min(maxReaders, runtime.GOMAXPROCS(0), len(v.partitions))) {
		v.readers = append(v.readers, v.newReader())
	}
	err := v.eachPartition(ctx, func(ctx context.Context, r *reader, p *partition) error {
		if r.pipeline.Memory == nil {
			return cmp.Or(r.readUpTo(ctx, p, p.committed), r.readReplays(ctx, p, v.before.replays[p.Partition], 0))
		}
		if err := r.beginState(ctx, p); err != nil {
			return err
		}
		if err := r.readWithState(ctx, p, p.committed, v.before.replays[p.Partition]); err != nil {
			return err
		}
		return r.spoolTotals(ctx, p)
	})
	if err == nil {
		err = v.settleTables(ctx)
	}
	v.isSettled = true
	if err != nil {
		return err
	}
	return v.readers[0].changes.keyByContent()
}

// readMeanwhile spools what the job may have written while the tables were read.
func (v *verification) readMeanwhile(ctx context.Context) (err error) {
	v.after, err = v.readProgress(ctx, v.dbs.Store)
	if err != nil {
		return err
	}
	if v.after.Generation != v.before.Generation {
		return errMoved
	}
	// With separate bookkeeping, rows are committed before their positions.
	readsToEnd := v.dbs.Rows != v.dbs.Store || v.tracer != nil
	logs := offsets.Logs{}
	if readsToEnd {
		logs, err = offsets.ReadLogs(ctx, v.admin, v.topics())
		if err != nil {
			return err
		}
	}
	err = v.eachPartition(ctx, func(ctx context.Context, r *reader, p *partition) error {
		end := v.after.positions[p.Partition].Next
		if further := max(p.furthest(), logs[p.Partition].End); end.Reached() < further {
			end = offsets.Cursor{Offset: further}
		}
		return r.catchUp(ctx, p, end, v.after.replays[p.Partition])
	})
	if err != nil {
		return err
	}
	return v.refuseChangedTables(ctx)
}

func (r *reader) catchUp(ctx context.Context, p *partition, end offsets.Cursor, lastReplay int64) error {
	if err := cmp.Or(r.readUpTo(ctx, p, end), r.readReplays(ctx, p, lastReplay, mayBeUnapplied)); err != nil {
		return err
	}
	if p.state == nil {
		return nil
	}
	return r.spoolTotals(ctx, p)
}

func (v *verification) topics() []string {
	ids := make([]kafka.Partition, len(v.partitions))
	for i, p := range v.partitions {
		ids[i] = p.Partition
	}
	return kafka.TopicsOf(ids)
}

// begin starts a stage of the progress bar.
func (v *verification) begin(stage string, total int64) {
	v.stage = stage
	v.total = total
	v.done = 0
	v.advance(0)
}

func (v *verification) advance(count int64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.done += count
	if v.request.Progress != nil {
		v.request.Progress(v.stage, v.done, max(v.total, v.done))
	}
}

func (v *verification) summary() *Summary {
	s := &Summary{Tables: []TableSummary{}, Partitions: []Coverage{}, Notes: v.notes.list()}
	s.LacksRejectedRows = v.lacksRejectedRows
	s.HasPendingLetters = v.hasPendingLetters
	s.HasUncomparedValues = len(v.request.SkipColumns) > 0
	for _, t := range v.tables {
		if t.refusal != "" { // it may have been refused only after it was read
			t.counts.Checked = 0
		}
		s.add(t.counts)
		s.Tables = append(s.Tables, t.summary())
		for _, c := range t.columns {
			if c.unknownCells > 0 {
				s.Notes = append(s.Notes, fmt.Sprintf("Column %s of %s was not compared in %d of the rows. "+
					"They have a value there, and their messages do not have that field.", c.Name, t, c.unknownCells))
				s.HasUncomparedValues = true
			}
		}
	}
	slices.SortFunc(s.Tables, func(a, b TableSummary) int { return strings.Compare(a.Table, b.Table) })
	for _, p := range v.partitions {
		s.Partitions = append(s.Partitions, Coverage{
			Topic: p.Topic, Partition: p.Number, From: min(p.from, p.committed.Offset), To: p.committed.Offset, Gap: p.gap,
		})
	}
	for _, topic := range slices.Sorted(maps.Keys(v.versionNotes)) {
		s.Notes = append(s.Notes, fmt.Sprintf("Some messages of %s were committed by %s.", topic, v.versionNotes[topic]))
	}
	return s
}
