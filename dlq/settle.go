package dlq

import (
	"context"
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/internal/usage"
)

const maxReason = 1000

// Ignore takes pending letters out of the queue. They stay stored, and can still be replayed.
func (q *Queue) Ignore(ctx context.Context, request Request, reason string) (*Result, error) {
	if db.Storable(reason, maxReason) != reason {
		return nil, usage.Errorf("a reason must be text of at most %d characters", maxReason)
	}
	return q.act(ctx, request, plan{
		entry: store.Action{Action: ignoring, Note: reason}, applies: request.Filter.only(Pending),
		run: func(ctx context.Context, a *action) error {
			return a.sweep(ctx, func(ctx context.Context, tx *db.Tx, ids []string) error {
				return q.letters.settle(ctx, tx, ids, Ignored, a.id)
			})
		},
	})
}

// Purge deletes letters that are no longer pending, with their messages and histories. A filter that names no
// status takes them all. The error table and the topic keep their copies.
func (q *Queue) Purge(ctx context.Context, request Request) (*Result, error) {
	settled := []Status{Replayed, Ignored, Superseded, RolledBack}
	if f := &request.Filter; f.text.Status == "" && f.ids == nil {
		f.statuses = settled
	}
	applies := request.Filter.only(settled...)
	applies.published = true
	if len(applies.statuses) == 0 {
		return nil, usage.Errorf("pending letters are never purged; replay or ignore them first")
	}
	return q.act(ctx, request, plan{entry: store.Action{Action: purging}, applies: applies, run: purge})
}

func purge(ctx context.Context, a *action) error {
	partitions := a.walk.partitions
	err := a.sweep(ctx, func(ctx context.Context, tx *db.Tx, ids []string) error {
		if err := markUnwritten(ctx, tx, ids, wasGivenUp); err != nil {
			return err
		}
		shared, err := sharedMessages(ctx, tx, ids)
		for _, table := range []db.TableDef{store.Letters, store.Attempts, store.Keys} {
			if err == nil {
				err = deleteByID(ctx, tx, table, ids)
			}
		}
		for _, id := range shared {
			if err == nil {
				_, err = tx.ExecContext(ctx, "DELETE FROM spillway_messages WHERE message_id = ? AND NOT EXISTS (SELECT 1 FROM spillway_letters WHERE "+
					idsBetween(tx.Dialect(), id+"-", id+"-")+" AND spillway_letters.message_id <> '')", id)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, partition := range partitions {
		if err := forgetReplayed(ctx, a.db, idPrefix(a.owner, partition)); err != nil {
			return fmt.Errorf("delete from spillway_replayed_keys: %w", err)
		}
	}
	return a.owner.ForgetPayloads(ctx, a.db)
}

// sharedMessages returns the ids of the letters' messages that are stored apart.
func sharedMessages(ctx context.Context, q db.Querier, ids []string) ([]string, error) {
	return db.Texts(ctx, q, "SELECT DISTINCT message_id FROM spillway_letters WHERE message_id <> '' AND "+db.In(q.Dialect(), idColumn, ids))
}

// sweep changes the selection a batch at a time, while it holds the batch's partition.
func (a *action) sweep(ctx context.Context, change func(context.Context, *db.Tx, []string) error) error {
	for {
		var ids, changed []string
		err := a.watch.Retry(ctx, a.result.Action+" letters", func(ctx context.Context) (err error) {
			ids, err = a.walk.peek(ctx, a.db, pageLetters)
			if err != nil || len(ids) == 0 {
				return err
			}
			return a.db.Final(a.db.InTx(ctx, func(tx *db.Tx) error {
				if err := (store.Positions{Job: a.owner.Name}).Hold(ctx, tx, a.walk.partitions[0]); err != nil {
					return fmt.Errorf("lock the position of %s: %w", a.walk.partitions[0], err)
				}
				now, err := letterStore{}.standings(ctx, tx, ids)
				if err != nil {
					return err
				}
				changed = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !slices.Contains(a.walk.filter.statuses, now[id].status) })
				if len(changed) == 0 {
					return nil
				}
				if err := change(ctx, tx, changed); err != nil {
					return err
				}
				return a.owner.Count(ctx, tx, a.id, store.Tally{Done: int64(len(changed))})
			}))
		})
		if err != nil || len(ids) == 0 {
			return err
		}
		a.walk.pass(ids[len(ids)-1])
		a.result.Done += int64(len(changed))
		a.report()
	}
}
