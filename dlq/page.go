package dlq

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
)

const (
	// MaxPage is the most letters on a page.
	MaxPage = 1000
	// MaxReadBytes bounds the messages that a reader holds at once.
	MaxReadBytes = 8 << 20
	previewChars = 200
)

// Entry is a letter in a list. In JSON it is the topic's schema, with status, attempts and cause.
type Entry struct {
	ID       string
	Status   Status
	Attempts int
	Stage    row.Stage
	Plugin   string
	// Table is the source's, and Target the sink's if the row got so far.
	Table, Target string
	Code          row.Code
	Field         string
	Message       string
	// Cause is the ID of the letter's Cause.
	Cause     string
	Occurred  time.Time
	Topic     string
	Partition int32
	Offset    int64
	// Index is the row's place among the Rows of its message, from 0.
	Index, Rows int32
	// Preview is the start of the message as people read it, if that is stored.
	Preview string

	letter    *Letter
	dataChars int
}

func (q *Queue) entry(l *Letter) Entry {
	preview, _ := l.Original.data(previewChars*len(`\u0000`), nil)
	return Entry{
		ID:        l.ID,
		Status:    l.Status,
		Attempts:  l.Attempts,
		Stage:     l.Stage,
		Plugin:    l.Plugin,
		Table:     l.TablePath,
		Target:    l.TargetTable,
		Code:      l.Code,
		Field:     l.Fields,
		Message:   l.Message,
		Cause:     l.Cause(),
		Occurred:  l.Occurred.UTC(),
		Topic:     l.Partition.Topic,
		Partition: l.Partition.Number,
		Offset:    l.Offset,
		Index:     l.Index,
		Rows:      l.SourceRows,
		Preview:   db.CutChars(Readable(preview), previewChars),
		letter:    l,
		dataChars: q.job.Letters.Handlers[l.Stage].OriginalDataMaxLength,
	}
}

// RowNumber is the Index as people count, from 1.
func (e Entry) RowNumber() int32 { return e.Index + 1 }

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

// PageMark is a letter's place in the order of pages.
type PageMark struct {
	Occurred int64
	ID       string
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
	return page, q.read(ctx, func(pool *db.Pool, store Store) error {
		var last *PageMark
		if cursor != "" {
			last = &PageMark{Occurred: after, ID: id}
		}
		marks, err := store.Newest(ctx, pool, f, last, limit+1)
		if err != nil {
			return err
		}
		ids := make([]string, min(len(marks), limit))
		for i := range ids {
			ids[i] = marks[i].ID
		}
		loaded, err := store.Load(ctx, pool, ids)
		if err != nil {
			return err
		}
		letters := WithinBytes(loaded, MaxReadBytes)
		shown := len(ids)
		if len(letters) < len(loaded) {
			shown = slices.Index(ids, loaded[len(letters)].ID)
		}
		if shown < len(marks) {
			page.Next = fmt.Sprint(marks[shown-1].Occurred, ".", marks[shown-1].ID)
		}
		err = store.LoadMessages(ctx, pool, letters)
		var copies abridger
		for _, l := range letters {
			copies.abridge(l)
			page.Letters = append(page.Letters, q.entry(l))
		}
		return err
	})
}
