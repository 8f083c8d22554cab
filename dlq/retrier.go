package dlq

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/store"
)

// Retrier does what a job does by itself about the letters of one member's partitions: retries and retention.
// It is for one goroutine.
type Retrier struct {
	replayer *replayer
	watch    *retry.Watch
	log      *slog.Logger
}

// NewRetrier returns a Keeper that writes through a member's own pools.
func (publisher *Publisher) NewRetrier(j *QueueOptions, dbs sink.Databases, writer *sqlsink.Writer, externals sink.Writers) *Retrier {
	fetcher := kafka.NewFetcher(kafka.Options(j.Pipeline.Source.Config))
	return &Retrier{
		replayer: &replayer{
			job: j, owner: publisher.owner, dbs: dbs, writer: writer, keyIndex: NewKeyIndex(publisher.owner, writer), externals: externals, automatic: true,
			rereader: newRereader(&repair{job: j}, fetcher, ReplayOptions{}), history: newHistory(j, publisher.owner, fetcher),
			eligible: func(s standing) bool {
				return s.status == Pending && s.retryAt > 0 && s.retryAt <= time.Now().UnixMilli()
			},
		},
		watch: publisher.watch, log: publisher.log,
	}
}

// Close ends the Keeper's own connections.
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
		r.action, err = r.owner.Log(ctx, r.dbs.Store, store.Action{
			ID: store.ActionID(hour, retrying), Who: theJob, Action: retrying, Selection: "letters due in the hour from " + hour.UTC().Format(time.RFC3339),
		})
		if err != nil {
			return err
		}
		done, err := r.commit(ctx, batch)
		if err == nil && done.tally.Done > 0 {
			k.log.Info("retried letters", "partition", batch[0].partition, "outcome", Result{Action: retrying, Tally: done.tally}.Summary())
		}
		if err == nil && done.bug != nil {
			k.log.Error("a letter will not be retried again", "error", done.bug)
		}
		return err
	})
	return found, err
}

// due returns letters of the partition that has waited longest, in order.
func (k *Retrier) due(ctx context.Context, partitions []kafka.Partition) ([]*letter, error) {
	r := k.replayer
	pool := k.replayer.dbs.Store
	if len(partitions) == 0 {
		return nil, nil
	}
	prefixes := make([]string, len(partitions))
	for i, partition := range partitions {
		prefixes[i] = idPrefix(r.owner, partition)
	}
	width := len(prefixes[0])
	ids, err := db.Texts(ctx, pool, fmt.Sprintf(`SELECT error_id FROM spillway_letters
		WHERE job = ? AND dropped IN (0, 1) AND retry_at BETWEEN 1 AND %d AND SUBSTR(error_id, 1, %d) IN %s AND `+isPublished+`
		ORDER BY dropped, retry_at LIMIT %d`, time.Now().UnixMilli(), width, db.List(pool.Dialect(), prefixes), min(pageLetters, r.job.BatchSize)), r.owner.Name)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	first := ids[0][:width]
	ids = slices.DeleteFunc(ids, func(id string) bool { return !strings.HasPrefix(id, first) })
	slices.Sort(ids)
	letters, err := letterStore{job: r.owner.Name}.load(ctx, pool, ids)
	if err != nil {
		return nil, err
	}
	letters = withinBytes(letters, readBytes)
	return letters, loadMessages(ctx, pool, letters)
}

// Expire purges the letters that were settled longer ago than the job's retention.
func (k *Retrier) Expire(ctx context.Context, partitions []kafka.Partition) (err error) {
	r := k.replayer
	pool := k.replayer.dbs.Store
	f := Filter{statuses: []Status{Replayed, Ignored, Superseded}, published: true, settledBefore: time.Now().Add(-r.job.Letters.Retention)}
	a := &action{db: pool, owner: r.owner, watch: k.watch, walk: &walk{owner: r.owner, filter: f, partitions: partitions}, result: Result{Action: purging}}
	if ids, err := a.walk.peek(ctx, pool, 1); err != nil || len(ids) == 0 {
		return err
	}
	a.id, err = r.owner.Log(ctx, pool, store.Action{Who: theJob, Action: purging, Selection: f.String(), Note: "retention", State: store.Running})
	if err != nil {
		return err
	}
	return a.close(ctx, purge(ctx, a))
}
