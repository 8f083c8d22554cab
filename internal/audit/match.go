package audit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/replay"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
)

// Query selects source rows for a trace. Its parts combine, and it needs one of the first three.
type Query struct {
	// Where holds FIELD=VALUE for fields of the source row, or of an update's old image. A field may be a dotted path.
	Where []string
	// Key, unless nil, is a message's key, or the value of its one field.
	Key *string
	// Offset, unless empty, is PARTITION:OFFSET or TOPIC:PARTITION:OFFSET.
	Offset string
	// Table, unless empty, is a source table or a topic, or the last parts of its name.
	Table string
	// Since and Until, unless zero, bound the messages' times. Until is exclusive.
	Since, Until time.Time
	// Explain asks for the row after each transform.
	Explain bool
	// Progress is that of a Request.
	Progress func(stage string, done, total int64)
}

// matcher is a Query that has been checked. It is safe for concurrent use.
type matcher struct {
	Query
	conditions []*condition
	// Place is nil unless the query has an offset. Its topic may be empty.
	Place   *kafka.Place
	matched atomic.Int64
	// sawTable is set once a row of the Table has been read.
	sawTable atomic.Bool
}

type condition struct {
	field, value string
	// sawRow is set once the condition has been tried on a row, and sawField once such a row has had the field.
	sawRow, sawField atomic.Bool
}

func newMatcher(query Query, job *pipeline.Options) (*matcher, error) {
	m := &matcher{Query: query}
	if len(query.Where) == 0 && query.Key == nil && query.Offset == "" {
		return nil, usage.Error("say which rows to trace, with where, key or offset")
	}
	for _, text := range query.Where {
		field, value, found := strings.Cut(text, "=")
		c := &condition{field: strings.TrimSpace(field), value: strings.TrimSpace(value)}
		if !found || c.field == "" {
			return nil, usage.Errorf("where takes FIELD=VALUE, and was given %q", text)
		}
		if err := c.check(job); err != nil {
			return nil, err
		}
		m.conditions = append(m.conditions, c)
	}
	if query.Offset == "" {
		return m, nil
	}
	parts := placePattern.FindStringSubmatch(strings.TrimSpace(query.Offset))
	if parts == nil {
		return nil, usage.Errorf("offset takes PARTITION:OFFSET or TOPIC:PARTITION:OFFSET, and was given %q", query.Offset)
	}
	partition, _ := strconv.ParseInt(parts[2], 10, 32) // the pattern bounds both
	offset, _ := strconv.ParseInt(parts[3], 10, 64)
	m.Place = &kafka.Place{Topic: parts[1], Partition: int32(partition), Offset: offset}
	return m, nil
}

var placePattern = regexp.MustCompile(`^(?:([^:]+):)?(\d{1,9}):(\d{1,14})$`)

// check refuses a field that no declared schema has, which would otherwise pass for a row that was never sent.
func (c *condition) check(job *pipeline.Options) (problem error) {
	name, _, _ := strings.Cut(c.field, ".")
	for _, feed := range job.Source.Feeds {
		shape := feed.Format.Shape()
		isField := func(known string) bool { return strings.EqualFold(known, name) || strings.EqualFold(known, c.field) }
		if shape.Open() || slices.ContainsFunc(shape.Names(), isField) {
			return nil
		}
		problem = usage.Errorf("where: %v", &row.UnknownFieldError{Name: c.field, Known: shape.Names()})
	}
	return problem
}

func (m *matcher) takes(p kafka.Partition) bool {
	return m.Place == nil || p.Number == m.Place.Partition && (m.Place.Topic == "" || m.Place.Topic == p.Topic)
}

// partitionOfKey is where Java's producer, and so Kafka Connect, puts the key.
func (m *matcher) partitionOfKey(partitions int) int32 {
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic("")
	return int32(byKey.Partition(&kgo.Record{Key: []byte(*m.Key)}, partitions))
}

// matches counts a source row that the query selects, and is false once there have been too many.
func (m *matcher) matches(s *pipeline.Source) bool {
	sent := s.Record.Timestamp
	switch {
	case m.Place != nil && s.Record.Offset != m.Place.Offset:
	case !m.takes(kafka.Partition{Topic: s.Record.Topic, Number: s.Record.Partition}):
	case sent.Before(m.Since), !m.Until.IsZero() && !sent.Before(m.Until):
	case !m.isOfTable(s):
	case m.Key != nil && !chain.KeyHolds(s.Record.Key, *m.Key) && !hasKey(s, *m.Key):
	case slices.ContainsFunc(m.conditions, func(c *condition) bool { return !c.matches(s) }):
	default:
		return m.matched.Add(1) <= MaxTraced
	}
	return false
}

func (m *matcher) isOfTable(s *pipeline.Source) bool {
	if m.Table == "" {
		return true
	}
	isNamed := func(name string) bool {
		return strings.HasSuffix(strings.ToLower("."+name), strings.ToLower("."+m.Table))
	}
	if !isNamed(s.Row.Table) && !isNamed(s.Record.Topic) {
		return false
	}
	m.sawTable.Store(true)
	return true
}

// explainNoMatch keeps a misspelt name from passing for a row that was never sent.
func (m *matcher) explainNoMatch(notes *notes) {
	if m.Table != "" && !m.sawTable.Load() {
		notes.add("No message that was read is from a source table or a topic named %s.", m.Table)
	}
	for _, c := range m.conditions {
		if c.sawRow.Load() && !c.sawField.Load() {
			notes.add("No row that was read has a field named %s.", c.field)
		}
	}
}

// hasKey is for a key in Avro or Protobuf, which only its decoder can read.
func hasKey(s *pipeline.Source, text string) bool {
	key := s.Key
	if s.Details != nil {
		key = cmp.Or(key, s.Details.Key)
	}
	return key != nil && len(key.Values) == 1 && key.Values[0].Text() == text
}

func (c *condition) matches(s *pipeline.Source) bool {
	switch {
	case s.Rejection != nil:
		return c.isMentioned(s.Record.Value) || c.isMentioned(s.Record.Key)
	case s.Record.Value == nil: // a tombstone has only its key
		return c.isMentioned(s.Record.Key) || chain.KeyHolds(s.Record.Key, c.value) && !bytes.ContainsRune(s.Record.Key, '{')
	}
	for _, image := range []*row.Row{&s.Row, s.Before, s.Key} {
		if image != nil && image.Schema != nil && c.holdsIn(image) {
			return true
		}
	}
	return s.Details != nil && s.Details.Key != nil && c.holdsIn(s.Details.Key)
}

func (c *condition) holdsIn(r *row.Row) bool {
	c.sawRow.Store(true)
	head, path, isPath := strings.Cut(c.field, ".")
	for position := range r.Schema.Len() {
		name := r.Schema.Field(position).Name
		v := r.At(position)
		if isPath && v.Kind() == row.Object && strings.EqualFold(head, name) {
			v = memberOf(v, path)
		} else if !strings.EqualFold(name, c.field) {
			continue
		}
		c.sawField.Store(true)
		return c.equals(v)
	}
	return false
}

func memberOf(object row.Value, path string) row.Value {
	for name := range strings.SplitSeq(path, ".") {
		var members map[string]json.RawMessage
		if json.Unmarshal([]byte(object.Text()), &members) != nil || members[name] == nil {
			return row.Value{}
		}
		object, _ = row.ParseJSON(string(members[name])) // it was a part of valid JSON
	}
	return object
}

// equals takes a value as people type it: with or without quotes, and a number in any spelling.
func (c *condition) equals(v row.Value) bool {
	switch v.Kind() {
	case row.Absent:
		return false
	case row.Null:
		return strings.EqualFold(c.value, "null")
	case row.Int, row.Decimal, row.Float:
		return numberText(v.Text()) == numberText(c.unquoted())
	default:
		return v.Text() == c.value || v.Text() == c.unquoted()
	}
}

func (c *condition) unquoted() string {
	last := len(c.value) - 1
	if last > 0 && c.value[0] == c.value[last] && strings.ContainsRune(`"'`, rune(c.value[0])) {
		return c.value[1:last]
	}
	return c.value
}

// isMentioned looks in JSON that may be broken, as a message that cannot be decoded is often the one that is sought.
func (c *condition) isMentioned(message []byte) bool {
	value := c.unquoted()
	if !bytes.Contains(message, []byte(value)) {
		return false
	}
	return replay.Mentions(&dlq.Original{Value: message}, c.field[strings.LastIndex(c.field, ".")+1:], value)
}
