package audit

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/spillway/spillway/row/jsonscan"
)

// Kind is what is wrong with a row.
type Kind string

// The kinds of finding. A row is Extra if the topic has deleted it, or if the table has it once too often.
const (
	Missing   Kind = "missing"
	Different Kind = "different"
	Extra     Kind = "extra"
)

// Finding is a row that is not as the topic has it.
type Finding struct {
	Kind  Kind   `json:"finding"`
	Table string `json:"table"`
	// Key has the row's key, or all its values if it has none. It is empty if the whole table is missing.
	Key     Values       `json:"key"`
	Columns []Difference `json:"columns"`
	// These give the last message that changed the row.
	Topic     string `json:"source_topic"`
	Partition int32  `json:"source_partition"`
	Offset    int64  `json:"source_offset"`
	// NoRepair says why a repair would leave the row alone, or is empty.
	NoRepair string `json:"no_repair"`
}

// Difference is one column of a row that is Different. A nil value is a null.
type Difference struct {
	Column   string  `json:"column"`
	Expected *string `json:"expected"`
	Stored   *string `json:"stored"`
}

// Value is a column's. A nil Text is a null.
type Value struct {
	Column string
	Text   *string
}

// Values are some of a row's. In JSON they are an object.
type Values []Value

// MarshalJSON implements json.Marshaler.
func (values Values) MarshalJSON() ([]byte, error) {
	object := []byte{'{'}
	for i, v := range values {
		if i > 0 {
			object = append(object, ',')
		}
		object = append(jsonscan.AppendQuoted(object, v.Column), ':')
		if v.Text == nil {
			object = append(object, "null"...)
		} else {
			object = jsonscan.AppendQuoted(object, *v.Text)
		}
	}
	return append(object, '}'), nil
}

// Counts count rows.
type Counts struct {
	// Checked are those that the topic mentions, deleted ones too, and that were compared.
	Checked   int64 `json:"checked"`
	Missing   int64 `json:"missing"`
	Different int64 `json:"different"`
	Extra     int64 `json:"extra"`
	// Unknown are in the table, and the topic does not mention them.
	Unknown int64 `json:"unknown"`
	// Unchecked are mentioned, and cannot be recomputed.
	Unchecked int64 `json:"unchecked"`
	Repaired  int64 `json:"repaired"`
}

func (c *Counts) add(other Counts) {
	c.Checked += other.Checked
	c.Missing += other.Missing
	c.Different += other.Different
	c.Extra += other.Extra
	c.Unknown += other.Unknown
	c.Unchecked += other.Unchecked
	c.Repaired += other.Repaired
}

// Left counts the findings that have not been repaired.
func (c *Counts) Left() int64 { return c.Missing + c.Different + c.Extra - c.Repaired }

// Findings says in words what has been found.
func (c *Counts) Findings() string {
	return message.NewPrinter(language.English).Sprintf("%d missing, %d different and %d extra",
		c.Missing, c.Different, c.Extra)
}

// Summary is the result of a verification.
type Summary struct {
	Counts
	Tables     []TableSummary `json:"tables"`
	Partitions []Coverage     `json:"partitions"`
	// Notes say what else could not be checked, and why.
	Notes []string `json:"notes"`
	// With either of these, tables that agree may still not equal their source. The notes say so in words.
	LacksRejectedRows   bool `json:"-"`
	HasUncomparedValues bool `json:"-"`
	// HasPendingLetters is set if some of the rejected rows can be replayed.
	HasPendingLetters bool `json:"-"`
}

// TableSummary is the result for one table.
type TableSummary struct {
	Table string `json:"table"`
	Counts
	// NotVerified says why the table was not compared at all, or is empty.
	NotVerified string    `json:"not_verified"`
	LeftOut     []LeftOut `json:"left_out"`
	// Repairable counts the findings that a repair would mend.
	Repairable Plan `json:"repairable"`
}

// LeftOut is a column that was not compared.
type LeftOut struct {
	Column string `json:"column"`
	Reason string `json:"reason"`
}

// Plan counts the statements of a repair, by rows.
type Plan struct {
	Inserts int64 `json:"inserts"`
	Updates int64 `json:"updates"`
	Deletes int64 `json:"deletes"`
}

// Rows returns how many the plan would change.
func (p Plan) Rows() int64 { return p.Inserts + p.Updates + p.Deletes }

// Coverage is the offsets of a partition that were read, From one up to but not including another.
type Coverage struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
	// Gap says why some of what the job has committed here was not read, or is empty.
	Gap string `json:"gap"`
}

// notes collects remarks from several goroutines, and counts those that repeat.
type notes struct {
	mu     sync.Mutex
	counts map[string]int64
}

// maxNotes bounds them where messages make up causes without end.
const maxNotes = 100

func (n *notes) add(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.counts == nil {
		n.counts = map[string]int64{}
	}
	if len(n.counts) < maxNotes || n.counts[text] > 0 {
		n.counts[text]++
	}
}

func (n *notes) list() []string {
	texts := []string{}
	for _, text := range slices.Sorted(maps.Keys(n.counts)) {
		if count := n.counts[text]; count > 1 {
			text += fmt.Sprintf(" (%d times)", count)
		}
		texts = append(texts, text)
	}
	return texts
}
