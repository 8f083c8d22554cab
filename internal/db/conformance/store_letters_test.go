package conformance

import (
	"bytes"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// letter returns a pending one. No two of its fields are equal, so that columns which are mixed up show.
// A later offset has failed later.
func (f fixture) letter(p kafka.Partition, offset int64, value string) *dlq.Letter {
	record := &kgo.Record{Topic: p.Topic, Partition: p.Number, Offset: offset}
	return &dlq.Letter{
		ID: dlq.LetterID(f.job.Identity(), record, 7),
		Rejection: dlq.Rejection{
			Stage: row.Sink, Plugin: "Jdbc", TablePath: "orders", Code: row.BadValue, Message: "it's bad", Class: "class",
			Stacktrace: "trace", Fields: "a,b", Faults: 11, NativeCode: "22001", Occurred: time.UnixMilli(3000 + offset),
		},
		State:      dlq.State{Status: dlq.Pending, Attempts: 12, Retries: 13, RetryAt: 14, ActionID: "action"},
		JobID:      15,
		FirstAt:    time.UnixMilli(2000),
		SourceTime: time.UnixMilli(1000),
		Partition:  p,
		Offset:     offset,
		Index:      7,
		SourceRows: 8,
		Size:       len(value),
		Original:   &dlq.Original{Value: []byte(value), Headers: []dlq.MessageHeader{}},
	}
}

func (f fixture) add(t *testing.T, letters ...*dlq.Letter) {
	t.Helper()
	f.commit(t, func(tx *db.Tx) error { return f.job.Letters().Add(t.Context(), tx, letters) })
}

func (f fixture) load(t *testing.T, ids ...string) []*dlq.Letter {
	t.Helper()
	letters := get(f.job.Letters().Load(t.Context(), f.pool, ids))(t)
	must(t, f.job.Letters().LoadMessages(t.Context(), f.pool, letters))
	return letters
}

func testLettersComeBack(t *testing.T, f fixture) {
	values := [][]byte{nil, {}, []byte(`{"name":"é\\'"}`), {0, 0xff, '\n'}, bytes.Repeat([]byte{0xfe, 1, 2}, 100_000)}
	keys := [][]byte{nil, {}, {0xff}}
	var letters []*dlq.Letter
	for _, value := range values {
		for _, key := range keys {
			l := f.letter(first, int64(len(letters)), "")
			l.Original = &dlq.Original{Key: key, Value: value, Headers: []dlq.MessageHeader{{Key: "\xff", Value: key}}}
			l.Size = len(value)
			letters = append(letters, l)
		}
	}
	notKept := f.letter(second, 0, "")
	notKept.Original = nil
	notKept.Size = -1
	f.add(t, letters...) // enough for a bulk load
	f.add(t, notKept)

	for _, want := range append(letters, notKept) {
		want.Apart = want.Size > dlq.MaxInline
		equal(t, *f.load(t, want.ID)[0], *want)
	}
	otherJob := store.Job{Name: "another"}.Letters()
	equal(t, len(get(otherJob.Load(t.Context(), f.pool, []string{notKept.ID}))(t)), 0)
}

func testLettersAreFoundAndPurged(t *testing.T, f fixture) {
	ctx := t.Context()
	letters := f.job.Letters()
	a := f.letter(first, 1, `{"note":"100% Straße"}`)
	b := f.letter(first, 2, string(bytes.Repeat([]byte("x"), 2*dlq.MaxInline))+"needle")
	c := f.letter(second, 3, `{"note":"1000"}`)
	f.add(t, a, b, c)
	c.Stage = row.Transform
	c.Code = row.RuleError
	c.TablePath = "items"
	c.Attempts++
	f.commit(t, func(tx *db.Tx) error { return letters.FailAgain(ctx, tx, []*dlq.Letter{c}) })
	equal(t, f.load(t, c.ID), []*dlq.Letter{c})

	pending := dlq.Filter{Statuses: []dlq.Status{dlq.Pending}}
	expect := func(filter dlq.Filter, want ...*dlq.Letter) {
		t.Helper()
		filter.Statuses = pending.Statuses
		var wanted, paged, walked []string
		for _, l := range want {
			wanted = append(wanted, l.ID)
		}
		for _, mark := range get(letters.Newest(ctx, f.pool, filter, nil, 10))(t) {
			paged = append([]string{mark.ID}, paged...)
		}
		for _, p := range both {
			next := dlq.Next{Filter: filter, Partition: p, Limit: 10}
			walked = append(walked, get(letters.NextIDs(ctx, f.pool, next))(t)...)
		}
		counted := 0
		for _, group := range get(letters.Groups(ctx, f.pool, filter, false))(t) {
			counted += int(group.Count)
		}
		equal(t, paged, wanted)
		equal(t, walked, wanted)
		equal(t, counted, len(want))
	}
	expect(dlq.Filter{}, a, b, c)
	expect(dlq.Filter{Criteria: dlq.Criteria{IDs: []string{b.ID}}}, b)
	expect(dlq.Filter{Criteria: dlq.Criteria{Stages: []string{row.Transform.String()}}}, c)
	expect(dlq.Filter{Criteria: dlq.Criteria{Codes: []string{string(row.BadValue)}}}, a, b)
	expect(dlq.Filter{Criteria: dlq.Criteria{Tables: []string{"items"}}}, c)
	expect(dlq.Filter{Criteria: dlq.Criteria{Since: b.Occurred, Until: c.Occurred}}, b)
	expect(dlq.Filter{Cause: c.Cause()}, c)
	expect(dlq.Filter{Search: "100%"}, a)
	expect(dlq.Filter{Search: "needle"}, b)
	expect(dlq.Filter{Search: "STRAße"}, a)
	expect(dlq.Filter{Search: "0%"}, a)
	expect(dlq.Filter{Search: `"1000"`}, c)
	expect(dlq.Filter{Search: "ITEMS"}, c)
	expect(dlq.Filter{Search: "nowhere"})
	expect(dlq.Filter{Pinned: true, AsOf: 1999})

	page := get(letters.Newest(ctx, f.pool, pending, nil, 2))(t)
	equal(t, get(letters.Newest(ctx, f.pool, pending, &page[1], 2))(t), []dlq.PageMark{{Occurred: 3001, ID: a.ID}})
	equal(t, get(letters.CountByTime(ctx, f.pool, dlq.FirstFailure, 0, 1500))(t), map[int64]int64{1500: 3})
	equal(t, get(letters.LargestCauses(ctx, f.pool, 0, 1))(t),
		[]store.CauseCount{{Stage: row.Sink, Code: row.BadValue, Table: "orders", Fields: "a,b", Count: 2}})
	equal(t, get(letters.CountCopies(ctx, f.pool, dlq.MessageID(a.ID), row.Sink, 5))(t), 1)
	equal(t, get(letters.Due(ctx, f.pool, []kafka.Partition{second}, 10))(t), []string{c.ID})

	must(t, letters.Settle(ctx, f.pool, []string{b.ID}, dlq.Ignored, "by hand"))
	expect(dlq.Filter{}, a, c)
	state := get(letters.States(ctx, f.pool, []string{b.ID}))(t)[b.ID]
	equal(t, time.Since(time.UnixMilli(state.SettledAt)) < time.Hour, true)
	equal(t, state,
		dlq.State{Status: dlq.Ignored, Attempts: 12, Retries: 13, ActionID: "by hand", SettledAt: state.SettledAt})

	attempt := dlq.StoredAttempt{LetterID: b.ID, Number: 2, At: time.UnixMilli(5).UTC(), Outcome: dlq.FailedOutcome}
	f.commit(t, func(tx *db.Tx) error { return letters.AddAttempts(ctx, tx, []dlq.StoredAttempt{attempt}) })
	equal(t, get(letters.Attempts(ctx, f.pool, b.ID))(t), []dlq.StoredAttempt{attempt})

	f.commit(t, func(tx *db.Tx) error { return letters.Purge(ctx, tx, []string{b.ID}) })
	equal(t, f.load(t, c.ID, b.ID, a.ID), []*dlq.Letter{c, a})
	equal(t, get(letters.Attempts(ctx, f.pool, b.ID))(t), nil)
	messages := f.table("spillway_messages")
	equal(t, get(db.Exists(ctx, f.pool, messages, "message_id = ?", dlq.MessageID(b.ID)))(t), false)
	// A replay must still know that the purged row was never written.
	span := dlq.Span{Partition: first, First: 0, Last: 9}
	equal(t, get(letters.SettledRows(ctx, f.pool, span))(t), map[string]bool{dlq.RowOf(b.ID): false})
}

func testOutbox(t *testing.T, f fixture) {
	ctx := t.Context()
	letters := f.job.Letters()
	for i, p := range both {
		a := f.letter(p, 1, "a")
		b := f.letter(p, 2, "b")
		batch := &dlq.OutboxBatch{
			Number: int64(i + 1), Stage: row.Sink, Partition: p, Unsent: dlq.Everywhere, FirstID: a.ID, LastID: b.ID, Letters: 2,
		}
		a.OutboxBatch = batch.Number
		b.OutboxBatch = batch.Number
		f.add(t, a, b)
		f.commit(t, func(tx *db.Tx) error { return letters.AddOutboxBatches(ctx, tx, []*dlq.OutboxBatch{batch}) })
	}
	unsent := func(p kafka.Partition) []dlq.OutboxRef {
		return get(letters.Unsent(ctx, f.pool, []kafka.Partition{p}))(t)
	}
	holds := func() map[kafka.Partition]int64 { return get(dlq.StoredHolds(ctx, f.pool, letters, both))(t) }
	equal(t, holds(), map[kafka.Partition]int64{first: 1, second: 1})
	equal(t, get(letters.Due(ctx, f.pool, both, 10))(t), nil)

	must(t, letters.MarkSent(ctx, f.pool, unsent(first), dlq.ToTopic))
	equal(t, len(unsent(first)), 2)
	equal(t, unsent(first)[0].Unsent, dlq.ToErrorSink)
	must(t, letters.MarkSent(ctx, f.pool, unsent(first), dlq.ToErrorSink))
	must(t, letters.MarkDropped(ctx, f.pool, unsent(second)[:1], 1))

	equal(t, holds(), map[kafka.Partition]int64{second: 2})
	equal(t, get(letters.Totals(ctx, f.pool))(t), dlq.Totals{Pending: 4, Unpublished: 1, Dropped: 1})
}

func testKeys(t *testing.T, f fixture) {
	ctx := t.Context()
	letters := f.job.Letters()
	open := f.letter(first, 5, "a")
	f.add(t, open)
	key := dlq.LetterKey{LetterID: open.ID, Place: 1, Hash: 42, Digests: "digests", Columns: "a b", Version: "7"}
	other := dlq.LetterKey{LetterID: f.letter(second, 5, "").ID, Hash: 43}
	must(t, letters.SaveKeys(ctx, f.pool, []dlq.LetterKey{key, other}))
	key.State = dlq.KeyPartial
	key.Overwritten = "a"
	key.Outdated = true
	must(t, letters.SaveKeys(ctx, f.pool, []dlq.LetterKey{key}))

	equal(t, get(letters.KeysIn(ctx, f.pool, []kafka.Partition{first}, 10))(t), []dlq.LetterKey{key})
	equal(t, len(get(letters.KeysIn(ctx, f.pool, both, 1))(t)), 2)
	equal(t, get(letters.KeysByHash(ctx, f.pool, []int64{43}))(t), []dlq.LetterKey{other})
	must(t, letters.DeleteKeys(ctx, f.pool, []string{other.LetterID}))
	equal(t, get(letters.KeysByLetter(ctx, f.pool, []string{open.ID, other.LetterID}))(t),
		map[string][]dlq.LetterKey{open.ID: {key}})

	// Only a replay that comes after an open letter can matter to it.
	before := dlq.KeyWrite{LetterID: f.letter(first, 4, "").ID, Hash: 42}
	after := dlq.KeyWrite{LetterID: f.letter(first, 6, "").ID, Hash: 42, Digests: "digests", Columns: "b", Version: "8"}
	must(t, letters.SaveReplayed(ctx, f.pool, []dlq.KeyWrite{after, before}))
	equal(t, get(letters.ReplayedByHash(ctx, f.pool, []int64{42}))(t)[42], []dlq.KeyWrite{before, after})
	must(t, letters.ForgetReplayed(ctx, f.pool, first))
	equal(t, get(letters.ReplayedByHash(ctx, f.pool, []int64{42}))(t)[42], []dlq.KeyWrite{after})
}

func testResets(t *testing.T, f fixture) {
	ctx := t.Context()
	old := f.letter(first, 5, "a")
	f.add(t, old)
	must(t, f.job.Letters().MarkReset(ctx, f.pool, first, 9, 2))
	must(t, f.job.Letters().MarkReset(ctx, f.pool, second, 3, 8))
	f.commit(t, func(tx *db.Tx) (err error) {
		if f.job, err = f.job.RaiseGeneration(ctx, tx); err != nil {
			return err
		}
		return f.job.AddTruncation(ctx, tx, offsets.Truncation{Partition: second, From: 4, To: 6})
	})
	letters := f.job.Letters()

	equal(t, get(letters.RepeatedOffsets(ctx, f.pool, first))(t), []dlq.OffsetRange{{From: 2, To: 9}})
	equal(t, get(letters.SkippedOffsets(ctx, f.pool, first))(t), nil)
	equal(t, get(letters.SkippedOffsets(ctx, f.pool, second))(t), []dlq.OffsetRange{{From: 3, To: 8}})
	equal(t, get(letters.LastEarlierOffset(ctx, f.pool, first))(t), 5)
	equal(t, get(letters.LastEarlierOffset(ctx, f.pool, second))(t), -1)
	equal(t, get(letters.OpenRows(ctx, f.pool, dlq.Span{Partition: first, First: 5, Last: 5}, 2))(t),
		map[string]dlq.SourceRow{old.ID: {Offset: 5, Timestamp: 1000, Index: 7}})

	lost := get(f.job.Truncations(ctx, f.pool))(t)
	equal(t, lost.Lost(second, 1, 4), true)
	equal(t, lost.Lost(second, 1, 3), false)
	equal(t, lost.Lost(second, 2, 4), false)
}

func testActivity(t *testing.T, f fixture) {
	ctx := t.Context()
	for _, id := range []string{"1", "2", "3", "2"} {
		get(f.job.Log(ctx, f.pool, dlq.Action{ID: id, Who: "me?", State: dlq.Running, Payload: []byte(id)}))(t)
	}
	tally := dlq.Tally{Selected: 1, Done: 2, Replayed: 3, Superseded: 4, Failing: 5, Skipped: 6}
	must(t, f.job.AddTally(ctx, f.pool, "2", tally))
	must(t, f.job.Finish(ctx, f.pool, "2", dlq.Failed, "broke"))

	page := get(f.job.Actions(ctx, f.pool, "3", 1))(t)
	equal(t, page, []dlq.Action{
		{
			ID:      "2",
			Who:     "me?",
			State:   dlq.Failed,
			Outcome: "broke",
			Started: page[0].Started,
			Updated: page[0].Updated,
			Tally:   tally,
		},
	})
	must(t, f.job.ForgetPayloads(ctx, f.pool))
	equal(t, get(f.job.Payload(ctx, f.pool, "2"))(t), nil)
	equal(t, get(f.job.Payload(ctx, f.pool, "3"))(t), []byte("3")) // which is still running
}
