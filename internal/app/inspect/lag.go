package inspect

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
)

// readGroup is all that can be known of a job that has no database.
func (s *Status) readGroup(ctx context.Context, client *kgo.Client, j *config.Job) (err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	s.Members, err = offsets.CountMembers(ctx, client, j.Source.Group)
	if err != nil {
		return err
	} else if s.Members > 0 {
		s.State = Running
	}
	snapshot, err := s.snapshot(ctx, client, j)
	if err != nil {
		return err
	}
	for _, position := range snapshot.Resumed(snapshot.Logs.Partitions(), j.Source.StartOf) {
		s.Partitions = append(s.Partitions,
			Partition{Topic: position.Topic, Partition: position.Number, Offset: &position.Next.Offset})
	}
	return s.readLag(ctx, client, j)
}

func (s *Status) snapshot(ctx context.Context, client *kgo.Client, j *config.Job) (*offsets.KafkaSnapshot, error) {
	topics, err := offsets.Topics(ctx, client, j.Source.Subscription)
	if err != nil {
		return nil, err
	}
	return offsets.NewGroup(client, j.Source.Config, s.owner).Snapshot(ctx, topics)
}

func (s *Status) readLag(ctx context.Context, client *kgo.Client, j *config.Job) error {
	snapshot, err := s.snapshot(ctx, client, j)
	if err != nil {
		return err
	}
	// A running job may have moved on since its positions were read.
	if s.State == Stopped {
		rewound, truncations, err := snapshot.Rewind(ctx, s.positions)
		if err != nil {
			return err
		}
		for _, truncation := range truncations {
			s.Warnings = append(s.Warnings, truncation.String())
		}
		err = snapshot.Verify(ctx, rewound)
		if lost, found := errors.AsType[*offsets.LostCommitsError](err); found && j.SeparateStore {
			err = lost.Refusal()
		} else if found {
			s.Warnings = append(s.Warnings, lost.Error()+"; the next run writes that again")
		}
		if change, found := errors.AsType[*offsets.OutsideChangeError](err); found {
			s.Reason = change.Error()
		}
	}
	next := map[kafka.Partition]int64{}
	for _, id := range snapshot.Logs.Partitions() {
		place := slices.IndexFunc(s.Partitions,
			func(p Partition) bool { return p.Topic == id.Topic && p.Partition == id.Number })
		if place < 0 {
			place = len(s.Partitions)
			s.Partitions = append(s.Partitions, Partition{Topic: id.Topic, Partition: id.Number})
		}
		partition := &s.Partitions[place]
		if partition.Offset != nil {
			next[id] = *partition.Offset
		}
		partition.End = new(snapshot.Logs[id].End)
		partition.Lag = new(lagIn(id, snapshot.Logs, next))
	}
	s.measureLag(ctx, client, snapshot.Logs, next)
	return nil
}

// measureLag takes the next offset of each partition that has one.
func (s *Status) measureLag(
	ctx context.Context,
	client *kgo.Client,
	logs offsets.Logs,
	next map[kafka.Partition]int64,
) {
	s.Lag = new(int64)
	for id := range logs {
		*s.Lag += lagIn(id, logs, next)
	}
	// Without a delay the rest is still worth having, and a topic may have no index of times.
	if delay, err := logs.Delay(ctx, client, next); err == nil {
		s.DelaySeconds = new(delay.Seconds())
	}
}

func lagIn(id kafka.Partition, logs offsets.Logs, next map[kafka.Partition]int64) int64 {
	offset, found := next[id]
	if !found {
		offset = logs[id].Start
	}
	return max(logs[id].End-offset, 0)
}
