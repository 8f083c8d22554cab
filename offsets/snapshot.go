package offsets

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/retry"
)

// KafkaSnapshot is the logs of some topics and the group's offsets in them. Take it before reading positions. In the
// other order, another member could commit a batch and its offset in between, and the group would seem to be ahead
// of the database, as it is after a restore.
type KafkaSnapshot struct {
	Logs    Logs
	group   *Group
	offsets map[kafka.Partition]groupOffset
}

// Snapshot reads the group's offsets and the topics' logs.
func (g *Group) Snapshot(ctx context.Context, topics []string) (*KafkaSnapshot, error) {
	offsets, err := g.fetch(ctx)
	if err != nil {
		return nil, err
	}
	logs, err := ReadLogs(ctx, g.client, topics)
	return &KafkaSnapshot{Logs: logs, group: g, offsets: offsets}, err
}

// GroupOffset returns the group's offset in a partition, if it has one.
func (s *KafkaSnapshot) GroupOffset(partition kafka.Partition) (int64, bool) {
	held, found := s.offsets[partition]
	return held.offset, found
}

// GroupOffsets returns those that the group has in the snapshot's topics.
func (s *KafkaSnapshot) GroupOffsets() map[kafka.Partition]int64 {
	found := map[kafka.Partition]int64{}
	for partition := range s.Logs {
		if offset, inGroup := s.GroupOffset(partition); inGroup {
			found[partition] = offset
		}
	}
	return found
}

// WaitingSince is when the first member began to wait for the bookkeeping, or zero. A member that exits in an outage
// leaves its time behind, so this means nothing for a group that is empty.
func (s *KafkaSnapshot) WaitingSince() (earliest time.Time) {
	for partition := range s.Logs {
		if since := s.offsets[partition].waitingSince; !since.IsZero() && (earliest.IsZero() || since.Before(earliest)) {
			earliest = since
		}
	}
	return earliest
}

// IsOurs reports whether the group's offset in a partition was committed by a job of this one's name.
func (s *KafkaSnapshot) IsOurs(partition kafka.Partition) bool {
	return s.offsets[partition].byOurName
}

// Missing returns a first position for each of its partitions that has none. Set atStart for a member
// that is starting: what appears while a job runs, like a new partition of a topic that it knows, has
// nothing old in it to skip, so "latest" does not apply.
func (s *KafkaSnapshot) Missing(
	ctx context.Context, known []Position, startOf func(topic string) Start, atStart bool,
) ([]Position, error) {
	hasPosition := map[kafka.Partition]bool{}
	knownTopic := map[string]bool{}
	for _, position := range known {
		hasPosition[position.Partition] = true
		knownTopic[position.Topic] = true
	}
	for _, topic := range kafka.TopicsOf(s.Logs.Partitions()) {
		for partition := range startOf(topic).Offsets {
			if _, exists := s.Logs[partition]; partition.Topic == topic && !exists && !knownTopic[topic] {
				return nil, retry.Permanent(
					fmt.Errorf("start_mode.offsets names %s, and the topic has no such partition", partition),
				)
			}
		}
	}
	var missing []Position
	byTime := map[time.Time]map[kafka.Partition]int64{}
	for _, partition := range s.Logs.Partitions() {
		if hasPosition[partition] {
			continue
		}
		log := s.Logs[partition]
		start := startOf(partition.Topic)
		offset := log.Start
		adopts := false
		held, inGroup := s.offsets[partition]
		chosen, isChosen := start.Offsets[partition]
		fallsBackToLatest := start.Mode == StartGroupOffsets && start.LatestWithoutGroupOffset
		latest := start.Mode == StartLatest || fallsBackToLatest
		cameLater := knownTopic[partition.Topic] || start.ByPattern && len(known) > 0
		switch {
		case held.stamped && s.group.isThePosition:
			offset = held.offset
			adopts = true
		case held.fromOtherSchema:
			return nil, OutsideChange(fmt.Sprintf("%s: this job has committed offset %d to its group, but the database has "+
				"no position for it; if env.bookkeeping.schema has changed, change it back", partition, held.offset))
		case start.Mode == StartGroupOffsets && held.stamped && cameLater && log.Start == 0:
			// The database has lost a partition that appeared while the job ran, and so was read from its start.
		case start.Mode == StartGroupOffsets && held.byOurName:
			cure := goOn
			if len(known) == 0 {
				cure = "; " + StartAgain
			}
			return nil, OutsideChange(
				fmt.Sprintf("%s: this job has committed offset %d to its group, but the database has no position for it, "+
					"as after a restore or a move; the rows before that offset may be missing%s", partition, held.offset, cure),
			)
		case start.Mode == StartGroupOffsets && inGroup:
			offset = held.offset
			adopts = true
		case latest && atStart && !knownTopic[partition.Topic]:
			offset = log.End
		case start.Mode == StartSpecific && isChosen:
			offset = chosen
		case start.Mode == StartTimestamp:
			if byTime[start.Timestamp] == nil {
				var err error
				byTime[start.Timestamp], err = s.Logs.After(ctx, s.group.client, start.Timestamp)
				if err != nil {
					return nil, err
				}
			}
			offset = byTime[start.Timestamp][partition]
		}
		position := log.PositionAt(partition, offset)
		if adopts {
			position = s.adopted(partition)
		}
		_, wasTruncated, err := log.FindTruncation(ctx, s.group.client, position)
		if err != nil {
			return nil, err
		}
		isPastEnd := offset > log.highWatermark && !wasTruncated
		if offset < log.Start || isPastEnd {
			return nil, retry.Permanent(fmt.Errorf("start_mode = %s would start %s at offset %d, but its log holds %d to %d; "+
				"choose another start_mode, or use `spillway reset`", start.Mode, partition, offset, log.Start, log.highWatermark))
		}
		missing = append(missing, position)
	}
	return missing, nil
}

// adopted returns a position at the group's offset.
func (s *KafkaSnapshot) adopted(partition kafka.Partition) Position {
	held := s.offsets[partition]
	position := s.Logs[partition].PositionAt(partition, held.offset)
	if held.epoch >= 0 {
		position.Epochs = EpochsAt(held.epoch, held.offset)
	}
	return position
}

// Resumed returns positions at the group's offsets, for a job that has nothing else to go by.
func (s *KafkaSnapshot) Resumed(partitions []kafka.Partition, startOf func(topic string) Start) []Position {
	var positions []Position
	for _, partition := range partitions {
		held, inGroup := s.offsets[partition]
		adoptsAnyOffset := inGroup && startOf(partition.Topic).Mode == StartGroupOffsets
		if held.stamped || adoptsAnyOffset {
			positions = append(positions, s.adopted(partition))
		}
	}
	return positions
}

// Verify returns an *OutsideChangeError if Kafka and the positions disagree in a way that only a person can settle,
// and a *LostCommitsError if the database is only behind what the job had committed.
// The positions must have been through Rewind.
func (s *KafkaSnapshot) Verify(ctx context.Context, positions []Position) error {
	var changes []string
	var lost *LostCommitsError
	refreshed := false
	for _, p := range positions {
		log, inSnapshot := s.Logs[p.Partition]
		if !inSnapshot {
			continue
		}
		// Another member may have gone past the end that the snapshot saw.
		if p.Next.Offset > log.highWatermark && !refreshed {
			logs, err := ReadLogs(ctx, s.group.client, kafka.TopicsOf(s.Logs.Partitions()))
			if err != nil {
				return err
			}
			for partition, old := range s.Logs {
				old.highWatermark = logs[partition].highWatermark
				s.Logs[partition] = old
			}
			log = s.Logs[p.Partition]
			refreshed = true
		}
		if change := s.change(p, log); change != "" {
			changes = append(changes, change)
		}
		lost = lost.With(s.lostCommits(p))
	}
	if len(changes) > 0 {
		return OutsideChange(changes...)
	}
	return lost.Err()
}

// lostCommits returns nil if the group's offset shows none. We commit an offset only after its position, so one of ours
// that is ahead means that the database has lost commits.
func (s *KafkaSnapshot) lostCommits(p Position) *LostCommitsError {
	held := s.offsets[p.Partition]
	if !held.stamped || held.outdated || s.group.isThePosition {
		return nil
	}
	lost := LostBefore(p, Cursor{Offset: held.offset})
	if held.fromLostHistory {
		lost = lost.With(&LostCommitsError{Recovery: held.recovery})
	}
	return lost
}

func (s *KafkaSnapshot) change(p Position, log Log) string {
	next := p.Next.Offset
	held, inGroup := s.offsets[p.Partition]
	// Before our first commit, an offset without our stamp may be that of a consumer which we took over from.
	isFromAnotherTool := inGroup && !held.stamped && p.Stamped
	switch {
	case !SameTopic(log.TopicID, p.TopicID):
		return Recreated(p)
	case isFromAnotherTool && held.offset != next:
		return fmt.Sprintf("%s: something else moved the group's offset to %d, while the database is at %d%s",
			p, held.offset, next, cure("accept that", p.Partition, "group"))
	case next < log.Start && s.lostCommits(p) != nil:
		return fmt.Sprintf("%s: the database has lost commits and is back at offset %d, but the log no longer has offsets "+
			"%[2]d to %d, so their rows cannot be written again%s", p, next, log.Start-1, giveUp)
	case next < log.Start:
		return fmt.Sprintf("%s: offsets %d to %d were deleted from the log before they were read%s",
			p, next, log.Start-1, giveUp)
	case next > log.highWatermark:
		return fmt.Sprintf("%s: the database is at offset %d but the log now ends at %d", p, next, log.highWatermark)
	}
	return ""
}

// StartAgain is the advice for a database that has no position at all. Only a person knows which rows it has.
const StartAgain = "if its tables have none of the topic's rows, use --to earliest; if it has the rows of an earlier " +
	"writer, such as a connector, go back to where the job took over, which the log of its first run names"

// These cures are the same for every partition.
const (
	goOn   = "; to continue from the database's position in all partitions, use --to database"
	giveUp = "; to skip those messages, and keep the position of every other partition, use --to database"
)

func cure(purpose string, p kafka.Partition, to string) string {
	return fmt.Sprintf("; to %s, use --topic %s --partition %d --to %s", purpose, p.Topic, p.Number, to)
}

// Recreated describes a position in a topic that is not the one of that name now.
func Recreated(p Position) string {
	return fmt.Sprintf(
		"%s: the topic was deleted and made again, and the job's offset %d belongs to the old one; "+
			"to read the new one, use --topic %s --to earliest",
		p,
		p.Next.Offset,
		p.Topic,
	)
}

// OutsideChangeError says that Kafka or the database was changed behind the job's back.
type OutsideChangeError struct{ changes []string }

// OutsideChange returns a permanent *OutsideChangeError, or nil if there are no changes.
func OutsideChange(changes ...string) error {
	if len(changes) == 0 {
		return nil
	}
	return retry.Permanent(&OutsideChangeError{changes: changes})
}

func (e *OutsideChangeError) Error() string {
	return "the job's position no longer agrees with Kafka:\n  " + strings.Join(e.changes, "\n  ") +
		"\nchoose where to continue with `spillway reset JOB --to database|earliest|latest|group|TIME|OFFSET`; " +
		"without --topic and --partition it moves every partition"
}
