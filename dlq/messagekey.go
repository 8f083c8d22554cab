package dlq

import (
	"encoding/json"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/sink/sqlsink"
)

// A row that fails before the sink has no row key yet, so its letter follows the message's key. That may be a
// customer's or an event's, and says something of the row only as far as it is shown to be the row's key.

// Likeness is how well a message's key is shown to be a row's.
type Likeness uint8

const (
	Unrelated Likeness = iota
	// SameValue is a bare value that equals the row's key, which may be chance.
	SameValue
	// SameFields is a JSON object of the row's key columns and nothing else.
	SameFields
)

func messageHash(record *kgo.Record) int64 { return KeyHash(record, "\x00"+string(record.Key)) }

func messageKeyDigest(record *kgo.Record) string { return digest(string(record.Key)) }

func newMessageKey(id string, record *kgo.Record) LetterKey {
	return LetterKey{
		LetterID: id, Place: MessagePlace, Hash: messageHash(record), Digests: messageKeyDigest(record),
		Columns: unknownColumns, Version: sqlsink.UnknownVersion,
	}
}

// LikenessOf compares a message's key with the keys of what its row became.
func LikenessOf(messageKey []byte, keys []sqlsink.Key) Likeness {
	if len(keys) != 1 || !keys[0].Known() || keys[0].RoutedByField() {
		return Unrelated
	}
	parts := map[string]string{}
	for column, text := range keys[0].Parts() {
		parts[strings.ToLower(column)] = text
	}
	fields := keyFields(messageKey)
	if len(fields) == 0 && len(parts) == 1 {
		for _, text := range parts {
			if scalarText(messageKey) == text {
				return SameValue
			}
		}
	}
	if len(fields) != len(parts) {
		return Unrelated
	}
	for name, value := range fields {
		if text, found := parts[strings.ToLower(name)]; !found || text != scalarText(value) {
			return Unrelated
		}
	}
	return SameFields
}

// keyFields returns the members of a key that is a JSON object, with or without Kafka Connect's envelope.
func keyFields(key []byte) map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(key, &fields) != nil {
		return nil
	}
	if len(fields) == 2 && fields["schema"] != nil && fields["payload"] != nil {
		return keyFields(fields["payload"])
	}
	return fields
}

func scalarText(value []byte) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}
