// Package reset moves a stopped job's positions, which is how a person settles an outside change.
package reset

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/offsets"
)

// AllPartitions is the Partition of a request that names none.
const AllPartitions = -1

// timeout bounds the work before the question, and again that after it.
const timeout = time.Minute

// Request is the command line's flags.
type Request struct {
	To        string
	Topic     string
	Partition int32
	// DropState also deletes what transforms remember in the selected partitions.
	DropState bool
}

func (r Request) selects(p kafka.Partition) bool {
	return (r.Topic == "" || r.Topic == p.Topic) && (r.Partition == AllPartitions || r.Partition == p.Number)
}

type resetter struct {
	job    *config.Job
	db     *db.Pool
	client *kgo.Client
}

// Run works out a plan and, unless confirm fails, carries it out.
func Run(ctx context.Context, j *config.Job, request Request, confirm func(*Plan) error) (*Plan, error) {
	if request.To == "" {
		return nil, usage.Errorf("say where to with --to database, earliest, latest, group, a time or an offset")
	}
	pool, err := db.Open(j.Bookkeeping, 1, j.SeparateStore)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	client, err := kafka.NewAdmin(j.Source.Config)
	if err != nil {
		return nil, err
	}
	defer client.Close()

	r := resetter{job: j, db: pool, client: client}
	plan, err := r.plan(ctx, request)
	if err != nil {
		return nil, err
	}
	if err := confirm(plan); err != nil {
		return nil, err
	}
	if err := r.apply(ctx, plan); err != nil {
		return nil, err
	}
	plan.Done = true
	return plan, nil
}

func (r resetter) plan(ctx context.Context, request Request) (*Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := r.requireStopped(ctx); err != nil {
		return nil, err
	}
	topics, err := offsets.Topics(ctx, r.client, r.job.Source.Subscription)
	if err != nil {
		return nil, err
	}
	if request.Partition != AllPartitions && request.Topic == "" && len(topics) > 1 {
		return nil, usage.Errorf("--partition needs --topic, as the job reads several")
	}
	snapshot, err := offsets.NewGroup(r.client, r.job.Source.Config, store.Job{Name: r.job.Name, UID: offsets.NoUID}).
		Snapshot(ctx, topics)
	if err != nil {
		return nil, err
	}
	if err := store.CheckPlace(ctx, r.db, r.job.Name); err != nil {
		return nil, err
	}
	var known []offsets.Position
	exist, err := store.Exist(ctx, r.db)
	if exist {
		known, err = store.Positions{Job: r.job.Name}.List(ctx, r.db)
	}
	if err != nil {
		return nil, err
	}
	if r.db.Settings.InMemory() {
		known = snapshot.Resumed(snapshot.Logs.Partitions(), r.job.Source.StartOf)
	}
	to, err := parseTarget(ctx, r.client, r.job, request.To, snapshot, known)
	if err != nil {
		return nil, err
	}
	plan, err := newPlan(request, to, snapshot, known)
	if err == nil && request.DropState {
		plan.State = "dropped"
		for _, position := range known {
			if request.selects(position.Partition) {
				plan.stateless = append(plan.stateless, position.Partition)
			}
		}
	} else if err == nil && chain.KeepsState(r.job.Chain) {
		plan.State = "kept"
	}
	return plan, err
}

func (r resetter) requireStopped(ctx context.Context) error {
	members, err := offsets.CountMembers(ctx, r.client, r.job.Source.Group)
	if err == nil && members > 0 {
		return fmt.Errorf("group %s has %d members; stop the job first (one that was killed, or has a group.instance.id, "+
			"stays in the group until its session times out)", r.job.Source.Group, members)
	}
	return err
}

// apply commits to Kafka inside the transaction, so that a refusal there changes nothing.
func (r resetter) apply(ctx context.Context, plan *Plan) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := store.Create(ctx, r.db); err != nil {
		return err
	}
	transformState := store.TransformState{Job: r.job.Name}
	state, err := store.Open(ctx, r.db, r.job.Name)
	if err != nil {
		return err
	}
	moved := map[kafka.Partition]int64{}
	for _, move := range plan.Moves {
		moved[kafka.Partition{Topic: move.Topic, Number: move.Partition}] = move.To
	}
	holds, err := dlq.StoredHolds(ctx, r.db, state.Letters(), slices.Collect(maps.Keys(moved)))
	if err != nil {
		return err
	}
	for partition, held := range holds { // the group's offset never passes a letter that is not yet published
		moved[partition] = min(moved[partition], held)
	}
	marks := map[kafka.Partition]offsets.Mark{}
	for i, position := range plan.positions {
		offset, isMoved := moved[position.Partition]
		plan.positions[i].Stamped = isMoved
		if isMoved {
			marks[position.Partition] = offsets.Mark{Offset: offset, Epoch: position.Epochs.Last()}
		}
	}
	source := r.job.Source
	source.InstanceID = ""
	return r.db.InTx(ctx, func(tx *db.Tx) error {
		if err := (store.Positions{Job: r.job.Name}).Move(ctx, tx, plan.positions); err != nil {
			return err
		}
		if err := transformState.Drop(ctx, tx, plan.stateless); err != nil {
			return err
		}
		for _, move := range plan.Moves {
			if move.From == nil || move.To == *move.From {
				continue
			}
			partition := kafka.Partition{Topic: move.Topic, Number: move.Partition}
			if err := state.Letters().MarkReset(ctx, tx, partition, *move.From, move.To); err != nil {
				return err
			}
		}
		if err := state.NewGeneration(ctx, tx); err != nil {
			return err
		}
		state.Generation++
		// The broker takes a commit from outside the group only while the group is empty.
		return offsets.NewGroup(r.client, source.Config, state.Job).
			Commit(ctx, func() (string, int32) { return "", -1 }, marks)
	})
}
