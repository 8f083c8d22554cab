package demo

import (
	"encoding/json"
	"errors"
	"math/big"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/row/jsonscan"
)

// connectField is a part of a schema in Kafka Connect's JSON.
type connectField struct {
	Field      string            `json:"field,omitempty"`
	Type       string            `json:"type"`
	Optional   bool              `json:"optional"`
	Name       string            `json:"name,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Fields     []connectField    `json:"fields,omitempty"`
}

func column(name, kind string) connectField { return connectField{Field: name, Type: kind} }

func moneyColumn(name string) connectField {
	return connectField{
		Field: name, Type: "bytes", Name: "org.apache.kafka.connect.data.Decimal",
		Parameters: map[string]string{"scale": "2", "connect.decimal.precision": "10"},
	}
}

// money is an amount as Connect sends a decimal: its digits as a signed number, big-endian.
func money(cents int) []byte { return append([]byte{0}, big.NewInt(int64(cents)).Bytes()...) }

// sourceTable is a table of the imagined shop. Its key is its first keyLength columns.
type sourceTable struct {
	name      string
	columns   []connectField
	keyLength int
}

func (t sourceTable) topic() string { return "shop.public." + t.name }

// image is a row, which keeps the order of its columns in JSON as a map would not.
type image struct {
	columns []connectField
	values  []any
}

func (r image) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for i, value := range r.values {
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(jsonscan.AppendQuoted(text, r.columns[i].Field), ':'), encoded...)
	}
	return append(text, '}'), nil
}

// connector writes events as Debezium's connector for PostgreSQL does.
type connector struct {
	records []*kgo.Record
	err     error
}

var shopOpened = time.Date(2026, time.March, 2, 8, 0, 0, 0, time.UTC)

// send adds an event. The operation is Debezium's: r, c, u or d.
func (c *connector) send(operation string, t sourceTable, values ...any) {
	position := len(c.records) + 1
	side := "after"
	if operation == "d" {
		side = "before"
	}
	payload := map[string]any{
		"op": operation, "before": nil, "after": nil,
		"source": map[string]any{
			"connector": "postgresql", "name": "shop", "db": "shop", "schema": "public", "table": t.name,
			"lsn": position, "ts_ms": shopOpened.UnixMilli() + int64(position),
		},
	}
	payload[side] = image{t.columns, values}
	envelope := []connectField{
		{Field: "before", Type: "struct", Optional: true, Fields: t.columns},
		{Field: "after", Type: "struct", Optional: true, Fields: t.columns},
	}
	c.records = append(c.records, &kgo.Record{
		Topic: t.topic(),
		Key:   c.wrap(t.columns[:t.keyLength], image{t.columns, values[:t.keyLength]}),
		Value: c.wrap(envelope, payload),
	})
}

func (c *connector) wrap(fields []connectField, payload any) []byte {
	message, err := json.Marshal(map[string]any{"schema": connectField{Type: "struct", Fields: fields},
		"payload": payload})
	c.err = errors.Join(c.err, err)
	return message
}
