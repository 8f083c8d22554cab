package kafkaconnect

import (
	"slices"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// KeyMode says where the columns of a row's key come from.
type KeyMode string

// The key modes.
const (
	NoKey        KeyMode = "none"
	KafkaKey     KeyMode = "kafka"
	RecordKey    KeyMode = "record_key"
	RecordValue  KeyMode = "record_value"
	RecordHeader KeyMode = "record_header"
)

// KafkaKeyNames are those of the topic, the partition and the offset, unless KeyFields has others.
var KafkaKeyNames = []string{"__connect_topic", "__connect_partition", "__connect_offset"}

// keyOf takes the struct that holds the row, which is nil for a tombstone.
func (s *Settings) keyOf(r *Record, image *datum) ([]datum, *row.Rejection) {
	switch s.KeyMode {
	case KafkaKey:
		names := KafkaKeyNames
		if len(s.KeyFields) > 0 {
			names = s.KeyFields
		}
		return []datum{
			stringDatum(names[0], r.Topic),
			{Name: names[1], Field: int32Field, Value: row.IntValue(int64(r.Partition))},
			{Name: names[2], Field: int64Field, Value: row.IntValue(r.Offset)},
		}, nil
	case RecordKey:
		switch {
		case r.Key.IsNull():
			return nil, row.Reject(row.MissingKey, "", "the record has no key")
		case r.Key.Open():
			return s.keyIn(&r.Key, r.Topic, "key")
		case len(s.KeyFields) != 1:
			return nil, row.Reject(row.MissingKey, "", "the record's key is one value, so key_fields must name one column")
		}
		return []datum{r.Key.Clone(s.KeyFields[0])}, nil
	case RecordValue:
		return s.keyIn(image, r.Topic, "value")
	case RecordHeader:
		return s.keyIn(new(logical.StructOf(r.Headers...)), r.Topic, "headers")
	default:
		return nil, nil
	}
}

// keyIn returns the listed members of a struct, or else all. Only Debezium's lists of fields apply to those too.
func (s *Settings) keyIn(from *datum, topic, what string) (key []datum, _ *row.Rejection) {
	for _, name := range s.KeyFields {
		member := from.Member(name)
		if member == nil {
			return nil, row.Reject(row.MissingKey, name, "there is no "+name+" in the record's "+what)
		}
		key = append(key, *member)
	}
	if key == nil && from != nil {
		key = slices.DeleteFunc(slices.Clone(from.Members),
			func(member datum) bool { return s.Vendor == Debezium && !s.takes(topic, member.Name) })
	}
	if len(key) == 0 {
		return nil, row.Reject(row.MissingKey, "", "there is no field for the table's key in the record's "+what)
	}
	return key, nil
}
