package redrive

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// Caution is what a user must know before a redrive.
const Caution = `A redrive is at least once: a run that fails midway may send some messages twice.
It is unguarded: a message arrives as a new one, for every consumer of its topic, and may overwrite newer data.`

// Reason is why a letter was not sent.
type Reason string

// The reasons. The last two make a record unreadable, and the others make a letter refused.
const (
	ManyRows      Reason = "many_rows"
	Gone          Reason = "gone"
	NoDestination Reason = "no_destination"
	NotAccepted   Reason = "not_accepted"
	UnknownSchema Reason = "unknown_schema"
	NewerVersion  Reason = "newer_version"
	NotALetter    Reason = "not_a_letter"
)

var advice = map[Reason]string{
	ManyRows:      "one row of a message with several; --force sends the whole message, good rows too",
	Gone:          "the letter lacks its message, and so does the source topic",
	NoDestination: "its topic or partition is missing; create it and run again",
	NotAccepted:   "its topic does not take the message; change the topic's settings and run again",
	UnknownSchema: "framed with a schema that is unknown; name the registry that has it",
	NewerVersion:  "written by a newer Spillway; upgrade this one",
	NotALetter:    "not a dead letter; Kafka Connect's need errors.deadletterqueue.context.headers.enable = true",
}

// isCurable reports whether a later run could send the letter, and so must be offered it.
func (r Reason) isCurable() bool { return r != Gone && r != NotALetter }

// outcome is what became of an entry.
type outcome uint8

const (
	undecided outcome = iota
	sent
	repeated
	sentEarlier
	passedOver
	left
)

// entry is a record of the dead-letter topic.
type entry struct {
	partition int32
	offset    int64
	// letter is nil if the record is unreadable.
	letter  *letter
	outcome outcome
	// reason and detail go with the outcome left.
	reason Reason
	detail string
}

func (e *entry) leave(reason Reason, format string, args ...any) {
	e.outcome = left
	e.reason = reason
	e.detail = fmt.Sprintf(format, args...)
}

// Result counts each record that a run has read once. In a dry run, it is what would happen.
type Result struct {
	Topic       string `json:"topic"`
	Group       string `json:"group"`
	DryRun      bool   `json:"dry_run"`
	Interrupted bool   `json:"interrupted"`
	// Resumed is false if the run began with no remembered progress.
	Resumed bool `json:"resumed"`

	Read int64 `json:"read"`
	Sent int64 `json:"sent"`
	// Repeats are letters whose id or message the run had seen already.
	Repeats int64 `json:"repeats"`
	// Earlier are records that an earlier run has dealt with.
	Earlier     int64 `json:"earlier"`
	NotSelected int64 `json:"not_selected"`
	Refused     int64 `json:"refused"`
	Unreadable  int64 `json:"unreadable"`

	SentByTopic map[string]int64 `json:"sent_by_topic"`
	Left        []*Leftovers     `json:"left"`
}

// Leftovers are the records that were left for one reason.
type Leftovers struct {
	Reason   Reason    `json:"reason"`
	Count    int64     `json:"count"`
	Advice   string    `json:"advice"`
	Examples []Example `json:"examples"`
}

// Example is a record of the dead-letter topic that was left.
type Example struct {
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	ID        string `json:"error_id,omitempty"`
	Detail    string `json:"detail"`
}

const examplesKept = 5

func (r *Result) count(e *entry) {
	r.Read++
	switch e.outcome {
	case sent:
		r.Sent++
		r.SentByTopic[e.letter.source.Topic]++
	case repeated:
		r.Repeats++
	case sentEarlier:
		r.Earlier++
	case passedOver:
		r.NotSelected++
	default:
		r.countLeft(e)
	}
}

func (r *Result) countLeft(e *entry) {
	example := Example{Partition: e.partition, Offset: e.offset, Detail: e.detail}
	if e.letter == nil {
		r.Unreadable++
	} else {
		r.Refused++
		example.ID = e.letter.id
	}
	i := slices.IndexFunc(r.Left, func(l *Leftovers) bool { return l.Reason == e.reason })
	if i < 0 {
		i = len(r.Left)
		r.Left = append(r.Left, &Leftovers{Reason: e.reason, Advice: advice[e.reason]})
	}
	r.Left[i].Count++
	if len(r.Left[i].Examples) < examplesKept {
		r.Left[i].Examples = append(r.Left[i].Examples, example)
	}
}

// Summary is the counts on one line.
func (r *Result) Summary() string {
	parts := []string{fmt.Sprint(r.Sent, " sent")}
	if r.DryRun {
		parts[0] = fmt.Sprint(r.Sent, " to send")
	}
	add := func(count int64, what string) {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", what))
		}
	}
	add(r.Refused, "refused")
	add(r.Unreadable, "unreadable")
	add(r.Repeats, "repeated")
	add(r.NotSelected, "not selected")
	add(r.Earlier, "dealt with by earlier runs")
	return strings.Join(parts, ", ")
}

// Print writes the result for a person.
func (r *Result) Print(w io.Writer) {
	from := "from its start"
	if r.Resumed {
		from = "from where group " + r.Group + " left off"
	}
	fmt.Fprintf(w, "%s, %s: %s\n", r.Topic, from, r.Summary())
	for _, topic := range slices.Sorted(maps.Keys(r.SentByTopic)) {
		fmt.Fprintf(w, "%8d  to topic %s\n", r.SentByTopic[topic], topic)
	}
	for _, l := range r.Left {
		fmt.Fprintf(w, "%8d  left: %s\n", l.Count, l.Advice)
		for _, example := range l.Examples {
			fmt.Fprintf(w, "            partition %d, offset %d: %s\n", example.Partition, example.Offset, example.Detail)
		}
	}
	if r.Interrupted {
		fmt.Fprintln(w, "Interrupted before the end.")
	}
}

// LeftError is a run that left letters refused or unreadable.
type LeftError struct{ Refused, Unreadable int64 }

func (e *LeftError) Error() string {
	return fmt.Sprintf("not every letter can be sent: %d refused, %d unreadable", e.Refused, e.Unreadable)
}

// Err returns a *LeftError if letters were left.
func (r *Result) Err() error {
	if r.Refused+r.Unreadable == 0 {
		return nil
	}
	return &LeftError{r.Refused, r.Unreadable}
}
