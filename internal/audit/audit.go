// Package audit proves that a job's tables hold what its topics say, and tells what became of one row.
//
// It reads the topics again through the job's own decoder, chain and conversion (partition.go), with the
// bookkeeping's word on the rows that were not written (past.go) and on those that were replayed (replays.go).
// Each change is spooled under its table and key (changes.go), and so is each stored row (scan.go). The spool then
// gives back one key at a time, to be judged (judge.go).
//
// Nothing is locked and no snapshot is held. The positions are read before and after the tables. A change from before
// the first reading must be in its table, and one from between the two may be.
package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/replay"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/offsets"
)

// Options are what it takes to recompute a job.
type Options struct {
	*replay.Options
	// Announce, unless nil, tells the job's channels that the running job has found differences in a table.
	Announce func(ctx context.Context, tx *db.Tx, table, summary string) error
}

// maxReaders bounds the partitions that are read at once, as each reader has a run of the spool in memory.
const maxReaders = 4

// Auditor verifies and traces one job. It is for one goroutine.
type Auditor struct {
	job     *Options
	dbs     sink.Databases
	admin   *kgo.Client
	fetcher *kafka.Fetcher
}

// Open returns an Auditor that connects to nothing yet.
func Open(job *Options) (*Auditor, error) {
	if job.Store.Database.InMemory() {
		return nil, usage.Error("the job has no database, so nothing records what became of its rows")
	}
	dbs, err := job.openDatabases(maxReaders)
	if err != nil {
		return nil, err
	}
	cluster := job.Pipeline.Source.Config
	admin, err := kafka.NewAdmin(cluster)
	if err != nil {
		closeDatabases(dbs)
		return nil, err
	}
	return &Auditor{job: job, dbs: dbs, admin: admin, fetcher: kafka.NewFetcher(kafka.Options(cluster))}, nil
}

func (o *Options) openDatabases(connections int) (dbs sink.Databases, err error) {
	dbs.Store, err = db.Open(o.Store.Database, connections, false)
	if errors.Is(err, fs.ErrNotExist) && o.Store.IsCreated {
		return dbs, errNotRun
	}
	dbs.Rows = dbs.Store
	if err == nil && o.Store.IsSeparate && o.SQL.HasTables() {
		dbs.Rows, err = db.Open(o.SQL.Database, connections, false)
		if err != nil {
			dbs.Store.Close()
		}
	}
	return dbs, err
}

func closeDatabases(dbs sink.Databases) {
	dbs.Store.Close()
	dbs.Rows.Close()
}

var errNotRun = usage.Error("the job has not run yet")

// Close ends the Auditor's connections.
func (a *Auditor) Close() {
	a.fetcher.Close()
	a.admin.Close()
	closeDatabases(a.dbs)
}

// progress is how far the job had come at one moment.
type progress struct {
	store.Letters
	positions map[kafka.Partition]offsets.Position
	// replays has the number of each partition's latest.
	replays map[kafka.Partition]int64
	marks   store.Marks
}

func (a *Auditor) findJob(ctx context.Context) error {
	_, err := store.Find(ctx, a.dbs.Store, a.job.Letters.JobName)
	if errors.Is(err, store.ErrNoJob) {
		return errNotRun
	}
	return err
}

func (a *Auditor) readProgress(ctx context.Context, q db.Querier) (*progress, error) {
	state, err := store.Read(ctx, q, a.job.Letters.JobName)
	if err != nil {
		return nil, err
	}
	p := &progress{Letters: state.Letters(), positions: map[kafka.Partition]offsets.Position{}}
	positions, err := p.Positions(ctx, q)
	if err != nil {
		return nil, fmt.Errorf("read positions: %w", err)
	}
	for _, position := range positions {
		p.positions[position.Partition] = position
	}
	p.replays, err = p.LastReplays(ctx, q)
	if err != nil || len(positions) == 0 {
		return p, err
	}
	p.marks, err = p.Marks(ctx, q, kafka.TopicsOf(slices.Collect(maps.Keys(p.positions))))
	return p, err
}

// isTruncatedSince reports whether the job has applied a truncate of some topic since an earlier moment.
func (p *progress) isTruncatedSince(earlier *progress, topic string) bool {
	for _, mark := range p.marks {
		was := earlier.marks.Find(mark.Topic, mark.Table)
		if mark.Topic == topic && (was == nil || was.Partition != mark.Partition || was.Offset != mark.Offset) {
			return true
		}
	}
	return false
}

var errMoved = errors.New("the job's positions were moved meanwhile; try again")
