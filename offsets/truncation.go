package offsets

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/kafka"
)

// CommonEnd returns up to where a partition's log is still the one that was read, at most as far as that was read.
func CommonEnd(
	ctx context.Context, client *kgo.Client, partition kafka.Partition, read Epochs, reached int64,
) (int64, error) {
	return read.commonEnd(reached, func(epoch int32) (kafka.EpochEnd, error) {
		end, err := kafka.AskEpochEnd(ctx, client, partition, epoch)
		if err != nil {
			return end, fmt.Errorf("compare the log of %s with what was read: %w", partition, err)
		}
		return end, nil
	})
}

// FindTruncation reports whether a log has lost messages that a position has passed, and which.
func (log Log) FindTruncation(ctx context.Context, client *kgo.Client, p Position) (Truncation, bool, error) {
	reached := p.Next.Reached()
	sameLeader := log.LeaderEpoch == p.Epochs.Last() && reached <= log.highWatermark
	if sameLeader || log.LeaderEpoch == NoEpoch || !SameTopic(log.TopicID, p.TopicID) {
		return Truncation{}, false, nil
	}
	end, err := CommonEnd(ctx, client, p.Partition, p.Epochs, reached)
	return Truncation{Partition: p.Partition, From: end, To: reached}, err == nil && end < reached, err
}

// Rewind returns the positions, with those that have passed lost messages moved back to where the logs part.
func (s *KafkaSnapshot) Rewind(ctx context.Context, positions []Position) ([]Position, []Truncation, error) {
	rewound := make([]Position, len(positions))
	var truncations []Truncation
	for i, p := range positions {
		rewound[i] = p
		log, inSnapshot := s.Logs[p.Partition]
		if !inSnapshot {
			continue
		}
		truncation, found, err := log.FindTruncation(ctx, s.group.client, p)
		if err != nil {
			return nil, nil, err
		}
		if !found {
			continue
		}
		truncations = append(truncations, truncation)
		rewound[i].Next = Cursor{Offset: truncation.From}
		rewound[i].Epochs = p.Epochs.rewound(log.LeaderEpoch, truncation.From)
		rewound[i].AtEnd = false
		if held := s.offsets[p.Partition]; held.stamped && held.offset <= p.Next.Offset {
			held.outdated = true
			s.offsets[p.Partition] = held
		}
	}
	return rewound, truncations, nil
}

// Complete fills in what a position lacks because an older broker or format could not tell it.
func (log Log) Complete(p Position) (completed Position, changed bool) {
	if log.NamesTopicOf(p) {
		p.TopicID = log.TopicID
		changed = true
	}
	if len(p.Epochs) == 0 && log.LeaderEpoch >= 0 {
		p.Epochs = EpochsAt(log.LeaderEpoch, p.Next.Reached())
		changed = true
	}
	return p, changed
}

// NamesTopicOf reports whether the log has a topic id that the position was stored without.
func (log Log) NamesTopicOf(p Position) bool {
	return p.TopicID == noTopicID && log.TopicID != noTopicID
}

// PositionAt returns a position in the log as it is now.
func (log Log) PositionAt(partition kafka.Partition, offset int64) Position {
	return Position{
		Partition: partition,
		TopicID:   log.TopicID,
		Next:      Cursor{Offset: offset},
		Epochs:    EpochsAt(log.LeaderEpoch, offset),
	}
}

// Truncation is a run of offsets that the job had passed, and whose messages Kafka then lost.
type Truncation struct {
	kafka.Partition
	// From is the first of the offsets, and To the one after the last.
	From, To int64
	// Generation is the first in which they stand for other messages. It and Found are set once it is stored.
	Generation int64
	Found      time.Time
}

func (t Truncation) String() string {
	return fmt.Sprintf("Kafka no longer has the messages that were at offsets %d to %d of %s, "+
		"as after an unclean leader election; rows and letters that were written from them stay, "+
		"and the job goes on from offset %[1]d of the new log", t.From, t.To-1, t.Partition)
}

// Truncations are a job's, newest first.
type Truncations []Truncation

// Lost reports whether Kafka has lost the message that a generation read at an offset.
func (all Truncations) Lost(partition kafka.Partition, generation, offset int64) bool {
	return slices.ContainsFunc(all, func(t Truncation) bool {
		return t.Partition == partition && generation < t.Generation && offset >= t.From
	})
}
