// Package notify tells people when a job's state or a table's level changes, once for the whole group.
//
// Levels are kept in SQL. Whichever member sees a change makes it by compare-and-set, in the transaction
// that adds the message to an outbox, from which any member delivers under a lease.
package notify

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// Event is what has happened.
type Event string

// The events. A table has eased when its level has fallen and is still above none.
const (
	alert         Event = "alert"
	eased         Event = "eased"
	recovered     Event = "recovered"
	paused        Event = "paused"
	resumed       Event = "resumed"
	halted        Event = "halted"
	restarted     Event = "restarted"
	stalled       Event = "stalled"
	unstalled     Event = "unstalled"
	truncated     Event = "truncated"
	lostCommits   Event = "lost_commits"
	schemaChanged Event = "schema_changed"
	differs       Event = "differs"
	test          Event = "test"
)

var headlines = map[Event]string{
	alert: "too many bad rows", eased: "fewer bad rows", recovered: "recovered", paused: "paused", resumed: "resumed",
	halted: "halted", restarted: "running again", stalled: "stalled", unstalled: "no longer stalled", test: "a test",
	schemaChanged: "a table has changed",
	differs:       "a table differs from its topic",
	lostCommits:   "the database has lost commits, and the job writes them again",
	truncated:     "Kafka has lost messages that the job had read",
}

// Message is a notification, as the JSON preset sends it. It has names and counts, and no value from any row.
type Message struct {
	// ID is the same in each attempt and on each channel.
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Job     string    `json:"job"`
	Event   Event     `json:"event"`
	Summary string    `json:"summary"`
	// Stage, Table and Figures are empty where the event has none.
	Stage   string   `json:"stage"`
	Table   string   `json:"table"`
	Figures *Figures `json:"figures"`
	Causes  []Cause  `json:"causes"`
	Link    string   `json:"link"`
}

// Figures are those of a table or a stage.
type Figures struct {
	budget.Count
	Ratio float64 `json:"ratio"`
	// WindowMillis is zero where rows are counted for good.
	WindowMillis int64 `json:"window_ms"`
	// Level is the gravest alert that a table has reached, from 1, or 0.
	Level int `json:"level"`
}

func figuresOf(count budget.Count, limit budget.Limit, level int) *Figures {
	return &Figures{Count: count, Ratio: count.Ratio(), WindowMillis: limit.WindowMillis, Level: level}
}

func (f *Figures) window() time.Duration { return time.Duration(f.WindowMillis) * time.Millisecond }

func (f *Figures) String() string {
	text := fmt.Sprintf("%d of %d rows rejected (%.3g%%)", f.Rejected, f.Entered, 100*f.Ratio)
	if f.WindowMillis > 0 {
		text += " in the last " + budget.Spell(f.window())
	}
	return text
}

// Cause is the letters with one stage, code, table and field.
type Cause struct {
	Stage string   `json:"stage"`
	Code  row.Code `json:"code"`
	Table string   `json:"table"`
	Field string   `json:"field"`
	Count int64    `json:"count"`
}

// maxName and maxLine keep a message within what every channel takes.
const maxName, maxLine = 100, 600

func newCause(stage row.Stage, code row.Code, table, field string, count int64) Cause {
	return Cause{
		Stage: stage.String(),
		Code:  code,
		Table: db.Storable(table, maxName),
		Field: db.Storable(field, maxName),
		Count: count,
	}
}

func (c Cause) String() string {
	text := fmt.Sprintf("%d × %s at the %s stage", c.Count, c.Code, c.Stage)
	if c.Table != "" {
		text += ", table " + c.Table
	}
	if c.Field != "" {
		text += ", field " + c.Field
	}
	return text
}

// stamp fills in all that does not depend on the event.
func (m *Message) stamp(options *Options, now time.Time) {
	m.ID = dlq.ActionID(now, rand.Text()[:8])
	m.Time = now.UTC().Truncate(time.Millisecond)
	m.Job = options.JobName
	if m.Causes == nil {
		m.Causes = []Cause{}
	}
	if options.ConsoleURL == "" {
		return
	}
	m.Link = options.ConsoleURL + "/jobs/" + url.PathEscape(options.JobName)
	if m.Event == alert {
		m.Link += "/letters?table=" + url.QueryEscape(m.Table)
	}
}

func (m *Message) encode() string {
	text, _ := json.Marshal(m) // finite numbers always encode
	return string(text)
}

func decode(body string) (m Message, err error) {
	if err = json.Unmarshal([]byte(body), &m); err != nil {
		err = fmt.Errorf("read a stored notification: %w", err)
	}
	return m, err
}

// title always has the word Spillway, for a chat's robot that asks for a keyword.
func (m *Message) title() string {
	title := "Spillway job " + m.Job + ": " + headlines[m.Event]
	if m.Table != "" {
		title += " (" + db.CutChars(m.Table, maxName) + ")"
	}
	return oneLine(title)
}

// lines are what stands between the title and the link.
func (m *Message) lines() []string {
	lines := []string{oneLine(m.Summary)}
	if m.Figures != nil {
		lines = append(lines, m.Figures.String())
	}
	if len(m.Causes) > 0 {
		lines = append(lines, "Top causes:")
	}
	for _, cause := range m.Causes {
		lines = append(lines, "• "+oneLine(cause.String()))
	}
	return append(lines, m.Time.Format("2006-01-02 15:04:05 UTC"))
}

// oneLine keeps a name from starting a line or a header of its own, or turning the text around.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			return ' '
		}
		return r
	}, db.Storable(text, maxLine))
}
