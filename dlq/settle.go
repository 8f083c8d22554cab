package dlq

import (
	"context"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/usage"
)

const maxReason = 1000

// Ignore takes pending letters out of the queue. They stay stored, and can still be replayed.
func (q *Queue) Ignore(ctx context.Context, request Request, reason string) (*Result, error) {
	if db.Storable(reason, maxReason) != reason {
		return nil, usage.Errorf("a reason must be text of at most %d characters", maxReason)
	}
	return q.Act(ctx, request, Plan{
		Entry: Action{Action: ActionIgnore, Note: reason}, Applies: request.Filter.Only(Pending),
		Run: func(ctx context.Context, a *Operation) error {
			return a.sweep(ctx, func(ctx context.Context, tx *db.Tx, ids []string) error {
				if reason != "" {
					if err := a.Store.SaveNoted(ctx, tx, a.ID, ids); err != nil {
						return err
					}
				}
				return a.Store.Settle(ctx, tx, ids, Ignored, a.ID)
			})
		},
	})
}

// Purge deletes letters that are no longer pending, with their messages and histories. A filter that names no
// status takes them all. The error table and the topic keep their copies.
func (q *Queue) Purge(ctx context.Context, request Request) (*Result, error) {
	settled := []Status{Replayed, Ignored, Superseded, RolledBack}
	if f := &request.Filter; f.text.Status == "" && f.IDs == nil {
		f.Statuses = settled
	}
	applies := request.Filter.Only(settled...)
	applies.Published = true
	if len(applies.Statuses) == 0 {
		return nil, usage.Errorf("pending letters are never purged; replay or ignore them first")
	}
	return q.Act(ctx, request, Plan{Entry: Action{Action: ActionPurge}, Applies: applies, Run: purge})
}

func purge(ctx context.Context, a *Operation) error {
	partitions := a.Walk.Partitions
	if err := a.sweep(ctx, a.Store.Purge); err != nil {
		return err
	}
	for _, partition := range partitions {
		if err := a.Store.ForgetReplayed(ctx, a.DB, partition); err != nil {
			return err
		}
	}
	return a.Store.ForgetPayloads(ctx, a.DB)
}

// sweep changes the selection a batch at a time, while it holds the batch's partition.
func (a *Operation) sweep(ctx context.Context, change func(context.Context, *db.Tx, []string) error) error {
	for {
		var ids, changed []string
		err := a.Watch.Retry(ctx, a.Result.Action+" letters", func(ctx context.Context) (err error) {
			ids, err = a.Walk.peek(ctx, a.DB, PageLetters)
			if err != nil || len(ids) == 0 {
				return err
			}
			return a.DB.Final(a.DB.InTx(ctx, func(tx *db.Tx) error {
				if err := a.Store.HoldPartition(ctx, tx, a.Walk.Partitions[0]); err != nil {
					return err
				}
				now, err := a.Store.States(ctx, tx, ids)
				if err != nil {
					return err
				}
				changed = slices.DeleteFunc(slices.Clone(ids),
					func(id string) bool { return !slices.Contains(a.Walk.Filter.Statuses, now[id].Status) })
				if len(changed) == 0 {
					return nil
				}
				if err := change(ctx, tx, changed); err != nil {
					return err
				}
				return a.Store.AddTally(ctx, tx, a.ID, Tally{Done: int64(len(changed))})
			}))
		})
		if err != nil || len(ids) == 0 {
			return err
		}
		a.Walk.Pass(ids[len(ids)-1])
		a.Result.Done += int64(len(changed))
		a.Report()
	}
}

// Expire purges the letters of some partitions that were settled longer ago than the job's retention.
func (p *Publisher) Expire(ctx context.Context, partitions []kafka.Partition) (err error) {
	f := Filter{
		Statuses:      []Status{Replayed, Ignored, Superseded},
		Published:     true,
		SettledBefore: time.Now().Add(-p.job.Retention),
	}
	a := &Operation{
		DB:     p.db,
		Store:  p.store,
		Watch:  p.watch,
		Walk:   NewWalk(p.store, f, partitions),
		Result: Result{Action: ActionPurge},
	}
	if ids, err := a.Walk.peek(ctx, a.DB, 1); err != nil || len(ids) == 0 {
		return err
	}
	a.ID, err = a.Store.Log(ctx, a.DB, Action{
		Who: TheJob, Action: ActionPurge, Selection: f.String(), Note: "retention", State: Running,
	})
	if err != nil {
		return err
	}
	return a.close(ctx, purge(ctx, a))
}
