package replay

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
)

// Retrier replays the letters of one member's partitions as their automatic retries come due. It is for one goroutine.
type Retrier struct {
	replayer *replayer
	watch    *retry.Watch
	log      *slog.Logger
}

// Member is what a Retrier borrows from the member that it runs in.
type Member struct {
	Store     store.Letters
	Databases sink.Databases
	Writer    *sqlsink.Writer
	Externals sink.Writers
	Watch     *retry.Watch
	Log       *slog.Logger
}

// NewRetrier returns a Retrier that writes through a member's own pools.
func NewRetrier(j *Options, m Member) *Retrier {
	fetcher := kafka.NewFetcher(kafka.Options(j.Pipeline.Source.Config))
	r := &replayer{
		job:       j,
		store:     m.Store,
		dbs:       m.Databases,
		writer:    m.Writer,
		keyIndex:  dlq.NewKeyIndex(m.Store, m.Writer),
		rereader:  newRereader(&repair{job: j}, fetcher, Params{}),
		history:   newHistory(j, m.Store, fetcher),
		externals: m.Externals,
		eligible:  isDue,
		automatic: true,
	}
	return &Retrier{replayer: r, watch: m.Watch, log: m.Log}
}

func isDue(s dlq.State) bool {
	return s.Status == dlq.Pending && s.RetryAt > 0 && s.RetryAt <= time.Now().UnixMilli()
}

// Close ends the Retrier's own connections.
func (k *Retrier) Close() { k.replayer.rereader.fetcher.Close() }

// Retry replays a batch of the letters whose wait is over, and reports whether there were any.
func (k *Retrier) Retry(ctx context.Context, partitions []kafka.Partition) (found bool, err error) {
	r := k.replayer
	err = k.watch.Retry(ctx, "retry letters", func(ctx context.Context) error {
		letters, err := k.due(ctx, partitions)
		found = len(letters) > 0
		if err != nil || !found {
			return err
		}
		batch, err := k.replayer.rereader.read(ctx, letters)
		if err != nil {
			return err
		}
		// All members share one entry an hour, so that retries do not drown the log.
		hour := time.Now().Truncate(time.Hour)
		r.action, err = r.store.Log(ctx, r.dbs.Store, dlq.Action{
			ID:        dlq.ActionID(hour, dlq.ActionRetry),
			Who:       dlq.TheJob,
			Action:    dlq.ActionRetry,
			Selection: "letters due in the hour from " + hour.UTC().Format(time.RFC3339),
		})
		if err != nil {
			return err
		}
		done, err := r.commit(ctx, batch)
		if err == nil && done.tally.Done > 0 {
			k.log.Info("retried letters", "partition", batch[0].Partition,
				"outcome", dlq.Result{Action: dlq.ActionRetry, Tally: done.tally}.Summary())
		}
		if err == nil && done.bug != nil {
			k.log.Error("a letter will not be retried again", "error", done.bug)
		}
		return err
	})
	return found, err
}

// due returns letters of the partition that has waited longest, in order.
func (k *Retrier) due(ctx context.Context, partitions []kafka.Partition) ([]*dlq.Letter, error) {
	r := k.replayer
	pool := k.replayer.dbs.Store
	ids, err := r.store.Due(ctx, pool, partitions, min(dlq.PageLetters, r.job.BatchSize))
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	partition, _, _ := strings.Cut(ids[0], "-")
	ids = slices.DeleteFunc(ids, func(id string) bool { return !strings.HasPrefix(id, partition) })
	slices.Sort(ids)
	letters, err := r.store.Load(ctx, pool, ids)
	if err != nil {
		return nil, err
	}
	letters = dlq.WithinBytes(letters, dlq.MaxReadBytes)
	return letters, r.store.LoadMessages(ctx, pool, letters)
}
