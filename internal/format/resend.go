package format

import (
	"cmp"
	"slices"

	"github.com/spillway/spillway/internal/format/event"
)

// Debezium delivers at least once: after a crash it sends again all the events since its last saved offset.
// A table with a key ends up the same, but one without would get those rows twice.

// restartMillis is less than any connector takes to start again.
const restartMillis = 1000

// Furthest is the last log record that one table's events have reached in one partition. It is stored as JSON.
type Furthest struct {
	Origin Origin `json:"origin"`
	// Events counts the events of that record, and First is the digest of the first one's row.
	Events int    `json:"events"`
	First  uint64 `json:"first"`
	// Pending is how many of those a restarted connector has yet to send again, and Delivery what they will be.
	Pending  int            `json:"pending,omitempty"`
	Delivery event.Delivery `json:"delivery,omitempty"`

	// first stands for First until Seal, since most events never need a digest.
	first Digester
}

// Digester is an event's row. Equal rows have equal digests.
type Digester interface{ Digest() uint64 }

// Advance takes in the table's next event, and says whether the connector has sent it before.
func (f *Furthest) Advance(origin Origin, content Digester) event.Delivery {
	order := f.compare(origin)
	pause := origin.Position.SentAt - f.Origin.Position.SentAt
	rowNumber := origin.Position.At[2]
	lastRow := f.Origin.Position.At[2]
	switch {
	case order > 0:
		if !f.Origin.IsSnapshot {
			// MySQL gives the time at which a statement began, so a later one may have an earlier time.
			origin.Position.ChangedAt = max(origin.Position.ChangedAt, f.Origin.Position.ChangedAt)
		}
		*f = Furthest{Origin: origin, Events: 1, first: content}
		return event.FirstDelivery
	case order < 0 && pause <= 0:
		return event.FirstDelivery // something between the connector and us has changed the order
	case order < 0:
		f.Pending = f.Events
		f.Delivery = event.Redelivery
		return event.Redelivery
	case f.Pending > 0 || pause < restartMillis:
	case rowNumber > 0 && rowNumber <= lastRow: // MySQL's connector goes on in the middle of a record
		f.Pending = int(lastRow - rowNumber + 1)
		f.Delivery = event.Redelivery
	case rowNumber == 0 && (origin.Position.Log != postgresLog || content.Digest() == f.firstDigest()):
		// Other events may share the place: the rows of PostgreSQL's COPY, or MySQL's compressed statements.
		f.Pending = f.Events
		f.Delivery = event.PossibleRedelivery
	}
	f.Origin.Position.SentAt = origin.Position.SentAt
	if f.Pending > 0 {
		f.Pending--
		return f.Delivery
	}
	f.Events++
	f.Origin.Position.At[2] = rowNumber
	return event.FirstDelivery
}

// compare orders an event's log record and the furthest one. An event that has no order with it counts as later.
func (f *Furthest) compare(next Origin) int {
	last := f.Origin
	sameServer := next.ServerName == last.ServerName && next.ServerID == last.ServerID
	isStreamed := !next.IsSnapshot && !last.IsSnapshot
	// A log may start again, as after a restore, but the time of its changes does not.
	mayBeOld := next.Position.ChangedAt != 0 && next.Position.ChangedAt <= last.Position.ChangedAt
	switch {
	case !sameServer || !isStreamed || !mayBeOld || !next.Position.SharesLog(last.Position):
		return 1
	case next.Position.Log == postgresLog && (next.Transaction != last.Transaction || next.Transaction == 0):
		// PostgreSQL sends transactions in the order of their commits, whatever the places of their rows are.
		return cmp.Or(cmp.Compare(next.PreviousCommit, last.PreviousCommit), 1)
	default:
		return slices.Compare(next.Position.At[:2], last.Position.At[:2])
	}
}

func (f *Furthest) firstDigest() uint64 {
	if f.first != nil {
		return f.first.Digest()
	}
	return f.First
}

// Seal must be called before the value is stored.
func (f *Furthest) Seal() {
	f.First = f.firstDigest()
	f.first = nil
}
