package redrive

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// One offset cannot say how far a redrive got, since a run passes over letters that a later one may want.
// So the group's offset is that of the first letter still to be sent, and the offset's metadata says which
// of the later ones have gone: those that an earlier run selected, less those that it had to leave.

const (
	stamp = "spillway-redrive:1:"
	// largestMetadata is under the brokers' default offset.metadata.max.bytes.
	largestMetadata = 4000
)

// checkpoint is what earlier runs have done in one partition of the dead-letter topic.
type checkpoint struct {
	// first is the offset before which nothing is left to send.
	first  int64
	sweeps []sweep
	// held are in order, and hold letters that are unsent whatever the sweeps say.
	held []span
}

// sweep is the runs with one selection.
type sweep struct {
	Filter
	Force bool `json:"force,omitempty"`
	// End is the offset that they have reached.
	End int64 `json:"end"`
}

// span is the offsets from one up to another, which is not among them.
type span struct{ from, to int64 }

func (m checkpoint) holds(offset int64) bool {
	i, _ := slices.BinarySearchFunc(m.held, offset, func(s span, offset int64) int { return cmp.Compare(s.to, offset+1) })
	return i < len(m.held) && m.held[i].from <= offset
}

// hasDealtWith reports whether an earlier run has sent an entry, or found that it never can be sent.
func (m checkpoint) hasDealtWith(e *entry) bool {
	return !m.holds(e.offset) && slices.ContainsFunc(m.sweeps, func(s sweep) bool {
		if e.offset >= s.End {
			return false
		}
		if e.letter == nil {
			return true // no run can send a record that is unreadable
		}
		return s.matches(e.letter) && (s.Force || !e.letter.saysManyRows())
	})
}

// tracker follows a run through one partition.
type tracker struct {
	before checkpoint
	// run's End is the offset before which every entry has been noted.
	run sweep
	// first is negative until an entry is left unsent.
	first   int64
	held    []span
	holding bool
}

func newTracker(before checkpoint, filter Filter, force bool) *tracker {
	return &tracker{before: before, run: sweep{Filter: filter, Force: force, End: before.first}, first: -1}
}

// note takes the partition's entries in order, once their outcomes are certain.
func (t *tracker) note(e *entry) {
	isHeld := e.outcome == passedOver && t.before.holds(e.offset)
	if e.outcome == left && e.reason.isCurable() {
		// A sweep without --force already excludes a letter that says it is one of many.
		isHeld = t.before.holds(e.offset) || e.reason != ManyRows || !e.letter.saysManyRows()
	}
	mayYetBeSent := e.outcome == left && e.reason.isCurable()
	if t.first < 0 && (e.outcome == passedOver || mayYetBeSent) {
		t.first = e.offset
	}
	if isHeld && t.holding {
		t.held[len(t.held)-1].to = e.offset + 1
	} else if isHeld {
		t.held = append(t.held, span{e.offset, e.offset + 1})
	}
	t.holding = isHeld
	t.run.End = e.offset + 1
}

// checkpoint returns what the next run is to know.
func (t *tracker) checkpoint() checkpoint {
	m := checkpoint{first: t.first, held: slices.Clone(t.held)}
	run := t.run
	if m.first < 0 {
		m.first = t.run.End
	}
	for _, s := range t.before.held {
		if s.to > t.run.End {
			m.held = append(m.held, span{max(s.from, t.run.End), s.to})
		}
	}
	for _, s := range t.before.sweeps {
		if s.Force == run.Force && reflect.DeepEqual(s.Filter, run.Filter) {
			run.End = max(run.End, s.End)
		} else {
			m.sweeps = append(m.sweeps, s)
		}
	}
	m.sweeps = slices.DeleteFunc(append(m.sweeps, run), func(s sweep) bool { return s.End <= m.first })
	return m
}

// stored is a checkpoint as an offset's metadata holds it.
type stored struct {
	TopicID string  `json:"topic_id"`
	Sweeps  []sweep `json:"runs,omitempty"`
	// Held is varints: each bound of each span, as its distance from the one before.
	Held []byte `json:"held,omitempty"`
}

// metadata fits the checkpoint into what a broker keeps. Where it is not exact it forgets that letters have
// gone, and never that they have not.
func (m checkpoint) metadata(topicID string) (metadata string, exact bool) {
	for exact = true; ; exact = false {
		s := stored{TopicID: topicID, Sweeps: m.sweeps}
		last := m.first
		for _, held := range m.held {
			s.Held = binary.AppendVarint(binary.AppendVarint(s.Held, held.from-last), held.to-held.from)
			last = held.to
		}
		text, _ := json.Marshal(s) // Filter.check has marshalled all that could fail
		switch {
		case len(stamp)+len(text) <= largestMetadata:
			return stamp + string(text), exact
		case len(s.Held) > largestMetadata/3:
			m.held = joinClosest(m.held)
		default:
			m.sweeps = m.sweeps[1:]
		}
	}
}

// joinClosest closes the smallest quarter of the gaps between spans.
func joinClosest(spans []span) []span {
	gaps := make([]int64, len(spans)-1)
	for i := range gaps {
		gaps[i] = spans[i+1].from - spans[i].to
	}
	toClose := len(gaps)/4 + 1
	widest := slices.Sorted(slices.Values(gaps))[toClose-1]
	joined := []span{spans[0]}
	for i, gap := range gaps {
		if gap <= widest && toClose > 0 {
			joined[len(joined)-1].to = spans[i+1].to
			toClose--
		} else {
			joined = append(joined, spans[i+1])
		}
	}
	return joined
}

// parseCheckpoint reads a group's offset. One that another tool has set means just what it says, and one from an
// earlier topic of this name means nothing.
func parseCheckpoint(offset int64, metadata, topicID string) checkpoint {
	var s stored
	if text, isOurs := strings.CutPrefix(metadata, stamp); !isOurs || json.Unmarshal([]byte(text), &s) != nil {
		return checkpoint{first: offset}
	} else if s.TopicID != topicID {
		return checkpoint{}
	}
	m := checkpoint{first: offset, sweeps: s.Sweeps}
	next := func() int64 {
		distance, size := binary.Varint(s.Held)
		s.Held = s.Held[max(size, min(len(s.Held), 1)):]
		offset += distance
		return offset
	}
	for len(s.Held) > 0 {
		m.held = append(m.held, span{next(), next()})
	}
	return m
}
