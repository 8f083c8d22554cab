//go:build integration

package chaos

import (
	"bytes"
	"encoding/json"
	"hash/maphash"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// place is where a source row is in its topic.
type place struct {
	topicPartition
	offset int64
	index  int
}

type sourceRow struct {
	ID, Qty, Price int64
	Note           string
}

// verdict is the checker's own reading of the job's rules.
func (r sourceRow) verdict() string {
	switch {
	case r.Qty < 1:
		return "RULE_ERROR"
	case len(r.Note) > 12:
		return "TOO_LONG"
	case r.Price < 0:
		return "CHECK_FAILED"
	}
	return ""
}

var digestSeed = maphash.MakeSeed()

// digest stands for a row among millions. It is never 0.
func (r sourceRow) digest() uint64 { return maphash.Comparable(digestSeed, r) | 1 }

// expected is what the job must make of the messages so far. It is worked out from them alone.
type expected struct {
	// inserts has, by id, the digest of each good row for the keyless table, and 0 for the others.
	inserts []uint64
	// keyed is the table that the changes leave.
	keyed map[int64]sourceRow
	// bad has the code of each row that must be a letter.
	bad map[place]string
	// open counts, by key, the changes that the sink has refused since it last took one. The next supersedes them.
	open map[int64]int

	inserted, upserted, deleted, filtered, superseded int
}

// addRows takes a message for the keyless table, and returns the places of its bad rows.
func (e *expected) addRows(record *kgo.Record) (bad []place) {
	at := placeOf(record)
	text := record.Value
	if text == nil {
		e.filtered++
		return nil
	}
	if text[0] != '[' {
		text = bytes.Join([][]byte{{'['}, text, {']'}}, nil)
	}
	var rows []sourceRow
	if json.Unmarshal(text, &rows) != nil {
		e.bad[at] = "MALFORMED"
		return []place{at}
	}
	for at.index = range rows {
		r := rows[at.index]
		if code := r.verdict(); code != "" {
			e.bad[at] = code
			bad = append(bad, at)
			continue
		}
		for int64(len(e.inserts)) <= r.ID {
			e.inserts = append(e.inserts, 0)
		}
		e.inserts[r.ID] = r.digest()
		e.inserted++
	}
	return bad
}

// addChange is addRows for a change event. A bad one leaves its key as it was.
func (e *expected) addChange(record *kgo.Record) (bad []place) {
	var event struct {
		Op            string
		Before, After sourceRow
	}
	at := placeOf(record)
	switch err := json.Unmarshal(record.Value, &event); {
	case err != nil:
		e.bad[at] = "MALFORMED"
	case event.Op == "d":
		delete(e.keyed, event.Before.ID)
		e.deleted++
		e.supersede(event.Before.ID)
		return nil
	case event.After.verdict() == "":
		e.keyed[event.After.ID] = event.After
		e.upserted++
		e.supersede(event.After.ID)
		return nil
	default:
		e.bad[at] = event.After.verdict()
		if e.bad[at] == "TOO_LONG" {
			e.open[event.After.ID]++
		}
	}
	return []place{at}
}

func (e *expected) supersede(key int64) {
	e.superseded += e.open[key]
	delete(e.open, key)
}

func placeOf(record *kgo.Record) place {
	return place{topicPartition: topicPartition{record.Topic, record.Partition}, offset: record.Offset}
}

func (e *expected) ledger() e2e.Ledger {
	written := e.inserted + e.upserted + e.deleted
	return e2e.Ledger{
		Consumed: written + e.filtered + len(e.bad), Written: written, Filtered: e.filtered, Rejected: len(e.bad),
	}
}
