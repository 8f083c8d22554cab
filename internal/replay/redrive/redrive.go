// Package redrive sends the messages of a dead-letter topic, Spillway's or Kafka Connect's, back to their
// topics. It keeps its progress in a consumer group's offsets, and needs no database.
package redrive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format/registry"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/usage"
)

// patience is how long a failing server is tried. Somebody is waiting, and the next run goes on from here.
const patience = 10 * time.Second

// Options says what to redrive.
type Options struct {
	Cluster kafka.Config
	// Registry is nil if there is none.
	Registry *registry.Client
	Topic    string
	// Group keeps the progress. It is named after the topic by default.
	Group  string
	Filter Filter
	// IsErased, unless nil, tells the ids of letters whose messages must not be sent again.
	IsErased func(id string) bool
	// Force sends a message of several rows for the sake of one.
	Force bool
	// FromStart forgets the progress of earlier runs.
	FromStart bool
	// Rate is in messages a second, and zero for no limit.
	Rate float64
	Log  *slog.Logger
}

// Redrive is a dead-letter topic, up to the end that it had when it was opened.
type Redrive struct {
	Options
	client  *kgo.Client
	admin   *kadm.Client
	fetcher *kafka.Fetcher
	watch   *retry.Watch

	topicID    string
	partitions map[int32]partition
	resumed    bool
}

// partition is the part of one that a run reads: from its checkpoint's first offset to the end.
type partition struct {
	checkpoint checkpoint
	end        int64
}

// Open finds the topic's ends and the progress of earlier runs. It changes nothing.
func Open(ctx context.Context, o Options) (*Redrive, error) {
	switch {
	case !kafka.IsTopicName(o.Topic):
		return nil, usage.Errorf("--topic must be up to 249 ASCII letters, digits, dots, dashes and underscores")
	case o.Rate != 0 && (o.Rate < 0.001 || math.IsNaN(o.Rate)):
		return nil, usage.Errorf("--rate must be at least 0.001 messages a second, or 0 for no limit")
	case o.Group != "" && o.Group == o.Cluster.Group:
		return nil, usage.Errorf("--group is the job's own group; give the redrive another")
	}
	if err := o.Filter.check(); err != nil {
		return nil, err
	}
	o.Group = cmp.Or(o.Group, "spillway-redrive-"+o.Topic)
	client, err := kafka.NewAdmin(o.Cluster)
	if err != nil {
		return nil, err
	}
	r := &Redrive{
		Options: o, client: client, admin: kadm.NewClient(client),
		fetcher: kafka.NewFetcher(kafka.Options(o.Cluster)), watch: retry.NewWatch(patience, o.Log),
	}
	if err := r.retry(ctx, "Kafka at "+strings.Join(o.Cluster.Brokers, ","), r.findRanges); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close ends the connections.
func (r *Redrive) Close() {
	r.fetcher.Close()
	r.client.Close()
}

// Size returns the number of offsets that a run reads through.
func (r *Redrive) Size() (offsets int64) {
	for _, p := range r.partitions {
		offsets += p.end - p.checkpoint.first
	}
	return offsets
}

func (r *Redrive) retry(ctx context.Context, activity string, try func(context.Context) error) error {
	return r.watch.Retry(ctx, activity, func(ctx context.Context) error { return kafka.Final(try(ctx)) })
}

// describe returns a topic, which has no partitions if it is missing.
func (r *Redrive) describe(ctx context.Context, name string) (kadm.TopicDetail, error) {
	topics, err := r.admin.ListTopicsWithInternal(ctx, name)
	if err = cmp.Or(err, topics[name].Err); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return kadm.TopicDetail{}, fmt.Errorf("topic %s: %w", name, err)
	}
	return topics[name], nil
}

func (r *Redrive) findRanges(ctx context.Context) error {
	topic, err := r.describe(ctx, r.Topic)
	if err != nil {
		return err
	}
	if len(topic.Partitions) == 0 {
		return retry.Permanent(fmt.Errorf("there is no topic %s", r.Topic))
	}
	// The offsets come before the ends, so that none is past its end because another run has gone on.
	var committed kadm.OffsetResponses
	if !r.FromStart {
		committed, err = r.admin.FetchOffsets(ctx, r.Group)
		if err = cmp.Or(err, committed.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return fmt.Errorf("read the offsets of group %s: %w", r.Group, err)
		}
	}
	starts, err := r.admin.ListStartOffsets(ctx, r.Topic)
	if err = cmp.Or(err, starts.Error()); err != nil {
		return fmt.Errorf("find the start of topic %s: %w", r.Topic, err)
	}
	ends, err := r.admin.ListCommittedOffsets(ctx, r.Topic)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return fmt.Errorf("find the end of topic %s: %w", r.Topic, err)
	}
	r.topicID = topic.ID.String()
	r.partitions = map[int32]partition{}
	r.resumed = false
	for number, end := range ends[r.Topic] {
		var m checkpoint
		if offset, found := committed.Lookup(r.Topic, number); found && offset.At >= 0 {
			m = parseCheckpoint(offset.At, offset.Metadata, r.topicID)
		}
		r.resumed = r.resumed || m.first > 0 || len(m.sweeps) > 0
		m.first = max(m.first, starts[r.Topic][number].Offset)
		r.partitions[number] = partition{checkpoint: m, end: max(end.Offset, m.first)}
	}
	return nil
}

// commit stores each partition's checkpoint, and reports whether there was room for all of it.
func (r *Redrive) commit(ctx context.Context, trackers map[int32]*tracker) (exact bool, err error) {
	var offsets kadm.Offsets
	exact = true
	for number, t := range trackers {
		m := t.checkpoint()
		metadata, fits := m.metadata(r.topicID)
		offsets.Add(kadm.Offset{Topic: r.Topic, Partition: number, At: m.first, LeaderEpoch: -1, Metadata: metadata})
		exact = exact && fits
	}
	return exact, r.retry(ctx, "the offsets of group "+r.Group, func(ctx context.Context) error {
		answers, err := r.admin.CommitOffsets(ctx, r.Group, offsets)
		switch err = cmp.Or(err, answers.Error()); {
		case errors.Is(err, kerr.UnknownMemberID):
			return retry.Permanent(usage.Errorf("group %s has members; name one of the redrive's own with --group", r.Group))
		case errors.Is(err, kerr.OffsetMetadataTooLarge):
			return retry.Permanent(
				fmt.Errorf("the progress needs the brokers' offset.metadata.max.bytes to be %d or more: %w", largestMetadata, err),
			)
		case err != nil:
			return fmt.Errorf("store the progress in group %s: %w", r.Group, err)
		}
		return nil
	})
}
