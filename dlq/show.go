package dlq

import (
	"context"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

// fetchTimeout is how long Show waits for the source topic.
const fetchTimeout = 5 * time.Second

// The encodings of a Detail's payload.
const (
	textEncoding   = "text"
	base64Encoding = "base64"
)

// Detail is all that is known of a letter. In JSON it is its Entry, with More beside that.
type Detail struct {
	Entry
	More
}

// More is what a Detail adds to an Entry.
type More struct {
	// Payload is the whole message, as "text" or in "base64". Encoding is empty if there is none.
	Payload  string `json:"payload"`
	Encoding string `json:"encoding"`
	// PayloadNote says where the payload is from or why there is none, unless it is simply stored.
	PayloadNote string   `json:"payload_note"`
	Key         string   `json:"key"`
	Headers     []Header `json:"headers"`
	// Rows is how many the message has.
	Rows       int32     `json:"-"`
	Stacktrace string    `json:"-"`
	Hint       string    `json:"hint"`
	History    []Attempt `json:"history"`
	// Reason says why the letter is ignored or superseded.
	Reason string `json:"reason"`
	// RetryAt is when the job will next replay it.
	RetryAt time.Time `json:"retry_at,omitzero"`
}

// Header is a message's. What is not text is in base64.
type Header struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Attempt is one try at a letter's row. The first is the job's own.
type Attempt struct {
	Number int       `json:"number"`
	At     time.Time `json:"at"`
	Who    string    `json:"who"`
	// Outcome is "failed" or "replayed".
	Outcome string   `json:"outcome"`
	Stage   string   `json:"stage"`
	Code    row.Code `json:"code"`
	Message string   `json:"message"`
	// Repair describes what the replay changed, and Payload is the message that it used instead.
	Repair  string `json:"repair"`
	Payload string `json:"payload"`

	action string
}

const (
	failedOutcome = "failed"
	// theJob is who makes the first attempt, automatic retries, and purges under a retention.
	theJob = "the job"
	// ignoringAttempt is no attempt. It keeps the action that ignored a letter, once a replay has taken its place there.
	ignoringAttempt = 0
)

// MarshalJSON implements json.Marshaler.
func (d Detail) MarshalJSON() ([]byte, error) {
	entry, err := d.Entry.MarshalJSON()
	if err != nil {
		return nil, err
	}
	more, err := json.Marshal(d.More)
	if err != nil {
		return nil, err
	}
	return append(append(entry[:len(entry)-1], ','), more[1:]...), nil
}

func asText(content []byte) (text, encoding string) {
	if isStorable(content) {
		return string(content), textEncoding
	}
	return base64.StdEncoding.EncodeToString(content), base64Encoding
}

// Show returns one letter, or ErrNoLetter. A message that is not stored is read from the source topic.
func (q *Queue) Show(ctx context.Context, id string) (*Detail, error) {
	f, err := q.Filter(FilterText{IDs: []string{id}})
	if err != nil {
		return nil, err
	}
	var detail *Detail
	err = q.read(ctx, func(pool *db.Pool, owner store.Job) error {
		letters, err := q.letters.load(ctx, pool, f.ids)
		if err != nil || len(letters) == 0 {
			return err
		}
		if err := loadMessages(ctx, pool, letters); err != nil {
			return err
		}
		l := letters[0]
		l.brief = false
		hint := l.hint(l.valueLength()) + q.replayCaveat()
		detail = &Detail{Entry: q.entry(l), More: More{Rows: l.rows, Stacktrace: l.stacktrace, Hint: hint, Headers: []Header{}}}
		if l.retryAt > 0 {
			detail.RetryAt = time.UnixMilli(l.retryAt).UTC()
		}
		return detail.readHistory(ctx, pool, owner)
	})
	if err != nil {
		return nil, err
	} else if detail == nil {
		return nil, fmt.Errorf("%w: %s", ErrNoLetter, id)
	}
	q.addPayload(ctx, detail)
	return detail, nil
}

func (q *Queue) addPayload(ctx context.Context, detail *Detail) {
	l := *detail.letter
	if l.original == nil {
		ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
		defer cancel()
		if _, err := fetchMessages(ctx, q.fetcher, []*letter{&l}, readBytes); err != nil {
			detail.PayloadNote = "the message was not stored, and we could not " + err.Error()
			return
		} else if l.original == nil {
			detail.PayloadNote = messageGone
			return
		}
		detail.PayloadNote = "read from the source topic; it expires with that topic"
	}
	if l.original.value == nil {
		detail.PayloadNote = "the message is a tombstone"
	} else {
		detail.Payload, detail.Encoding = asText(l.original.value)
	}
	detail.Key, _ = asText(l.original.key)
	for _, h := range l.original.headers {
		key, _ := asText([]byte(h.Key))
		value, _ := asText(h.Value)
		detail.Headers = append(detail.Headers, Header{Key: key, Value: value})
	}
}

func (d *Detail) readHistory(ctx context.Context, pool *db.Pool, owner store.Job) error {
	l := d.letter
	actionIDs := []string{d.letter.action}
	err := db.Select(ctx, pool, func(rows *sql.Rows) error {
		var a Attempt
		var at int64
		var stage row.Stage
		err := rows.Scan(&a.Number, &at, &a.action, &a.Outcome, &stage, &a.Code, &a.Message)
		a.At = time.UnixMilli(at).UTC()
		if a.Outcome == failedOutcome {
			a.Stage = stage.String()
		}
		d.History = append(d.History, a)
		actionIDs = append(actionIDs, a.action)
		return err
	}, "SELECT attempt, made_at, action_id, outcome, stage, code, message FROM spillway_attempts WHERE error_id = ? ORDER BY attempt", l.id)
	if err != nil {
		return err
	}
	ignoredIn := l.action
	if len(d.History) > 0 && d.History[0].Number == ignoringAttempt {
		ignoredIn = d.History[0].action
		d.History = d.History[1:]
	}
	// The first failure is copied to the history only when another takes its place in the letter.
	if len(d.History) == 0 || d.History[0].Number > 1 {
		d.History = slices.Insert(d.History, 0, Attempt{
			Number: 1, At: l.occurred.UTC(), Outcome: failedOutcome, Stage: l.stage.String(), Code: l.code, Message: l.message,
		})
	}
	if l.status == Replayed && d.History[len(d.History)-1].Number < l.attempts {
		d.History = append(d.History, Attempt{Number: l.attempts, At: time.UnixMilli(l.settledAt).UTC(), Outcome: string(Replayed), action: l.action})
	}
	actions, err := owner.ActionsByID(ctx, pool, actionIDs...)
	if err != nil {
		return err
	}
	for i := range d.History {
		a := &d.History[i]
		a.Who = theJob
		if a.action == "" {
			continue
		}
		payload, err := owner.Payload(ctx, pool, a.action)
		if err != nil {
			return err
		}
		a.Who = actions[a.action].Who
		a.Repair = actions[a.action].Note
		a.Payload, _ = asText(payload)
	}
	switch ignoring := actions[ignoredIn]; l.status {
	case Ignored:
		d.Reason = "ignored by " + ignoring.Who
		if ignoring.Note != "" {
			d.Reason += ": " + ignoring.Note
		}
	case Superseded:
		d.Reason = supersededReason(l.action)
	case RolledBack:
		d.Reason = "its run was undone, and the next run reads the row again"
	default:
	}
	return nil
}

func supersededReason(action string) string {
	switch action {
	case store.SupersededByRereading:
		return "its row was read again after a reset, and was then written or got a new letter; only --force replays it"
	case store.SupersededByKeyAlone:
		return "an earlier version of Spillway superseded it by its key alone; a replay writes what newer rows have not overwritten"
	default:
		return "newer rows of its partition have overwritten all of it; only --force replays it"
	}
}
