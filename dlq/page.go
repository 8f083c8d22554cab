package dlq

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
)

const (
	// MaxPage is the most letters on a page.
	MaxPage = 1000
	// readBytes bounds the messages that a reader holds at once.
	readBytes    = 8 << 20
	previewChars = 200
	// maxShelves is how many are worth a query each. Beyond it one query sorts them all.
	maxShelves = 300
)

// Entry is a letter in a list. In JSON it is the topic's schema, with status, attempts and cause.
type Entry struct {
	ID       string
	Status   Status
	Attempts int
	Stage    row.Stage
	Plugin   string
	Table    string
	Code     row.Code
	Field    string
	Message  string
	// Cause is the ID of the letter's Cause.
	Cause     string
	Occurred  time.Time
	Topic     string
	Partition int32
	Offset    int64
	Index     int32
	// Preview is the start of the message, if that is stored.
	Preview string

	letter    *letter
	dataChars int
}

func (q *Queue) entry(l *letter) Entry {
	preview, _ := l.original.data(previewChars, nil)
	return Entry{
		ID: l.id, Status: l.status, Attempts: l.attempts, Stage: l.stage, Plugin: l.plugin, Table: l.table, Code: l.code, Field: l.fields,
		Message: l.message, Cause: l.cause(), Occurred: l.occurred.UTC(), Topic: l.partition.Topic, Partition: l.partition.Number,
		Offset: l.offset, Index: l.index, Preview: preview, letter: l, dataChars: q.job.Letters.Handlers[l.stage].OriginalDataMaxLength,
	}
}

// MarshalJSON implements json.Marshaler.
func (e Entry) MarshalJSON() ([]byte, error) {
	text, err := newRecord(e.letter, e.dataChars, whole).json()
	return fmt.Appendf(text[:len(text)-1], `,"status":%q,"attempts":%d,"cause":%q}`, e.Status, e.Attempts, e.Cause), err
}

// Page is some letters, the latest failure first.
type Page struct {
	Letters []Entry `json:"letters"`
	// Next is empty on the last page.
	Next string `json:"next"`
}

// mark is a letter's place in the order of pages.
type mark struct {
	occurred int64
	id       string
}

func checkPaging(cursor string, limit int) error {
	switch {
	case limit < 1 || limit > MaxPage:
		return usage.Errorf("limit must be from 1 to %d", MaxPage)
	case len(cursor) > maxFilterText || !db.IsStorable(cursor):
		return errBadCursor
	}
	return nil
}

var errBadCursor = usage.Errorf("cursor must be the next of an earlier page")

// Page returns the letters at a cursor, which is empty for the first page. Large messages make a page shorter.
func (q *Queue) Page(ctx context.Context, f Filter, cursor string, limit int) (*Page, error) {
	if err := checkPaging(cursor, limit); err != nil {
		return nil, err
	}
	occurred, id, found := strings.Cut(cursor, ".")
	after, err := strconv.ParseInt(occurred, 10, 64)
	if cursor != "" && (err != nil || !found) {
		return nil, errBadCursor
	}
	page := &Page{Letters: []Entry{}}
	return page, q.read(ctx, func(pool *db.Pool, _ store.Job) error {
		older := ""
		if cursor != "" {
			older = fmt.Sprintf(" AND occurred_at <= %d AND (occurred_at < %[1]d OR error_id < %s)", after, db.Literal(pool.Dialect(), id))
		}
		marks, err := q.newest(ctx, pool, f, older, limit+1)
		if err != nil {
			return err
		}
		ids := make([]string, min(len(marks), limit))
		for i := range ids {
			ids[i] = marks[i].id
		}
		loaded, err := q.letters.load(ctx, pool, ids)
		if err != nil {
			return err
		}
		letters := withinBytes(loaded, readBytes)
		shown := len(ids)
		if len(letters) < len(loaded) {
			shown = slices.Index(ids, loaded[len(letters)].id)
		}
		if shown < len(marks) {
			page.Next = fmt.Sprint(marks[shown-1].occurred, ".", marks[shown-1].id)
		}
		err = loadMessages(ctx, pool, letters)
		var copies abridger
		for _, l := range letters {
			copies.abridge(l)
			page.Letters = append(page.Letters, q.entry(l))
		}
		return err
	})
}

// newest merges the newest letters of each shelf, so that a rare kind is found without reading the common ones.
func (q *Queue) newest(ctx context.Context, pool *db.Pool, f Filter, older string, limit int) ([]mark, error) {
	d := pool.Dialect()
	conditions, err := q.shelves(ctx, pool, f)
	if err != nil {
		return nil, err
	}
	var marks []mark
	for _, condition := range conditions {
		if len(marks) == limit {
			condition += fmt.Sprintf(" AND occurred_at >= %d", marks[limit-1].occurred)
		}
		err := db.Select(ctx, pool, func(rows *sql.Rows) error {
			var m mark
			err := rows.Scan(&m.occurred, &m.id)
			marks = append(marks, m)
			return err
		}, fmt.Sprintf("SELECT occurred_at, error_id FROM spillway_letters WHERE job = %s AND %s%s ORDER BY occurred_at DESC, error_id DESC LIMIT %d",
			db.Literal(d, q.job.Letters.JobName), condition, older, limit))
		if err != nil {
			return nil, err
		}
		slices.SortFunc(marks, func(a, b mark) int { return cmp.Or(cmp.Compare(b.occurred, a.occurred), cmp.Compare(b.id, a.id)) })
		marks = marks[:min(len(marks), limit)]
	}
	return marks, nil
}

// shelves returns a condition for each status and cause that the filter takes. The index has each in order of time.
func (q *Queue) shelves(ctx context.Context, pool *db.Pool, f Filter) (conditions []string, err error) {
	d := pool.Dialect()
	seen := 0
	if f.ids != nil {
		return []string{f.where(d)}, nil
	}
	for _, status := range f.statuses {
		shelf := "status = " + db.Literal(d, string(status)) + " AND cause "
		for cause := ""; ; seen++ {
			if seen > maxShelves {
				return []string{f.where(d)}, nil
			}
			var example storedRejection
			last := cause
			err := db.Select(ctx, pool, db.Into(&cause, &example.stage, &example.code, &example.table),
				"SELECT cause, stage, code, table_path FROM spillway_letters WHERE job = "+db.Literal(d, q.job.Letters.JobName)+" AND "+shelf+"> "+
					db.Literal(d, last)+" ORDER BY cause LIMIT 1")
			if err != nil {
				return nil, err
			}
			if cause == last {
				break
			}
			if f.covers(&example) && cmp.Or(f.text.Cause, cause) == cause {
				conditions = append(conditions, shelf+"= "+db.Literal(d, cause)+f.within(d))
			}
		}
	}
	return conditions, nil
}
