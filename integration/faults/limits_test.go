//go:build integration

package faults

import (
	"bytes"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// produceCompressed lets a message pass the broker's limit, which applies after compression.
func (p *pipeline) produceCompressed(value []byte) {
	p.t.Helper()
	producer, err := kgo.NewClient(kgo.SeedBrokers(p.Kafka), kgo.ProducerBatchCompression(kgo.ZstdCompression()),
		kgo.ProducerBatchMaxBytes(200<<20), kgo.BrokerMaxWriteBytes(256<<20))
	must(p.t, err)
	defer producer.Close()
	must(p.t, producer.ProduceSync(p.t.Context(), &kgo.Record{Topic: p.Name, Value: value}).FirstErr())
}

func TestAMessagePastALimitIsALetter(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{}, keylessTable)
	p.produceCompressed(append([]byte(`{"id":0}`), bytes.Repeat([]byte{' '}, 16<<20)...))
	p.Produce(`{"id":`+strings.Repeat("[", 600)+strings.Repeat("]", 600)+"}", "["+strings.Repeat("{},", 100_000)+"{}]")
	p.bad = 3
	p.feed(1)
	p.WriteJob(e2e.Job{})
	p.Run("run").Expect(0)

	p.Produce(`{"id":0}` + strings.Repeat(" ", 100))
	p.bad++
	p.feed(1)
	p.WriteJob(e2e.Job{Source: "schema = auto, max_message_bytes = 100"})
	p.Run("run").Expect(0)
	p.expectEveryRowOnce()
	for _, letter := range p.Letters() {
		e2e.Equal(t, letter.Message, letter.Stage+" "+letter.Code, "SOURCE TOO_LARGE")
	}
}

func TestABatchThatCannotBeReadIsAClearStop(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{}, keylessTable)
	p.produceCompressed(make([]byte, 129<<20))
	p.feed(2)
	p.WriteJob(e2e.Job{})
	p.Run("run").Expect(1, "128 MiB", "--partition 0 --to 1")
	p.Run("reset", "--topic", p.Name, "--partition", "0", "--to", "1", "--yes").Expect(0)
	p.Run("run").Expect(0)
	p.expectEveryRowOnce()
}
