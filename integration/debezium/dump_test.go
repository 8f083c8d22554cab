//go:build integration

package debezium

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
)

// dumped is a record as "kcat -J" prints it.
type dumped struct {
	Topic     string   `json:"topic"`
	Partition int32    `json:"partition"`
	Offset    int64    `json:"offset"`
	Headers   []string `json:"headers,omitempty"`
	Key       *string  `json:"key"`
	Payload   *string  `json:"payload"`
}

// dumpTo saves what the connector has sent, in a file of its own.
func (c *connector) dumpTo(folder string) {
	c.t.Helper()
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, topic := range c.topicsOf(c.tables) {
		for _, record := range c.broker.Read(topic) {
			line := dumped{
				Topic:     topic,
				Partition: record.Partition,
				Offset:    record.Offset,
				Key:       textOf(record.Key),
				Payload:   textOf(record.Value),
			}
			for _, header := range record.Headers {
				line.Headers = append(line.Headers, header.Key, string(header.Value))
			}
			if err := encoder.Encode(line); err != nil {
				c.t.Fatal(err)
			}
		}
	}
	file := filepath.Join(folder, c.source.Server.Name+"-"+c.encoding.name+".jsonl")
	if err := os.WriteFile(file, lines.Bytes(), 0o600); err != nil {
		c.t.Fatal(err)
	}
}

func textOf(data []byte) *string {
	if data == nil {
		return nil
	}
	text := string(data)
	return &text
}
