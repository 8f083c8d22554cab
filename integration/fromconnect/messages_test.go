//go:build integration

package fromconnect

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// message has no key or no value where that is empty. Its headers are name=value.
type message struct {
	key, value string
	headers    []string
}

func (m message) record(topic string) *kgo.Record {
	record := &kgo.Record{Topic: topic}
	if m.key != "" {
		record.Key = []byte(m.key)
	}
	if m.value != "" {
		record.Value = []byte(m.value)
	}
	for _, header := range m.headers {
		name, value, _ := strings.Cut(header, "=")
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	return record
}

func (m message) with(headers ...string) message {
	m.headers = headers
	return m
}

func (m message) keyed(key string) message {
	m.key = key
	return m
}

// logicalTypes are the members of their schemas.
var logicalTypes = map[string]string{
	"money": `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","version":1,` +
		`"parameters":{"scale":"2","connect.decimal.precision":"12"}`,
	"Date":           `"type":"int32","name":"org.apache.kafka.connect.data.Date","version":1`,
	"Time":           `"type":"int32","name":"org.apache.kafka.connect.data.Time","version":1`,
	"Timestamp":      `"type":"int64","name":"org.apache.kafka.connect.data.Timestamp","version":1`,
	"dbz.Date":       `"type":"int32","name":"io.debezium.time.Date","version":1`,
	"dbz.MicroTime":  `"type":"int64","name":"io.debezium.time.MicroTime","version":1`,
	"dbz.Timestamp":  `"type":"int64","name":"io.debezium.time.Timestamp","version":1`,
	"dbz.Micro":      `"type":"int64","name":"io.debezium.time.MicroTimestamp","version":1`,
	"dbz.Zoned":      `"type":"string","name":"io.debezium.time.ZonedTimestamp","version":1`,
	"dbz.Uuid":       `"type":"string","name":"io.debezium.data.Uuid","version":1`,
	"defaultedRank":  `"type":"int32","default":5`,
	"defaultedState": `"type":"string","default":"new"`,
}

// structOf returns the members of a struct's schema, from fields such as "id int32!, note string". A field with an
// exclamation mark is required.
func structOf(fields string, more ...string) string {
	var all []string
	for field := range strings.SplitSeq(fields, ", ") {
		name, kind, _ := strings.Cut(field, " ")
		kind, isRequired := strings.CutSuffix(kind, "!")
		members := cmp.Or(logicalTypes[kind], fmt.Sprintf(`"type":%q`, kind))
		all = append(all, fmt.Sprintf(`{"field":%q,%s,"optional":%t}`, name, members, !isRequired))
	}
	return `"type":"struct","fields":[` + strings.Join(append(all, more...), ",") + "]"
}

// nested is a field that is an optional struct.
func nested(name, schema string) string {
	return fmt.Sprintf(`{"field":%q,%s,"optional":true}`, name, schema)
}

func wrapped(schema, payload string) string {
	return fmt.Sprintf(`{"schema":{%s},"payload":%s}`, schema, payload)
}

func keyOf(id int) string { return wrapped(structOf("id int32!"), fmt.Sprintf(`{"id":%d}`, id)) }

func tombstone(id int) message { return message{key: keyOf(id)} }

// plain is a message whose key and value have an id, and whose value has some more members.
func plain(schema string, id int, members string) message {
	return message{key: keyOf(id), value: wrapped(schema, fmt.Sprintf(`{"id":%d,%s}`, id, members))}
}

var orderSchema = structOf("id int32!, customerName string, qty int32, secret string")

func orderJSON(id int, customer string, qty int) string {
	return fmt.Sprintf(`{"id":%d,"customerName":%q,"qty":%d,"secret":"pin %[1]d"}`, id, customer, qty)
}

func order(id int, customer string, qty int) message {
	return message{key: keyOf(id), value: wrapped(orderSchema, orderJSON(id, customer, qty))}
}

// event is Debezium's, for a row of the table public.Orders. Its images are JSON.
func event(schema, op string, id, lsn int, before, after string) message {
	source := structOf(
		"connector string!, name string!, ts_ms int64!, db string!, schema string!, table string!, lsn int64",
	)
	envelope := structOf("op string!, ts_ms int64",
		nested("before", schema), nested("after", schema), nested("source", source)) + `,"name":"shop.public.Orders.Envelope"`
	payload := fmt.Sprintf(`{"op":%q,"ts_ms":%d,"before":%s,"after":%s,"source":{"connector":"postgresql","name":"shop",`+
		`"ts_ms":%d,"db":"shop","schema":"public","table":"Orders","lsn":%d}}`,
		op, 1700000001000+lsn, before, after, 1700000000000+lsn, lsn)
	m := message{value: wrapped(envelope, payload)}
	if op != "t" {
		m.key = keyOf(id)
	}
	return m
}

var (
	inserts = []message{order(1, "Ann", 2), order(2, "Bob", 3), order(3, "Zoë 🙂", 4)}
	// changes leave two rows if tombstones delete, and else three.
	changes = []message{
		order(1, "Ann", 2), order(2, "Bob", 3), order(1, "Ann", 5), tombstone(2), order(3, "Cy", 1), tombstone(3),
		order(3, "Di", 9),
	}
	// events leave the rows 1 and 3 if they are all applied.
	events = []message{
		event(orderSchema, "r", 1, 10, "null", orderJSON(1, "Ann", 2)),
		event(orderSchema, "c", 2, 20, "null", orderJSON(2, "Bob", 3)),
		event(orderSchema, "u", 1, 30, orderJSON(1, "Ann", 2), orderJSON(1, "Ann", 7)),
		event(orderSchema, "d", 2, 40, orderJSON(2, "Bob", 3), "null"),
		tombstone(2),
		event(orderSchema, "c", 3, 50, "null", orderJSON(3, "Cy", 1)),
	}
	// truncated goes on from those with a truncate and one more row.
	truncated = append(events[:len(events):len(events)],
		event(orderSchema, "t", 0, 60, "null", "null"), event(orderSchema, "c", 4, 70, "null", orderJSON(4, "Di", 9)))
)
