//go:build integration

package faults

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// peakMegabytes returns the most memory that a running process has had.
func peakMegabytes(t *testing.T, process *e2e.Process) (megabytes int) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid()))
	must(t, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes int
	_, err = fmt.Sscan(peak, &kilobytes)
	must(t, err)
	return kilobytes / 1000
}

func TestABacklogThatCompressesWellTakesLittleMemory(t *testing.T) {
	t.Parallel()
	const partitions, messageBytes = 4, 900_000
	p := newPipeline(t, e2e.Options{Partitions: partitions}, keylessTable)
	producer, err := kgo.NewClient(
		kgo.SeedBrokers(p.Kafka),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.ZstdCompression()),
		kgo.MaxBufferedBytes(32<<20),
		kgo.ProducerLinger(time.Millisecond),
	)
	must(t, err)
	defer producer.Close()
	// A header is fetched like the rest of a message, and costs no time to decode.
	padding := []kgo.RecordHeader{{Key: "padding", Value: make([]byte, messageBytes)}}
	var records []*kgo.Record
	for i, message := range p.nextRows(backlogMessages) {
		records = append(records,
			&kgo.Record{Topic: p.Name, Partition: int32(i % partitions), Value: []byte(message), Headers: padding})
	}
	must(t, producer.ProduceSync(t.Context(), records...).FirstErr())

	p.WriteJob(e2e.Job{Streaming: true})
	member := p.start()
	p.awaitCaughtUp()
	if peak := peakMegabytes(t, member); peak > backlogMegabytes {
		t.Errorf("the member took %d MB", peak)
	} else {
		t.Logf("the member took %d MB", peak)
	}
	p.finish(member)
}
