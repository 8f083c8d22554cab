package kafkaconnect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// Vendor says whose JDBC sink is imitated, where the two differ.
type Vendor string

// The vendors.
const (
	Confluent Vendor = "confluent"
	Debezium  Vendor = "debezium"
)

// Settings say how records are converted, transformed and made into rows.
type Settings struct {
	Vendor                                        Vendor
	KeyConverter, ValueConverter, HeaderConverter Converter
	// KeySchema and ValueSchema are the JSON of Connect's schemas, for messages that have none of their own.
	KeySchema, ValueSchema string
	// KeyDefaults and ValueDefaults have a converter put a type's default in the place of a null, and SinkDefaults
	// the sink.
	KeyDefaults, ValueDefaults, SinkDefaults bool
	// WritesPlaceholders takes Debezium's placeholder for an ordinary value.
	WritesPlaceholders bool
	Transforms         []Transform

	KeyMode   KeyMode
	KeyFields []string
	// Include and Exclude list fields, each perhaps after a topic and a colon.
	Include, Exclude []string
	LowersNames      bool
	// Table is a name with ${topic} and ${source.NAME} in it. If it is empty, rows name no table.
	Table string
	// KeepsDots keeps Debezium's sink from making underscores of a topic's dots.
	KeepsDots bool
	Truncates bool

	// TimestampFields count TimestampUnit since 1970, or spell a time.
	TimestampFields []string
	TimestampUnit   time.Duration
	// StringColumn takes a value that is a plain string.
	StringColumn string
	Zone         *time.Location
}

// Conceals reports whether a field of a value may be masked or dropped.
func (s *Settings) Conceals() bool {
	conceals := func(t Transform) bool { return t.Conceals() }
	return len(s.Include)+len(s.Exclude) > 0 || slices.ContainsFunc(s.Transforms, conceals)
}

// Action is what a record does to its table.
type Action uint8

// The actions.
const (
	Skip Action = iota
	Write
	Delete
	Truncate
)

// Change is what the sink makes of a record.
type Change struct {
	Action Action
	Table  row.TablePath
	// Columns begin with those of the key, of which there are Keys. A tombstone has no others.
	Columns     []logical.Datum
	Keys        int
	IsTombstone bool
	// Event is nil unless the value is a change event.
	Event *logical.Datum
}

// Apply runs the transforms on a record, and makes a change of what is left. Without deletes, it skips those.
func (s *Settings) Apply(r *Record, deletes bool) (Change, *row.Rejection) {
	for i := range s.Transforms {
		if keep, rejection := s.Transforms[i].Apply(r); !keep {
			return Change{}, rejection
		}
	}
	c, image, rejection := s.classify(r)
	if rejection != nil || c.Action == Skip || c.Action == Delete && !deletes {
		return Change{}, rejection
	}
	if c.Event == nil && strings.Contains(s.Table, "${source.") {
		if c.IsTombstone {
			return Change{}, nil // the delete event before it has named the table
		}
		return Change{}, row.Reject(row.NoRoute, "", "the table is named after the change event's source, and the record is "+
			"not a change event; remove ExtractNewRecordState, or name the table after the topic")
	}
	if c.Table, rejection = s.tableOf(r.Topic, c.Event); rejection != nil || c.Action == Truncate {
		return c, rejection
	}
	if c.IsTombstone && s.Vendor == Debezium && s.KeyMode != RecordKey {
		return Change{}, nil // the delete event before it had the key
	}
	if c.Columns, rejection = s.keyOf(r, image); rejection != nil {
		return c, rejection
	}
	c.Keys = len(c.Columns)
	if image != nil {
		for _, member := range image.Members {
			isKey := slices.ContainsFunc(c.Columns[:c.Keys], func(key datum) bool { return key.Name == member.Name })
			if !isKey && s.takes(r.Topic, member.Name) {
				c.Columns = append(c.Columns, member)
			}
		}
	}
	for i := range c.Columns {
		s.adapt(&c.Columns[i])
		if s.LowersNames {
			c.Columns[i].Name = strings.ToLower(c.Columns[i].Name)
		}
	}
	return c, nil
}

// classify also returns the struct that holds the row, if there is one.
func (s *Settings) classify(r *Record) (c Change, image *datum, _ *row.Rejection) {
	value := &r.Value
	switch {
	case value.IsNull():
		return Change{Action: Delete, IsTombstone: true}, nil, nil
	case value.Fault != nil:
		return c, nil, value.Fault.About("the record's value")
	case s.Vendor == Confluent && value.Value.Kind() == row.String:
		return Change{Action: Write}, new(logical.StructOf(value.Clone(s.StringColumn))), nil
	case !value.Open():
		return c, nil, row.Reject(row.Malformed, "", "the record's value is not a struct")
	case s.Vendor == Debezium && value.Member("ddl") != nil && value.Member("tableChanges") != nil:
		return Change{Action: Skip}, nil, nil
	case !IsChangeEvent(value):
		return Change{Action: Write}, value, nil
	case s.Vendor == Confluent:
		return c, nil, row.Reject(row.Malformed, "",
			"the message is a change event, which Confluent's sink does not take; add ExtractNewRecordState")
	}
	c.Event = value
	switch textOf(value.Member("op")) {
	case "c", "r", "u":
		c.Action = Write
		if image = imageOf(value, false); image == nil {
			return c, nil, errNoImage
		}
	case "d":
		c.Action = Delete
		image = imageOf(value, true)
		c.IsTombstone = image == nil
	case "t":
		if s.Truncates {
			c.Action = Truncate
		}
	case "m":
	default:
		return c, nil, row.Reject(row.Malformed, "", "the change event's op is not one of Debezium's")
	}
	return c, image, nil
}

// takes reports whether the lists of fields let one into the table. An included field of one topic says nothing
// about the other topics.
func (s *Settings) takes(topic, field string) bool {
	lists := func(list []string) (applies, found bool) {
		for _, entry := range list {
			only, name, hasTopic := strings.Cut(entry, ":")
			if !hasTopic || s.Vendor == Confluent {
				only, name = topic, entry
			}
			applies = applies || only == topic
			found = found || only == topic && name == field
		}
		return applies, found
	}
	_, excluded := lists(s.Exclude)
	selects, included := lists(s.Include)
	return !excluded && (included || !selects)
}

var sourcePlaceholder = regexp.MustCompile(`\$\{source\.([^}]*)}`)

// TableOf returns the table of a topic's records, as Apply would if no transform changed the topic.
func (s *Settings) TableOf(topic string) (row.TablePath, *row.Rejection) {
	return s.tableOf(topic, nil)
}

func (s *Settings) tableOf(topic string, envelope *datum) (_ row.TablePath, rejection *row.Rejection) {
	if s.Table == "" {
		return row.TablePath{}, nil
	}
	if s.Vendor == Debezium && !s.KeepsDots {
		topic = strings.ReplaceAll(topic, ".", "_")
	}
	name := strings.ReplaceAll(s.Table, "${topic}", topic)
	if envelope != nil && strings.Contains(name, "${source.") {
		name = sourcePlaceholder.ReplaceAllStringFunc(name, func(placeholder string) string {
			member := sourcePlaceholder.FindStringSubmatch(placeholder)[1]
			text := textOf(envelope.Member("source").Member(member))
			if text == "" {
				rejection = row.Reject(row.NoRoute, "", "the event's source has no "+member+", which names the table")
			}
			return text
		})
	}
	if parts := strings.Split(name, "."); len(parts) > 3 || slices.Contains(parts, "") {
		rejection = cmp.Or(rejection, row.Reject(row.NoRoute, "", "the table's name has an empty part, or more than three"))
	}
	return row.ParseTablePath(name, ""), rejection
}

// adapt does to a column's name and value what the sink does when it binds them.
func (s *Settings) adapt(d *datum) {
	if s.SinkDefaults {
		fillDefault(d)
	}
	switch {
	case s.Vendor == Debezium:
		if d.Field != nil {
			d.Name = cmp.Or(d.Field.Alias, d.Name)
		}
		if d.Value.Kind() == row.Instant && !isDebeziums(d.Type()) { // whatever the zone, it writes the clock of UTC
			d.Value = row.TimestampValue(d.Value.Time())
		}
	case slices.Contains(s.TimestampFields, d.Name):
		s.makeTimestamp(d)
	case d.Value.Kind() == row.Time && carrierOf(d.Type()) == nil:
		d.Value = row.TimeValue(d.Value.Time().In(s.Zone))
	}
}

func (s *Settings) makeTimestamp(d *datum) {
	asCarried(d)
	switch kind := cmp.Or(d.Type().Kind, d.Value.Kind()); {
	case kind != row.Int && kind != row.String:
		return
	case d.Value.Kind() == row.Int:
		d.Value, d.Fault = logical.Clock{Kind: row.Instant, Unit: s.TimestampUnit}.Value(d.Value.Int())
	}
	d.Field = wallClockField
}
