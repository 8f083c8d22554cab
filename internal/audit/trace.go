package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// A trace is a verification that watches some source rows go by, and then looks only at the stored rows of those.

// MaxTraced is the most source rows that one trace reports.
const MaxTraced = 1000

// Outcome is what has become of a source row.
type Outcome string

// The outcomes.
const (
	Written  Outcome = "written"
	Filtered Outcome = "filtered"
	Rejected Outcome = "rejected"
	Unread   Outcome = "unread"
)

// Story is the result of a trace.
type Story struct {
	Events []Event `json:"events"`
	// Rows are the stored ones that the events concern.
	Rows  []TracedRow `json:"rows"`
	Notes []string    `json:"notes"`
}

func isSettled(status dlq.Status) bool { return status == dlq.Replayed || status == dlq.Superseded }

// isUnwritten reports whether a row was rejected, and has not been written since. The verdict may be nil.
func (v *verdict) isUnwritten() bool {
	return v != nil && v.isRejected && (v.letter == nil || !isSettled(v.letter.Status))
}

// doubtRows is for a rejected message whose key is unknown, and which may be about any of the rows.
func (s *Story) doubtRows() {
	isUnwritten := func(e Event) bool { return e.Outcome == Rejected && !isSettled(e.LetterStatus) }
	if !slices.ContainsFunc(s.Events, isUnwritten) ||
		slices.ContainsFunc(s.Rows, func(r TracedRow) bool { return r.LacksRejected || r.Differs() }) {
		return
	}
	for i := range s.Rows {
		s.Rows[i].LacksRejected = true
	}
}

// Event is a source row, and what has become of it.
type Event struct {
	Topic     string    `json:"source_topic"`
	Partition int32     `json:"source_partition"`
	Offset    int64     `json:"source_offset"`
	Index     int32     `json:"source_index"`
	Time      time.Time `json:"source_timestamp"`
	// Change is insert, update, delete or truncate, or is empty if the message has no row.
	Change  string          `json:"change"`
	Row     json.RawMessage `json:"row"`
	Outcome Outcome         `json:"outcome"`
	Reason  string          `json:"reason"`
	// ErrorID and LetterStatus are empty unless the row has a letter.
	ErrorID      string     `json:"error_id"`
	LetterStatus dlq.Status `json:"letter_status"`
	// Tables are those that it was written to, by the job or by a replay.
	Tables []string `json:"tables"`
	// OtherVersion is set if another version of the job file handled it. What today's makes of it may then differ.
	OtherVersion bool         `json:"other_job_version"`
	Steps        []chain.Step `json:"steps,omitempty"`
}

// Agreement says whether a stored row is as the topic has it.
type Agreement string

// These are the agreements besides the kinds of finding.
const (
	Agrees       Agreement = "agrees"
	NotMentioned Agreement = "unknown"
	NotChecked   Agreement = "unchecked"
)

// TracedRow is a table's row as it is now.
type TracedRow struct {
	Table string `json:"table"`
	Key   Values `json:"key"`
	// Values is nil if the table has no such row.
	Values    *Values      `json:"values"`
	Agreement Agreement    `json:"agreement"`
	Columns   []Difference `json:"columns"`
	// LacksRejected is set if a message about the row was rejected, and has not been written since.
	LacksRejected bool `json:"-"`
}

// tracer collects a Story.
type tracer struct {
	*matcher
	fileVersion string

	mu sync.Mutex
	Story
}

// Trace tells what has become of the source rows that a query selects.
func (a *Auditor) Trace(ctx context.Context, query Query) (*Story, error) {
	m, err := newMatcher(query, a.job.Pipeline)
	if err != nil {
		return nil, err
	}
	story, isNarrowed, err := a.trace(ctx, m, true)
	if err != nil || !isNarrowed {
		return story, err
	}
	var why string
	switch {
	case len(story.Events) == 0 && m.Place == nil:
		why = "The partition that Kafka's own producers choose for this key has no such message, so all were read."
	case slices.ContainsFunc(story.Rows, TracedRow.Differs):
		why = "All partitions were read, since another might have changed the row."
	default:
		return story, nil
	}
	m.matched.Store(0)
	story, _, err = a.trace(ctx, m, false)
	if err == nil {
		story.Notes = append(story.Notes, why)
	}
	return story, err
}

// Differs reports whether the row is missing, different or extra.
func (r TracedRow) Differs() bool {
	return r.Agreement != Agrees && r.Agreement != NotMentioned && r.Agreement != NotChecked
}

// trace reports whether it has left out some partitions because of the key or the offset.
func (a *Auditor) trace(ctx context.Context, m *matcher, mayNarrow bool) (_ *Story, isNarrowed bool, err error) {
	v, err := a.newVerification(ctx, Request{Since: m.Since, Progress: m.Progress})
	if err != nil {
		return nil, false, err
	}
	defer v.close()
	t := &tracer{matcher: m, fileVersion: a.job.Setup.FileVersion}
	v.tracer = t
	if err := v.planPartitions(ctx, func(kafka.Partition) bool { return true }); err != nil {
		return nil, false, err
	}
	isNarrowed, err = v.narrow(m, mayNarrow)
	if err != nil {
		return nil, false, err
	}
	if err := v.readCommitted(ctx); err != nil {
		return nil, false, err
	}
	if why := v.whyStateIsLost(); why != "" {
		v.notes.add("The tables were not compared: %s.", why)
		for _, each := range v.tables {
			each.refuse("%s", why)
		}
	}
	err = cmp.Or(v.lookUpRows(ctx, isTraced), v.readMeanwhile(ctx))
	if err == nil {
		err = v.judgeAll(ctx)
	}
	if err == nil {
		err = v.addLetters(ctx)
	}
	return v.story(), isNarrowed, err
}

// narrow leaves only the partitions and the offsets that a query needs.
func (v *verification) narrow(m *matcher, mayNarrow bool) (isNarrowed bool, err error) {
	counts := map[string]int{}
	taken := 0
	for _, p := range v.partitions {
		counts[p.Topic]++
		if m.takes(p.Partition) {
			taken++
		}
	}
	if m.Place != nil && taken != 1 {
		if taken == 0 {
			return false, usage.Error("the job reads no such partition")
		}
		return false, usage.Error("the job reads several topics, so give the offset as TOPIC:PARTITION:OFFSET")
	}
	var kept []*partition
	for _, p := range v.partitions {
		isOtherKeys := m.Key != nil && m.Place == nil && p.Number != m.partitionOfKey(counts[p.Topic])
		if mayNarrow && (isOtherKeys || !m.takes(p.Partition)) {
			isNarrowed = true
			continue
		}
		p.stream = len(kept) + 1
		kept = append(kept, p)
		if !m.takes(p.Partition) {
			continue
		}
		v.noteExpired(m, p)
		// A trace shows the messages from before the job's start too, as unread.
		start := p.log.Start
		if m.Place != nil {
			start = max(start, m.Place.Offset)
		}
		if start < p.from && m.Since.IsZero() || start > p.from && !chain.KeepsState(v.job.Pipeline.Chain) {
			p.startAt(start)
		}
	}
	v.partitions = kept
	return isNarrowed, nil
}

func (p *partition) startAt(offset int64) {
	if offset > p.from {
		p.gap = cmp.Or(p.gap, notAskedFor)
	}
	p.from = offset
	p.next = offsets.Cursor{Offset: offset}
}

func (v *verification) noteExpired(m *matcher, p *partition) {
	switch {
	case m.Place != nil && m.Place.Offset >= p.log.End:
		v.notes.add("%s has no offset %d yet; its next is %d.", p.Partition, m.Place.Offset, p.log.End)
	case m.Place != nil && m.Place.Offset >= p.log.Start:
	case p.log.Start > 0:
		v.notes.add("Kafka no longer has the messages of %s before offset %d.", p.Partition, p.log.Start)
	}
}

// add takes in a source row that has been through today's chain, and the tables that it reached there.
func (t *tracer) add(p *partition, s *sourceRow, tables []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.flags&isReplayed != 0 {
		t.eventAt(p, s.cursor()).Tables = append([]string{}, tables...)
		return
	}
	e := Event{
		Topic: p.Topic, Partition: p.Number, Offset: s.Record.Offset, Index: s.Index, Time: s.Record.Timestamp.UTC(),
		Change: changeOf(&s.Source), Row: json.RawMessage("null"), Tables: []string{}, Steps: s.steps,
		OtherVersion: s.history.passes > 0 && s.history.last.FileVersion != t.fileVersion,
	}
	if s.hasRow() {
		e.Row = s.Row.AppendJSON(nil)
	}
	e.judge(p, s, tables)
	if e.Outcome == Written {
		e.Tables = append(e.Tables, tables...)
	}
	t.Events = append(t.Events, e)
}

// eventAt returns nil if the row is not among the events. The caller has the mutex.
func (t *tracer) eventAt(p *partition, at offsets.Cursor) *Event {
	for i := range t.Events {
		if e := &t.Events[i]; e.Topic == p.Topic && e.Partition == p.Number && e.Offset == at.Offset && e.Index == at.Index {
			return e
		}
	}
	return nil
}

// has reports whether a source row has been traced. The tracer may be nil.
func (t *tracer) has(p *partition, s *pipeline.Source) bool {
	if t == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.eventAt(p, offsets.Cursor{Offset: s.Record.Offset, Index: s.Index}) != nil
}

func changeOf(s *pipeline.Source) string {
	switch {
	case s.Truncate:
		return "truncate"
	case s.Record.Value == nil || s.Row.Change == row.Delete:
		return "delete"
	case s.Rejection != nil || s.Filtered:
		return ""
	case s.Row.Change == row.Insert:
		return "insert"
	default:
		return "update"
	}
}

// judge goes by the bookkeeping where that has a word, and otherwise by today's chain.
func (e *Event) judge(p *partition, s *sourceRow, tables []string) {
	latest := s.history.lastVerdict()
	switch {
	case latest != nil && latest.isRejected:
		e.Outcome = Rejected
		e.Reason = latest.reason
		if latest.letter != nil {
			e.ErrorID = latest.letter.ID
			e.LetterStatus = latest.letter.Status
		}
	case latest != nil:
		e.Outcome = Filtered
		e.Reason = latest.reason
	case s.history.passes == 0 && s.flags&mayBeUnapplied != 0:
		e.Outcome = Unread
		e.Reason = fmt.Sprintf("the job has come only to offset %d", p.committed.Offset)
	case s.history.passes == 0:
		e.Outcome = Unread
		e.Reason = "the job began after it, or a reset passed over it"
	case s.Failure != nil && s.Reached == row.Source && s.history.last.FileVersion == "":
		e.Outcome = Rejected
		e.Reason = "it cannot be decoded, and has no letter"
	case s.Failure != nil:
		e.Outcome = Written
		e.Reason = "it was not rejected then, though it would be today"
	case s.Aggregated && len(s.Rows) == 0:
		e.Outcome = Written
		e.Reason = "it went into a window"
	case len(tables) > 0 || p.state != nil:
		e.Outcome = Written // with state, a row that was filtered has a verdict
	default:
		e.Outcome = Filtered
		e.Reason = s.FilterReason
	}
}

// addLetters completes the events that have letters with their errors, and with what has happened to them.
func (v *verification) addLetters(ctx context.Context) error {
	var ids []string
	for _, e := range v.tracer.Events {
		if e.ErrorID != "" {
			ids = append(ids, e.ErrorID)
		}
	}
	letters, err := v.before.Load(ctx, v.dbs.Store, ids)
	if err != nil || len(letters) == 0 {
		return err
	}
	var actionIDs []string
	for _, l := range letters {
		actionIDs = append(actionIDs, l.ActionID)
	}
	actions, err := v.before.ActionsByID(ctx, v.dbs.Store, actionIDs...)
	for _, l := range letters {
		e := &v.tracer.Events[slices.IndexFunc(v.tracer.Events, func(e Event) bool { return e.ErrorID == l.ID })]
		e.LetterStatus = l.Status
		e.Reason = fmt.Sprintf("%s: %s; its letter is %s", l.Code, l.Message, l.Status)
		if action, isKnown := actions[l.ActionID]; isKnown && (l.Status == dlq.Replayed || l.Status == dlq.Ignored) {
			e.Reason += fmt.Sprintf(", by %s at %s", action.Who, time.UnixMilli(l.SettledAt).UTC().Format(time.RFC3339))
			if action.Note != "" {
				e.Reason += " (" + action.Note + ")"
			}
		}
	}
	return err
}

func (v *verification) story() *Story {
	t := v.tracer
	slices.SortFunc(t.Events, func(a, b Event) int {
		return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition),
			cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Index, b.Index))
	})
	if t.matched.Load() > MaxTraced {
		v.notes.add("%d rows match, of which %d are shown; narrow the search by time.", t.matched.Load(), MaxTraced)
	}
	for _, p := range v.partitions {
		if p.retention != nil && p.retention.Compacted {
			v.notes.add("%s is compacted, so Kafka may no longer have a key's earlier messages.", p.Partition)
		}
	}
	for _, each := range v.tables {
		if each.refusal != "" && !chain.KeepsState(v.job.Pipeline.Chain) {
			v.notes.add("Table %s was not compared: %s.", each, each.refusal)
		}
	}
	if len(t.Events) == 0 {
		t.explainNoMatch(&v.notes)
	}
	t.doubtRows()
	return &Story{Events: inOrderOfTime(t.Events), Rows: append([]TracedRow{}, t.Rows...), Notes: v.notes.list()}
}

// inOrderOfTime merges the partitions of sorted events by their messages' times. Each keeps its own order.
func inOrderOfTime(events []Event) []Event {
	latest := make([]time.Time, len(events))
	order := make([]int, len(events))
	for i, e := range events {
		order[i] = i
		latest[i] = e.Time
		if i > 0 && events[i-1].Topic == e.Topic && events[i-1].Partition == e.Partition && latest[i-1].After(e.Time) {
			latest[i] = latest[i-1]
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return latest[a].Compare(latest[b]) })
	merged := make([]Event, len(events))
	for i, place := range order {
		merged[i] = events[place]
	}
	return merged
}

// traceRow notes the stored row, if any, of a key that a traced event has.
func (j *judge) traceRow(flags flag, key []cell, stored [][]cell, agreement Agreement) {
	if flags&isTraced != 0 {
		traced := j.table.traced(key, stored, agreement)
		traced.LacksRejected = flags&isUnwritten != 0
		j.tracer.addRow(traced)
	}
}

func (j *judge) traceFault(f *fault, finding *Finding) {
	if !f.isTraced {
		return
	}
	var stored [][]cell
	if f.stored != nil {
		stored = append(stored, f.stored)
	}
	traced := j.table.traced(f.expected, stored, Agreement(f.kind))
	traced.Columns = finding.Columns
	j.tracer.addRow(traced)
}

func (t *tracer) addRow(traced TracedRow) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Rows = append(t.Rows, traced)
}

func (t *table) traced(key []cell, stored [][]cell, agreement Agreement) TracedRow {
	traced := TracedRow{Table: t.String(), Key: t.show(key, t.key), Agreement: agreement, Columns: []Difference{}}
	if len(stored) > 0 {
		var all []int
		for position := range t.columns {
			if stored[0][position].isKnown() {
				all = append(all, position)
			}
		}
		traced.Values = new(t.show(stored[0], all))
	} else if agreement == NotMentioned {
		traced.Agreement = Agrees
	}
	return traced
}
