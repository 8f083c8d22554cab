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

// These are in milliseconds.
const (
	// clockGrain is that of MySQL's log, which gives times in whole seconds.
	clockGrain = 1000
	// longestAlter is taken for how long a statement may run, where nothing says when it ended.
	longestAlter = 6 * 3600 * 1000
)

// Compare returns -1 if an event is from before a DDL statement on its table, 1 if from after, and 0 if nothing tells.
//
// A statement's time is that of its start. So what happened earlier came before it, however late a connector has sent
// that again, while what happened later may have come before its end.
func (p Place) Compare(statement Place) int {
	var later int64
	if p.Position.ChangedAt != 0 && statement.Position.ChangedAt != 0 {
		later = p.Position.ChangedAt - statement.Position.ChangedAt
	}
	order, isKnown := p.Position.Compare(statement.Position)
	switch {
	case later < -clockGrain && !p.Position.SharesLog(statement.Position):
		return -1
	case later > longestAlter && statement.Position.SentAt == 0: // a log may start again after a failover
		return 1
	case isKnown:
		return order
	case p.Topic == statement.Topic && p.Partition == statement.Partition:
		return cmp.Compare(p.Offset, statement.Offset)
	default:
		return cmp.Compare(later/clockGrain, 0)
	}
}

// HappenedAfter reports whether the source's clock puts an event clearly after another.
func (p Place) HappenedAfter(other Place) bool {
	return p.Position.ChangedAt > other.Position.ChangedAt+clockGrain
}
