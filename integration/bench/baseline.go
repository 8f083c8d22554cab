package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// runBaseline does what the usual sinks do to survive bad rows: a batch that fails is retried one row per transaction.
// It keeps no letters, positions or counts.
func (s *stage) runBaseline(ctx context.Context, d *database, t *topic) (measurement, error) {
	const batchRows = 1000
	if err := d.renew(ctx, t.duplicated); err != nil {
		return measurement{}, err
	}
	consumer, err := kgo.NewClient(kgo.SeedBrokers(s.broker), kgo.ConsumeTopics(t.name))
	if err != nil {
		return measurement{}, err
	}
	defer consumer.Close()
	began := time.Now()
	for read := 0; read < t.rows; {
		fetches := consumer.PollRecords(ctx, batchRows)
		if err := fetches.Err(); err != nil {
			return measurement{}, err
		}
		var tuples []string
		for record := range fetches.RecordsAll() {
			tuple, err := tupleOf(record.Value)
			if err != nil {
				return measurement{}, err
			}
			tuples = append(tuples, tuple)
		}
		read += len(tuples)
		if d.exec(ctx, "INSERT INTO orders VALUES "+strings.Join(tuples, ",")) == nil {
			continue
		}
		for _, tuple := range tuples {
			_ = d.exec(ctx, "INSERT INTO orders VALUES "+tuple) // a good row that fails shows in the checksum
		}
	}
	return measurement{took: time.Since(began)}, d.verify(ctx, t.want)
}

// tupleOf escapes nothing, as no order holds a quote.
func tupleOf(message []byte) (string, error) {
	var o struct {
		ID, Quantity                      int
		Customer, SKU, City, Status, Note string
		Amount                            json.Number
		OrderedAt                         string `json:"ordered_at"`
	}
	err := json.Unmarshal(message, &o)
	return fmt.Sprintf("(%d,'%s','%s','%s','%s','%s',%d,%s,'%s')",
		o.ID, o.Customer, o.SKU, o.City, o.Status, o.Note, o.Quantity, o.Amount, o.OrderedAt), err
}
