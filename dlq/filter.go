package dlq

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/store"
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
	text         FilterText
	ids          []string
	statuses     []Status
	stages       []row.Stage
	codes        []row.Code
	since, until time.Time
	// asOf, if pinned, leaves out the letters that were first stored after it.
	asOf   int64
	pinned bool
	// published leaves out the letters that wait for a destination, and settledBefore those settled since.
	published     bool
	settledBefore time.Time
	// onlyDoubtful leaves out the superseded letters, but for those that may still hold data.
	onlyDoubtful bool
}

// Filter checks a selection. Its error is a usage.Error.
func (q *Queue) Filter(text FilterText) (f Filter, err error) {
	if len(text.IDs) > maxFilterIDs {
		return f, usage.Errorf("%d ids are more than the limit of %d; select them with a filter", len(text.IDs), maxFilterIDs)
	}
	for _, part := range append([]string{text.Status, text.Stage, text.Code, text.Table, text.Cause, text.Since, text.Until, text.Search}, text.IDs...) {
		if len(part) > maxFilterText || !db.IsStorable(part) {
			return f, usage.Errorf("each part of a filter must be text of at most %d bytes", maxFilterText)
		}
	}
	f = Filter{text: text}
	for _, id := range text.IDs {
		id = strings.ToLower(strings.TrimSpace(id))
		if id == "" {
			return f, usage.Errorf("an id is empty")
		}
		f.ids = append(f.ids, id)
	}
	slices.Sort(f.ids)
	f.ids = slices.Compact(f.ids)
	f.statuses, err = parseList("status", text.Status, append(slices.Clone(statuses), AnyStatus))
	if err != nil {
		return f, err
	}
	if slices.Contains(f.statuses, AnyStatus) || f.statuses == nil && f.ids != nil {
		f.statuses = statuses
	} else if f.statuses == nil {
		f.statuses = []Status{Pending}
	}
	f.stages, err = parseList("stage", text.Stage, []row.Stage{row.Source, row.Transform, row.Sink})
	if err != nil {
		return f, err
	}
	f.codes, err = parseList("code", text.Code, row.Codes())
	if err != nil {
		return f, err
	}
	f.since, err = ParseMoment(text.Since, q.job.Pipeline.Coercer)
	if err != nil {
		return f, usage.Errorf("since %v", err)
	}
	f.until, err = ParseMoment(text.Until, q.job.Pipeline.Coercer)
	if err != nil {
		return f, usage.Errorf("until %v", err)
	}
	f.pinned = text.AsOf != ""
	if f.pinned {
		f.asOf, err = strconv.ParseInt(text.AsOf, 10, 64)
		if err != nil {
			return f, usage.Errorf("as_of must be what a count of the selection gave")
		}
	}
	return f, nil
}

func parseList[T comparable](what, text string, known []T) (list []T, err error) {
	names := make([]string, len(known))
	for i, each := range known {
		names[i] = fmt.Sprint(each)
	}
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

// only narrows a filter to some statuses, which may leave none.
func (f Filter) only(allowed ...Status) Filter {
	f.statuses = slices.DeleteFunc(slices.Clone(f.statuses), func(s Status) bool { return !slices.Contains(allowed, s) })
	return f
}

// logged describes the selection without the text of its search, which may be a person's data.
func (f Filter) logged() string {
	if f.text.Search == "" {
		return f.String()
	}
	f.text.Search = ""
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
	add("id", strings.Join(f.ids[:min(len(f.ids), shown)], ", "))
	if len(f.ids) > shown {
		parts[0] += fmt.Sprintf(" and %d more", len(f.ids)-shown)
	}
	if len(f.ids) == 0 || f.text.Status != "" {
		add("status", strings.Trim(fmt.Sprint(f.statuses), "[]"))
	}
	add("stage", strings.ToUpper(f.text.Stage))
	add("code", strings.ToUpper(f.text.Code))
	add("table", f.text.Table)
	add("cause", f.text.Cause)
	for i, moment := range []time.Time{f.since, f.until, f.settledBefore} {
		if !moment.IsZero() {
			add([]string{"since", "until", "settled before"}[i], moment.UTC().Format(time.RFC3339))
		}
	}
	if f.text.Search != "" {
		add("search", strconv.Quote(f.text.Search))
	}
	return strings.Join(parts, "; ")
}

// covers reports whether the filter takes letters of this one's cause.
func (f Filter) covers(example *storedRejection) bool {
	return (f.stages == nil || slices.Contains(f.stages, example.stage)) && (f.codes == nil || slices.Contains(f.codes, example.code)) &&
		(f.text.Table == "" || f.text.Table == example.table)
}

// where is the whole filter in SQL, but for the job.
func (f Filter) where(d db.Dialect) string {
	if len(f.statuses) == 0 {
		return "1 = 0"
	}
	where := "status IN " + db.List(d, f.statuses)
	if f.stages != nil {
		numbers := make([]row.Value, len(f.stages))
		for i, stage := range f.stages {
			numbers[i] = row.IntValue(int64(stage))
		}
		where += " AND stage IN " + string(db.AppendTuple(nil, d, numbers))
	}
	if f.codes != nil {
		where += " AND code IN " + db.List(d, f.codes)
	}
	if f.text.Table != "" {
		where += " AND table_path = " + db.Literal(d, f.text.Table)
	}
	return where + f.within(d)
}

// within is the conditions, each after an AND, that a status and a cause do not settle.
func (f Filter) within(d db.Dialect) string {
	var where strings.Builder
	add := func(applies bool, format string, args ...any) {
		if applies {
			fmt.Fprintf(&where, " AND "+format, args...)
		}
	}
	add(f.ids != nil, "error_id IN %s", db.List(d, f.ids))
	add(f.text.Cause != "", "cause = %s", db.Literal(d, f.text.Cause))
	add(!f.since.IsZero(), "occurred_at >= %d", f.since.UnixMilli())
	add(!f.until.IsZero(), "occurred_at < %d", f.until.UnixMilli())
	add(f.pinned, "first_at <= %d", f.asOf)
	add(f.onlyDoubtful, "(status <> 'superseded' OR action_id = '%s')", store.SupersededByKeyAlone)
	add(f.published, isPublished)
	add(!f.settledBefore.IsZero(), "settled_at < %d", f.settledBefore.UnixMilli())
	add(f.text.Search != "", "(%s)", searchFor(d, f.text.Search))
	return where.String()
}

var (
	likeEscapes  = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")
	inJSONString = strings.NewReplacer(`"`, `\"`, `\`, `\\`)
)

func searchFor(d db.Dialect, text string) string {
	like := func(column, text string) string {
		return fmt.Sprintf("LOWER(%s) LIKE LOWER(%s) ESCAPE '!'", column, db.Literal(d, "%"+likeEscapes.Replace(text)+"%"))
	}
	terms := []string{like("table_path", text), like("code", text), like("message", text)}
	quoted := inJSONString.Replace(text)
	digests := []string{text, asJSONEscapes(text), quoted, asJSONEscapes(quoted)}
	slices.Sort(digests)
	for _, spelling := range slices.Compact(digests) {
		inPart := fmt.Sprintf(d.Syntax().HasBytes, "m.bytes", d.AppendLiteral(nil, row.BytesValue([]byte(spelling))))
		// Of the many letters of one message, only the first have its text.
		inSibling := "original_text = '' AND message_id IN (SELECT s.message_id FROM spillway_letters s WHERE s.message_id <> '' AND " +
			like("s.original_text", spelling) + ")"
		terms = append(terms, like("original_text", spelling), "message_id <> '' AND "+inSibling, `message_id <> '' AND
			(SELECT COUNT(*) FROM spillway_messages m WHERE m.message_id = spillway_letters.message_id AND m.field = 1 AND `+inPart+") > 0")
	}
	return strings.Join(terms, " OR ")
}

// asJSONEscapes spells text as the many producers do that keep their JSON to ASCII.
func asJSONEscapes(text string) string {
	var escaped strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < 0x80 {
			escaped.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}
