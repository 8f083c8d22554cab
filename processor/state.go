package processor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/processor/commit"
)

// A chain that keeps state runs in the transaction, since what it makes of a row depends on which of the rows
// before it the sink takes. It first guesses that the sink takes all. The verdicts then give a better guess, and the
// rows are written again if that changes any. Once a guess holds, the result is that of one row at a time.

const (
	// maxGuesses is how often a batch is written before only its settled start is kept.
	maxGuesses          = 3
	stateExpiryInterval = 30 * time.Second
)

// statefulRun runs one transaction's entries through a chain that keeps state.
type statefulRun struct {
	*transaction
	// runs[i] is what is known of entries[i].
	runs    []rowRun
	guesses int
}

// rowRun is one row's latest pass through the chain.
type rowRun struct {
	// trace is the state that the row read and changed.
	trace chain.Trace
	// predictedRejected is set if the sink is expected to reject the row, which then changes no state.
	predictedRejected bool
}

func (w *worker) newStatefulRun(t *transaction) *statefulRun {
	w.reader.Memory.Forget()
	for i := range t.entries {
		if e := &t.entries[i]; e.source != nil {
			e.Outcome = w.reader.Untransformed(e.source)
		}
	}
	return &statefulRun{transaction: t, runs: make([]rowRun, len(t.entries))}
}

// pass runs again only the rows that would read another state, so that a random value in one row is drawn once.
func (w *statefulRun) pass(ctx context.Context) (waiting bool) {
	memory := w.reader.Memory
	memory.Rewind()
	var rows []chain.Output
	for i := range w.entries {
		e := &w.entries[i]
		if e.source == nil {
			continue
		}
		if e.IsWaiting() || !memory.Holds(w.runs[i].trace) {
			e.Outcome, rows = w.reader.Transform(ctx, *e.source, rows)
			w.runs[i].trace = memory.TakeTrace()
		}
		waiting = waiting || e.IsWaiting()
		if e.Failure == nil && !w.runs[i].predictedRejected {
			memory.Keep(w.runs[i].trace)
		}
	}
	return waiting
}

// fetch has transforms call their services, which must not happen while a transaction is open.
func (w *statefulRun) fetch(ctx context.Context) error {
	if !slices.ContainsFunc(w.entries, func(e entry) bool { return e.IsWaiting() }) {
		return nil
	}
	return w.reader.Settle(ctx, func() bool { return w.pass(ctx) })
}

// rerun brings the units up to date with the stored state and the guess, and returns the first that has changed.
func (w *statefulRun) rerun(ctx context.Context, tx *db.Tx) (changed int, err error) {
	for again := true; again; {
		waiting := w.pass(ctx)
		again, err = w.reader.Recall(ctx, w.state.Loader(tx))
		if err != nil {
			return 0, err
		} else if waiting && !again {
			return 0, commit.ErrMustFetch
		}
	}
	changed = len(w.units)
	for i := range w.units {
		if unit := &w.units[i]; i >= changed || !slices.EqualFunc(unit.Rows, w.entries[i].Rows, sameOutput) {
			changed = min(changed, i)
			*unit = sink.Unit{
				Topic: unit.Topic, Partition: unit.Partition, Record: unit.Record,
				Event: w.entries[i].Event, Rows: w.entries[i].Rows,
				Keyless: unit.Keyless, ReadAgain: unit.ReadAgain, HidesCascades: unit.HidesCascades, Delivery: unit.Delivery,
			}
		}
	}
	return changed, nil
}

func sameOutput(a, b chain.Output) bool {
	return a.Sink == b.Sink && a.Schema == b.Schema && a.Table == b.Table && a.Change == b.Change &&
		slices.Equal(a.Values, b.Values)
}

// write is the writer's Write, and stores the state that goes with its verdicts.
func (w *statefulRun) write(ctx context.Context, txs sink.Txs) error {
	tx := txs.Store
	// A replay may have changed the state since the last try.
	memory := w.reader.Memory
	memory.Forget()
	for _, run := range w.runs[:len(w.entries)] {
		memory.Holds(run.trace)
	}
	_, err := w.reader.Recall(ctx, w.state.Loader(tx))
	if err == nil {
		_, err = w.rerun(ctx, tx)
	}
	if err == nil {
		err = w.sinks.Write(ctx, txs, w.units)
	}
	if err == nil {
		err = w.checkGuess(ctx, tx)
	}
	if err != nil {
		return err
	}
	if err := w.state.Save(ctx, tx, memory.Changes()); err != nil {
		return fmt.Errorf("save state: %w", err)
	}
	return nil
}

// checkGuess compares the sink's verdicts with the predicted ones. If a difference changes any later row, it returns
// commit.ErrWrongGuess. After maxGuesses it also keeps only the rows before the first change, so that the next try is
// sure to hold.
func (w *statefulRun) checkGuess(ctx context.Context, tx *db.Tx) error {
	guessHeld := true
	for i := range w.units {
		rejected := w.units[i].Rejection != nil
		if rejected != w.runs[i].predictedRejected {
			guessHeld = false
		}
		w.runs[i].predictedRejected = rejected
	}
	if guessHeld {
		return nil
	}
	changed, err := w.rerun(ctx, tx)
	if err != nil || changed == len(w.units) {
		return err
	}
	w.guesses++
	if w.guesses >= maxGuesses {
		w.entries = w.entries[:changed]
		w.units = w.units[:changed]
		w.stopsWith = nil
	}
	return commit.ErrWrongGuess
}

// checkPartitionCounts stops a job whose keys have moved to other partitions than their state is in.
func (s *services) checkPartitionCounts(ctx context.Context, logs offsets.Logs) error {
	if !chain.KeepsState(s.job.Pipeline.Chain) {
		return nil
	}
	counts := map[string]int64{}
	for partition := range logs {
		counts[partition.Topic]++
	}
	for topic, now := range counts {
		if checked, _ := s.partitionCounts.Load(topic); checked == now {
			continue
		}
		then, err := s.state.Partitions(ctx, s.db, topic, now)
		if err != nil {
			return fmt.Errorf("read state: %w", err)
		}
		if then != now {
			return retry.Permanent(
				fmt.Errorf(
					"topic %s has %d partitions, and had %d when the job's state began, so keys have moved to partitions that do "+
						"not have their state; to delete the state and start again, run `spillway reset JOB --topic %[1]s --to "+
						"group --drop-state`",
					topic,
					now,
					then,
				),
			)
		}
		s.partitionCounts.Store(topic, now)
	}
	return nil
}
