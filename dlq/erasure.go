package dlq

import (
	"slices"
	"time"

	"github.com/spillway/spillway/internal/kafka"
)

// Erasure is what an erase adds to its Result.
type Erasure struct {
	// Purged counts the selected letters of which only copies were left.
	Purged int64 `json:"purged"`
	// Sharing counts the letters that were not selected, and have lost their copy of an erased message.
	Sharing   int64       `json:"sharing"`
	Cleaned   []Cleaned   `json:"cleaned"`
	Remaining []Remainder `json:"remaining"`
}

// Cleaned counts the copies that were erased in one place.
type Cleaned struct {
	Place string `json:"place"`
	Count int64  `json:"count"`
}

// RemainderKind is a kind of place in which data may remain.
type RemainderKind string

// The kinds of Remainder.
const (
	OnLetterTopic RemainderKind = "dead_letter_topic"
	OnSourceTopic RemainderKind = "source_topic"
	InErrorTable  RemainderKind = "error_table"
	InErrorFile   RemainderKind = "error_file"
	InBookkeeping RemainderKind = "bookkeeping"
	InFlight      RemainderKind = "in_flight"
	Elsewhere     RemainderKind = "elsewhere"
)

// Expiry says whether a topic's retention removes a Remainder.
type Expiry string

// The values of Expiry.
const (
	ExpiresByRetention Expiry = "retention"
	ExpiresNever       Expiry = "never"
	// ExpiresByCompaction is never, but for a later record with the same key.
	ExpiresByCompaction Expiry = "compaction"
	ExpiryUnknown       Expiry = "unknown"
)

// Remainder is data that an erase could not remove, or a place that it could not look at.
type Remainder struct {
	Kind  RemainderKind `json:"kind"`
	Place string        `json:"place"`
	Why   string        `json:"why"`
	// Count is zero if it is unknown.
	Count int64 `json:"count,omitempty"`

	// The rest is only for a topic.
	Topic     string  `json:"topic,omitempty"`
	Partition *int32  `json:"partition,omitempty"`
	Offsets   []int64 `json:"offsets,omitempty"`
	Expiry    Expiry  `json:"expiry,omitempty"`
	// Expires is when the newest record passes the retention. Kafka deletes whole segments, and so may take until
	// ExpiresAtLatest.
	Expires         time.Time `json:"expires,omitzero"`
	ExpiresAtLatest time.Time `json:"expires_at_latest,omitzero"`
}

func remainderOnTopic(kind RemainderKind, place string, p kafka.Partition, offsets []int64, why string) Remainder {
	return Remainder{
		Kind: kind, Place: place, Why: why, Count: int64(len(offsets)),
		Topic: p.Topic, Partition: &p.Number, Offsets: offsets,
	}
}

func (r Remainder) expiring(cleanup kafka.Cleanup, newest time.Time) Remainder {
	expires := newest.Add(cleanup.Retention).UTC()
	latest := expires.Add(cleanup.Segment)
	switch {
	case !cleanup.IsKnown():
		r.Expiry = ExpiryUnknown
	case cleanup.Deletes && cleanup.Retention >= 0 && latest.Year() <= 9999:
		r.Expiry = ExpiresByRetention
		r.Expires = expires
		if cleanup.Segment >= 0 {
			r.ExpiresAtLatest = latest
		}
	case cleanup.Compacts:
		r.Expiry = ExpiresByCompaction
	default:
		r.Expiry = ExpiresNever
	}
	return r
}

func (e *Erasure) cleaned(place string, count int64) {
	if found := slices.IndexFunc(e.Cleaned, func(c Cleaned) bool { return c.Place == place }); found >= 0 {
		e.Cleaned[found].Count += count
	} else if count > 0 {
		e.Cleaned = append(e.Cleaned, Cleaned{Place: place, Count: count})
	}
}

func (e *Erasure) remains(r Remainder) { e.Remaining = append(e.Remaining, r) }

// reportOthers names the places that an erase cannot look at.
func (e *eraser) reportOthers() {
	for _, file := range e.files {
		e.report.remains(Remainder{
			Kind: InErrorFile, Place: "other copies of the " + file.place(),
			Why: "members on other machines have files of their own, so run the same command on each; " +
				"a file that was moved away was not read",
		})
	}
	if len(e.messages) == 0 && e.nameless == 0 {
		return
	}
	for _, table := range e.tables {
		if !table.hasIDs() && e.report.Purged > 0 {
			e.report.remains(Remainder{
				Kind: InErrorTable, Place: table.place(),
				Why: "it has no error_id, so the row of a purged letter is found only if it has the text of the search, " +
					"or if the dead-letter topic or an error file still has the letter",
			})
		}
	}
	e.report.remains(Remainder{
		Kind: Elsewhere, Place: "everything outside the letters",
		Why: "erase does not change the names of tables and fields, rows that the job or a replay has written, " +
			"the state of transforms, logs, exports, or the database's own logs, free space and backups",
	})
}
