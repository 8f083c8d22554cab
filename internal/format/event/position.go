package event

import (
	"cmp"
	"slices"
	"strings"
)

// Position is an event's place in its source's log. It is stored as JSON.
type Position struct {
	// Log is empty if the event gives no place. Only places in one log have an order.
	Log string `json:"log,omitempty"`
	// At is the file, the place in it, and the row of a statement, as far as the log has them.
	At [3]int64 `json:"at"`
	// ChangedAt is the source's time and SentAt the connector's, in milliseconds, or 0. Only the connector's
	// follows the log: MySQL gives the time at which a statement began, before it waited for its locks.
	ChangedAt int64 `json:"changed_at,omitempty"`
	SentAt    int64 `json:"sent_at,omitempty"`
}

// clockMargin is by how many milliseconds the clocks of a connector's workers may differ.
const clockMargin = 10_000

// IsKnown reports whether the position may have an order with another.
func (p Position) IsKnown() bool { return p.Log != "" || p.SentAt != 0 }

// Compare returns the order of a truncate and another event of its table, and whether they have one. For any two
// events it would not hold, as PostgreSQL sends transactions whose places interleave.
func (p Position) Compare(other Position) (order int, known bool) {
	switch {
	case p.happenedAfterSending(other):
		return 1, true
	case other.happenedAfterSending(p):
		return -1, true
	case p.SharesLog(other) && p.At != other.At:
		return slices.Compare(p.At[:], other.At[:]), true
	default:
		return cmp.Compare(p.SentAt, other.SentAt), p.SentAt != 0 && other.SentAt != 0 && p.SentAt != other.SentAt
	}
}

// IsSame reports whether two events have one place, as a message has that is delivered again.
func (p Position) IsSame(other Position) bool { return p.SharesLog(other) && p.At == other.At }

// SharesLog reports whether both events have a place in one log.
func (p Position) SharesLog(other Position) bool { return p.Log != "" && p.Log == other.Log }

// happenedAfterSending outranks the log, whose places start again after a failover or a restore.
func (p Position) happenedAfterSending(other Position) bool {
	return other.SentAt != 0 && min(p.ChangedAt, p.SentAt) > other.SentAt+clockMargin
}

// Place is where an event is, in its source's log and in Kafka. It is stored as JSON.
type Place struct {
	Position  Position `json:"position"`
	Topic     string   `json:"topic"`
	Partition int32    `json:"partition"`
	Offset    int64    `json:"offset"`
}

// Clone returns a place that does not point into a message.
func (p Place) Clone() Place {
	p.Position.Log = strings.Clone(p.Position.Log)
	return p
}

// clockGrain is in milliseconds. MySQL's log gives times in whole seconds.
const clockGrain = 1000

// Compare returns the order of an ALTER TABLE and another event of its table, or 0 if nothing tells it.
func (p Place) Compare(other Place) int {
	if order, isKnown := p.Position.Compare(other.Position); isKnown {
		return order
	}
	if p.Topic == other.Topic && p.Partition == other.Partition {
		return cmp.Compare(p.Offset, other.Offset)
	}
	if p.Position.ChangedAt == 0 || other.Position.ChangedAt == 0 {
		return 0
	}
	seconds := (p.Position.ChangedAt - other.Position.ChangedAt) / clockGrain
	return cmp.Compare(seconds, 0)
}
