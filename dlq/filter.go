package dlq

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
)

// Status is where a letter stands.
type Status string

// The statuses. A letter is RolledBack if it reports a row of an ALL_OR_NOTHING run that was undone.
const (
	Pending    Status = "pending"
	Replayed   Status = "replayed"
	Ignored    Status = "ignored"
	Superseded Status = "superseded"
	RolledBack Status = "rolled_back"
	// AnyStatus is only for filters.
	AnyStatus Status = "all"
)

var statuses = []Status{Pending, Replayed, Ignored, Superseded, RolledBack}

const (
	maxFilterIDs  = 5000
	maxFilterText = 1000
)

// FilterText is a selection of letters as a person gives it. Status, Stage and Code may be lists with commas.
type FilterText struct {
	IDs []string `json:"ids,omitempty"`
	// Status is pending if it is empty, unless there are IDs.
	Status string `json:"status,omitempty"`
	Stage  string `json:"stage,omitempty"`
	Code   string `json:"code,omitempty"`
	Table  string `json:"table,omitempty"`
	// Target is a table of the SQL sink, as the counts by table name it.
	Target string `json:"target,omitempty"`
	// Cause is a Cause's ID.
	Cause string `json:"cause,omitempty"`
	// Since and Until are times, dates or ages, and bound the last failure. Until is exclusive.
	Since  string `json:"since,omitempty"`
	Until  string `json:"until,omitempty"`
	Search string `json:"search,omitempty"`
	// AsOf is a Selection's.
	AsOf string `json:"as_of,omitempty"`
}

// Filter is a selection of letters. Its parts combine.
type Filter struct {
	Criteria
	// Statuses selects nothing if it is empty.
	Statuses []Status
	// Cause is a Cause's ID. Search is a letter's id, or text in its table, code, error, message or reason for ignoring.
	Cause, Search string
	// Target is that of the FilterText.
	Target string
	// AsOf, if Pinned is set, leaves out the letters that were first stored after it.
	AsOf   int64
	Pinned bool
	// IgnoredBy, unless zero, leaves out the letters that were ignored after it.
	IgnoredBy time.Time
	// Published leaves out the letters that wait for a destination.
	Published bool
	// SettledBefore, unless zero, leaves out the letters that were settled since.
	SettledBefore time.Time
	// OnlyDoubtful leaves out the superseded letters, except those of format 1, which may still hold data.
	OnlyDoubtful bool
	// Unerased leaves out the letters that have been erased.
	Unerased bool

	// text is what a person gave.
	text FilterText
	// seen is when that person looked at the selection. Ages count back from it.
	seen time.Time
}

// Filter checks a selection. Its error is a usage.Error.
func (q *Queue) Filter(text FilterText) (f Filter, err error) {
	if len(text.IDs) > maxFilterIDs {
		return f, usage.Errorf("%d ids are more than the limit of %d; select them with a filter", len(text.IDs), maxFilterIDs)
	}
	parts := []string{
		text.Status, text.Stage, text.Code, text.Table, text.Target, text.Cause, text.Since, text.Until, text.Search,
	}
	for _, part := range append(parts, text.IDs...) {
		if len(part) > maxFilterText || !db.IsStorable(part) {
			return f, usage.Errorf("each part of a filter must be text of at most %d bytes", maxFilterText)
		}
	}
	f = Filter{
		Cause:  text.Cause,
		Target: text.Target,
		Search: strings.TrimSpace(text.Search),
		text:   text,
		seen:   time.Now(),
	}
	if f.Search == "" && text.Search != "" {
		return f, usage.Errorf("the search has only spaces")
	}
	if text.AsOf != "" {
		if err := f.pin(text.AsOf); err != nil {
			return f, err
		}
	}
	if text.Table != "" {
		f.Tables = []string{text.Table}
	}
	for _, id := range text.IDs {
		id = strings.ToLower(strings.TrimSpace(id))
		if id == "" {
			return f, usage.Errorf("an id is empty")
		}
		f.IDs = append(f.IDs, id)
	}
	slices.Sort(f.IDs)
	f.IDs = slices.Compact(f.IDs)
	f.Statuses, err = parseList("status", text.Status, append(slices.Clone(statuses), AnyStatus))
	if err != nil {
		return f, err
	}
	namesOnlyIDs := f.Statuses == nil && f.IDs != nil
	if slices.Contains(f.Statuses, AnyStatus) || namesOnlyIDs {
		f.Statuses = statuses
	} else if f.Statuses == nil {
		f.Statuses = []Status{Pending}
	}
	stages, err := parseList("stage", text.Stage, []row.Stage{row.Source, row.Transform, row.Sink})
	if err != nil {
		return f, err
	}
	f.Stages = namesOf(stages)
	codes, err := parseList("code", text.Code, row.Codes())
	if err != nil {
		return f, err
	}
	f.Codes = namesOf(codes)
	f.Since, err = parseMoment(text.Since, q.job.Pipeline.Coercer, f.seen)
	if err != nil {
		return f, usage.Errorf("since %v", err)
	}
	f.Until, err = parseMoment(text.Until, q.job.Pipeline.Coercer, f.seen)
	if err != nil {
		return f, usage.Errorf("until %v", err)
	}
	return f, nil
}

// asOf spells a Selection's AsOf: when its newest letter was first stored, and when it was counted.
func (f Filter) asOf(lastStored int64) string { return fmt.Sprint(lastStored, ".", f.seen.UnixMilli()) }

// pin reads what asOf has written.
func (f *Filter) pin(asOf string) (err error) {
	stored, counted, hasCounted := strings.Cut(asOf, ".")
	f.Pinned = true
	f.AsOf, err = strconv.ParseInt(stored, 10, 64)
	if err == nil && hasCounted {
		var millis int64
		millis, err = strconv.ParseInt(counted, 10, 64)
		f.seen = time.UnixMilli(millis)
	}
	if err != nil {
		return usage.Errorf("as_of must be what a count of the selection gave")
	}
	return nil
}

// AsSeen leaves out the letters that someone has ignored since the selection was looked at.
func (f Filter) AsSeen() Filter {
	if slices.Contains(f.Statuses, Ignored) {
		f.IgnoredBy = f.seen
	}
	return f
}

// Admits reports whether a letter's status is still one that the filter takes.
func (f Filter) Admits(s State) bool {
	ignoredSince := s.Status == Ignored && !f.IgnoredBy.IsZero() && s.SettledAt > f.IgnoredBy.UnixMilli()
	return slices.Contains(f.Statuses, s.Status) && !ignoredSince
}

// namesOf returns nil for an empty list.
func namesOf[T any](list []T) (names []string) {
	for _, each := range list {
		names = append(names, fmt.Sprint(each))
	}
	return names
}

func parseList[T comparable](what, text string, known []T) (list []T, err error) {
	names := namesOf(known)
	if text == "" {
		return nil, nil
	}
	for name := range strings.SplitSeq(text, ",") {
		found := slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, strings.TrimSpace(name)) })
		if found < 0 {
			return nil, usage.Errorf("%q is not a %s; choose from %s", name, what, strings.Join(names, ", "))
		}
		if !slices.Contains(list, known[found]) {
			list = append(list, known[found])
		}
	}
	return list, nil
}

// Only narrows a filter to some statuses, which may leave none.
func (f Filter) Only(allowed ...Status) Filter {
	f.Statuses = slices.DeleteFunc(slices.Clone(f.Statuses), func(s Status) bool { return !slices.Contains(allowed, s) })
	return f
}

// logged describes the selection without the text of its search, which may be a person's data.
func (f Filter) logged() string {
	if f.Search == "" {
		return f.String()
	}
	f.Search = ""
	return strings.TrimPrefix(f.String()+"; a search", "; ")
}

// String describes the selection for people.
func (f Filter) String() string {
	var parts []string
	add := func(name, value string) {
		if value != "" {
			parts = append(parts, name+" "+value)
		}
	}
	const shown = 3
	add("id", strings.Join(f.IDs[:min(len(f.IDs), shown)], ", "))
	if len(f.IDs) > shown {
		parts[0] += fmt.Sprintf(" and %d more", len(f.IDs)-shown)
	}
	if len(f.IDs) == 0 || f.text.Status != "" {
		add("status", strings.Trim(fmt.Sprint(f.Statuses), "[]"))
	}
	add("stage", strings.ToUpper(f.text.Stage))
	add("code", strings.ToUpper(f.text.Code))
	add("table", f.text.Table)
	add("target", f.text.Target)
	add("cause", f.text.Cause)
	addTime := func(name string, moment time.Time) {
		if !moment.IsZero() {
			add(name, moment.UTC().Format(time.RFC3339))
		}
	}
	addTime("since", f.Since)
	addTime("until", f.Until)
	addTime("settled before", f.SettledBefore)
	if f.Search != "" {
		add("search", strconv.Quote(f.Search))
	}
	return strings.Join(parts, "; ")
}

// Covers reports whether the filter takes letters that have this one's stage, code and table.
func (f Filter) Covers(example *Rejection) bool {
	isCode := func(wanted string) bool { return wanted == string(example.Code) }
	return f.MatchesCause(example.Stage.String(), example.TablePath, isCode)
}

// These stand in a superseded letter's action_id, where no action of a person has superseded it.
const (
	// SupersededByKeyAlone is format 1's doing, which looked at neither columns nor versions.
	SupersededByKeyAlone = "format-1"
	// SupersededByRereading is a letter whose row was read again after a reset.
	SupersededByRereading = "read-again"
)
