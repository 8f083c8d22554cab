package dlq

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// fetchTimeout is how long Show waits for the source topic.
const fetchTimeout = 5 * time.Second

// The encodings of a Detail's payload.
const (
	TextEncoding   = "text"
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
	PayloadNote string    `json:"payload_note"`
	Key         string    `json:"key"`
	Headers     []Header  `json:"headers"`
	Stacktrace  string    `json:"-"`
	Hint        Hint      `json:"hint"`
	History     []Attempt `json:"history"`
	// Reason says why the letter is ignored or superseded.
	Reason string `json:"reason"`
	// IgnoredBy and IgnoredFor are the parts of the Reason of a letter that a person has ignored.
	IgnoredBy  string `json:"-"`
	IgnoredFor string `json:"-"`
	// RetryAt is when the job will next replay it.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// ErasedBy and ErasedAt are set if its message has been erased.
	ErasedBy string    `json:"erased_by,omitempty"`
	ErasedAt time.Time `json:"erased_at,omitzero"`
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

// StoredAttempt is an entry of a letter's history, as the store holds it.
type StoredAttempt struct {
	LetterID string
	Number   int
	At       time.Time
	// ActionID is empty for the job's first attempt.
	ActionID string
	Outcome  string
	Stage    row.Stage
	Code     row.Code
	Message  string
}

// FailedOutcome is the outcome of an attempt that was rejected.
const FailedOutcome = "failed"

// IgnoringAttempt is the number of an entry that is no real attempt. A letter names only the last action that changed
// it. So when a replay of an ignored letter fails, this entry keeps the action that ignored it, with its reason.
const IgnoringAttempt = 0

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
	if IsText(content) {
		return string(content), TextEncoding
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
	err = q.read(ctx, func(pool *db.Pool, store Store) error {
		letters, err := store.Load(ctx, pool, f.IDs)
		if err != nil || len(letters) == 0 {
			return err
		}
		if err := store.LoadMessages(ctx, pool, letters); err != nil {
			return err
		}
		l := letters[0]
		l.Brief = false
		hint := q.hint(&l.Rejection, l.ValueLength())
		detail = &Detail{
			Entry: q.entry(l),
			More:  More{Stacktrace: l.Stacktrace, Hint: hint, Headers: []Header{}},
		}
		if l.RetryAt > 0 {
			detail.RetryAt = time.UnixMilli(l.RetryAt).UTC()
		}
		if err := detail.readErasure(ctx, pool, store); err != nil {
			return err
		}
		return detail.readHistory(ctx, pool, store)
	})
	if err != nil {
		return nil, err
	} else if detail == nil {
		return nil, fmt.Errorf("%w: %s", ErrNoLetter, id)
	}
	if detail.letter.Erased == NotErased {
		q.addPayload(ctx, detail)
	}
	return detail, nil
}

// IsErased reports whether the letter can never be replayed, since it has been erased.
func (d *Detail) IsErased() bool { return d.letter != nil && d.letter.Erased == LetterErased }

func (d *Detail) readErasure(ctx context.Context, pool *db.Pool, store Store) error {
	if d.letter.Erased == NotErased {
		return nil
	}
	message := MessageID(d.ID)
	erased, err := store.ErasedMessages(ctx, pool, message, message)
	if err != nil {
		return err
	}
	id := erased[message].ActionID
	actions, err := store.ActionsByID(ctx, pool, id)
	d.ErasedBy = actions[id].Who
	d.ErasedAt = actions[id].Started
	d.PayloadNote = fmt.Sprintf("the message was erased by %s at %s", d.ErasedBy, d.ErasedAt.Format(time.RFC3339))
	if d.IsErased() {
		d.Hint = Hint{}
	} else {
		d.PayloadNote += "; that was done for another letter of the message, so a replay reads it from the source topic"
	}
	return err
}

func (q *Queue) addPayload(ctx context.Context, detail *Detail) {
	l := *detail.letter
	if l.Original == nil {
		ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
		defer cancel()
		if _, err := FetchMessages(ctx, q.Fetcher, []*Letter{&l}, MaxReadBytes); err != nil {
			detail.PayloadNote = "the message is not stored, and Kafka did not give it: " + err.Error()
			return
		} else if l.Original == nil {
			detail.PayloadNote = MessageGone
			return
		}
		detail.PayloadNote = "the message is not stored, so it was read from the source topic and expires with it"
	}
	if l.Original.Value == nil {
		detail.PayloadNote = "the message is a tombstone"
	} else {
		detail.Payload, detail.Encoding = asText(l.Original.Value)
	}
	detail.Key, _ = asText(l.Original.Key)
	for _, h := range l.Original.Headers {
		key, _ := asText([]byte(h.Key))
		value, _ := asText(h.Value)
		detail.Headers = append(detail.Headers, Header{Key: key, Value: value})
	}
}

func (d *Detail) readHistory(ctx context.Context, pool *db.Pool, store Store) error {
	l := d.letter
	actionIDs := []string{d.letter.ActionID}
	attempts, err := store.Attempts(ctx, pool, l.ID)
	if err != nil {
		return err
	}
	for _, stored := range attempts {
		a := Attempt{
			Number:  stored.Number,
			At:      stored.At,
			Outcome: stored.Outcome,
			Code:    stored.Code,
			Message: stored.Message,
			action:  stored.ActionID,
		}
		if a.Outcome == FailedOutcome {
			a.Stage = stored.Stage.String()
		}
		d.History = append(d.History, a)
		actionIDs = append(actionIDs, a.action)
	}
	ignoredIn := l.ActionID
	if len(d.History) > 0 && d.History[0].Number == IgnoringAttempt {
		ignoredIn = d.History[0].action
		d.History = d.History[1:]
	}
	// The first failure is copied to the history only when another takes its place in the letter.
	if len(d.History) == 0 || d.History[0].Number > 1 {
		d.History = slices.Insert(d.History, 0, Attempt{
			Number: 1, At: l.Occurred.UTC(), Outcome: FailedOutcome, Stage: l.Stage.String(), Code: l.Code, Message: l.Message,
		})
	}
	if l.Status == Replayed && d.History[len(d.History)-1].Number < l.Attempts {
		d.History = append(d.History,
			Attempt{Number: l.Attempts, At: time.UnixMilli(l.SettledAt).UTC(), Outcome: string(Replayed), action: l.ActionID})
	}
	actions, err := store.ActionsByID(ctx, pool, actionIDs...)
	if err != nil {
		return err
	}
	for i := range d.History {
		a := &d.History[i]
		a.Who = TheJob
		if a.action == "" {
			continue
		}
		payload, err := store.Payload(ctx, pool, a.action)
		if err != nil {
			return err
		}
		a.Who = actions[a.action].Who
		a.Repair = actions[a.action].Note
		a.Payload, _ = asText(payload)
	}
	ignoring := actions[ignoredIn]
	switch l.Status {
	case Ignored:
		if ignoring.Action == ActionErase {
			d.Reason = "erased by " + ignoring.Who
			break
		}
		d.IgnoredBy = ignoring.Who
		d.IgnoredFor = ignoring.Note
		d.Reason = "ignored by " + ignoring.Who
		if ignoring.Note != "" {
			d.Reason += ": " + ignoring.Note
		}
	case Superseded:
		d.Reason = supersededReason(l.ActionID)
	case RolledBack:
		d.Reason = "its run was undone, and the next run reads the row again"
	default:
	}
	return nil
}

func supersededReason(action string) string {
	switch action {
	case SupersededByRereading:
		return "its row was read again after a reset, and was then written or got a new letter; " +
			"only a forced replay writes it"
	case SupersededByKeyAlone:
		return "an earlier version of Spillway superseded it by its key alone; " +
			"a replay writes what newer rows have not overwritten"
	default:
		return "newer rows of its partition have overwritten all of it; only a forced replay writes it"
	}
}
