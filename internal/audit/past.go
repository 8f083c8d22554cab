package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
)

// partition is one of the job's, and how much of it a verification reads.
type partition struct {
	kafka.Partition
	// stream counts the partitions from 1.
	stream int
	feed   int
	log    offsets.Log
	// passes are those over the topic as it is now. Each has its End.
	passes []store.Pass
	// from is where the reading starts, next how far it has come, and committed the position before the tables were read.
	from            int64
	next, committed offsets.Cursor
	// retention is nil until an offset with no message has been met.
	retention *kafka.Retention
	// gap says why some of what the job has committed is not read, or is empty.
	gap string
	// beganLate is set if the job began past offset 0, as it does when it takes over from a connector.
	beganLate bool
	// lastReplay is the number of the last one that has been spooled.
	lastReplay int64
	// logsCascades is set once it has had an event from a source that reports the changes which its keys cascade.
	logsCascades bool
	// truncates are the source positions of those that have been read.
	truncates []event.Position
	// state is nil unless the chain keeps any.
	state *chainState
}

const notAskedFor = "the earlier messages were not asked for"

func (p *partition) isWhole() bool { return p.gap == "" }

// furthest returns the offset after all that the job has ever committed. After a reset that is beyond its position.
func (p *partition) furthest() (end int64) {
	for _, pass := range p.passes {
		end = max(end, pass.End)
	}
	return end
}

// isOfOtherLog reports whether a generation had another message at an offset than the partition has now.
func (p *partition) isOfOtherLog(losses offsets.Truncations, generation, offset int64) bool {
	isOfOldTopic := len(p.passes) > 0 && generation < p.passes[0].Generation && p.passes[0].FileVersion != ""
	return isOfOldTopic || losses.Lost(p.Partition, generation, offset)
}

// planPartitions works out what is to be read of the partitions that a filter takes.
func (v *verification) planPartitions(ctx context.Context, takes func(kafka.Partition) bool) error {
	source := &v.job.Pipeline.Source
	topics, err := offsets.Topics(ctx, v.admin, source.Subscription)
	if err != nil {
		return err
	}
	logs, err := offsets.ReadLogs(ctx, v.admin, topics)
	if err != nil {
		return err
	}
	passes, err := v.before.Passes(ctx, v.dbs.Store)
	if err != nil {
		return err
	}
	v.losses, err = v.before.Truncations(ctx, v.dbs.Store)
	if err != nil {
		return err
	}
	starts, err := v.requestedStarts(ctx, logs)
	if err != nil {
		return err
	}
	for _, id := range logs.Partitions() {
		if !takes(id) {
			continue
		}
		position, isKnown := v.before.positions[id]
		if isKnown && position.TopicID != "" && !offsets.SameTopic(position.TopicID, logs[id].TopicID) {
			v.notes.add("Topic %s was made again since the job read it, so it was left out.", id.Topic)
			continue
		}
		p := &partition{Partition: id, stream: len(v.partitions) + 1, feed: source.FeedOf(id.Topic), log: logs[id]}
		p.plan(position, passes[id], starts[id])
		v.notePasses(p)
		v.partitions = append(v.partitions, p)
	}
	for id, position := range v.before.positions {
		if _, isRead := logs[id]; !isRead && position.Ledger.Written > 0 && takes(id) {
			v.notes.add("The job has written rows of topic %s, which is gone or no longer in the job file.", id.Topic)
			v.lacksTopics = true
		}
	}
	return nil
}

func (v *verification) requestedStarts(ctx context.Context, logs offsets.Logs) (map[kafka.Partition]int64, error) {
	if v.request.Since.IsZero() {
		return v.request.from, nil
	}
	return logs.After(ctx, v.admin, v.request.Since)
}

func (p *partition) plan(position offsets.Position, passes []store.Pass, requested int64) {
	p.committed = position.Next
	first := p.committed.Offset
	for _, pass := range passes {
		if pass.End == store.StillOpen {
			pass.End = max(p.committed.Reached(), pass.First)
		}
		if pass.TopicID != "" && !offsets.SameTopic(pass.TopicID, p.log.TopicID) {
			p.gap = "the topic was made again"
			continue
		}
		p.passes = append(p.passes, pass)
		first = min(first, pass.First)
	}
	p.beganLate = first > 0
	p.from = max(first, p.log.Start, min(requested, p.committed.Offset))
	switch {
	case requested > first && requested >= p.log.Start:
		p.gap = notAskedFor
	case p.log.Start > first:
		p.gap = fmt.Sprintf("Kafka no longer has the messages before offset %d", p.log.Start)
	}
	p.next = offsets.Cursor{Offset: p.from}
}

func (v *verification) notePasses(p *partition) {
	var other, unrecorded bool
	for _, pass := range p.passes {
		isRead := pass.End > p.from
		unrecorded = unrecorded || isRead && pass.FileVersion == ""
		other = other || isRead && pass.FileVersion != "" && pass.FileVersion != v.job.Setup.FileVersion
		if v.losses.Lost(p.Partition, pass.Generation, pass.End-1) {
			p.gap = cmp.Or(p.gap, "Kafka has lost messages that the job had read")
		}
	}
	if other {
		v.versionNotes[p.Topic] = "another version of the job file. They are held against today's"
	} else if unrecorded && v.versionNotes[p.Topic] == "" {
		v.versionNotes[p.Topic] = "an earlier version of Spillway, which kept no record of purged letters and logged rows"
	}
}

// history is what the bookkeeping says of a source row that the job has passed.
type history struct {
	// passes counts those that have committed the row, and last is the latest of them.
	passes int
	last   store.Pass
	// verdicts has one for each pass that has not written it, in order.
	verdicts []verdict
}

// verdict is why one generation has not written a row.
type verdict struct {
	generation int64
	isRejected bool
	reason     string
	// letter is nil unless the row has one still.
	letter *dlq.Letter
}

// isWritten reports whether any pass has given the row to the sink and had it taken.
func (h *history) isWritten() bool { return len(h.verdicts) < h.passes }

// lastVerdict returns that of the latest pass, or nil.
func (h *history) lastVerdict() *verdict {
	if len(h.verdicts) == 0 {
		return nil
	}
	latest := &h.verdicts[len(h.verdicts)-1]
	if h.isWritten() && latest.generation < h.last.Generation {
		return nil
	}
	return latest
}

// past has the verdicts on a stretch of a partition.
type past struct {
	*partition
	losses   offsets.Truncations
	verdicts map[offsets.Cursor][]verdict
}

// readPast reads the letters first. So one that is purged meanwhile is in the list of unwritten rows.
func (v *verification) readPast(ctx context.Context, p *partition, first, last int64) (*past, error) {
	span := dlq.Span{Partition: p.Partition, First: first, Last: last}
	found := &past{partition: p, losses: v.losses, verdicts: map[offsets.Cursor][]verdict{}}
	letters, err := v.before.LettersIn(ctx, v.dbs.Store, span)
	if err != nil {
		return nil, err
	}
	for _, l := range letters {
		if l.SourceRows != dlq.TotalRows {
			found.add(offsets.Cursor{Offset: l.Offset, Index: l.Index},
				verdict{generation: dlq.GenerationOf(l.ID), isRejected: true, reason: string(l.Code), letter: l})
		}
	}
	unwritten, err := v.before.UnwrittenIn(ctx, v.dbs.Store, span)
	for _, r := range unwritten {
		found.add(r.Cursor, verdict{generation: r.Generation, isRejected: r.Rejected, reason: r.Reason})
	}
	return found, err
}

func (p *past) add(at offsets.Cursor, next verdict) {
	isKnown := slices.ContainsFunc(p.verdicts[at], func(known verdict) bool { return known.generation == next.generation })
	if isKnown || p.isOfOtherLog(p.losses, next.generation, at.Offset) {
		return
	}
	p.verdicts[at] = append(p.verdicts[at], next)
	slices.SortFunc(p.verdicts[at], func(a, b verdict) int { return cmp.Compare(a.generation, b.generation) })
}

func (p *past) historyOf(at offsets.Cursor) history {
	var h history
	for i := range p.passes {
		pass := &p.passes[i]
		if at.Offset < pass.First || at.Offset >= pass.End || p.losses.Lost(p.Partition, pass.Generation, at.Offset) {
			continue
		}
		if h.passes == 0 || pass.Generation != h.last.Generation {
			h.passes++
		}
		h.last = *pass
	}
	if len(p.verdicts) > 0 {
		h.verdicts = p.verdicts[at]
	}
	if h.last.FileVersion == "" {
		// Format 1's generations are all one pass, in which a letter may since have been read again and written.
		h.verdicts = slices.DeleteFunc(slices.Clone(h.verdicts), func(v verdict) bool {
			return v.letter != nil && v.letter.ActionID == dlq.SupersededByRereading
		})
	}
	return h
}
