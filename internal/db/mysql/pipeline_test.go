package mysql_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/db/mysql"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/transforms"
)

const batchRows = 5000

// batchPath is all that happens to a batch between Kafka's client and the database's.
type batchPath struct {
	records []*kgo.Record
	reader  *pipeline.Reader
	writer  *sqlsink.Writer
	server  mysql.Serverless
}

func newBatchPath(t testing.TB) *batchPath {
	t.Helper()
	j, err := config.Parse(
		"job.conf",
		[]byte(`env { job.name = orders }, source { Kafka { bootstrap.servers = unused, topic = orders, schema = auto } }
		sink { Jdbc { url = "jdbc:mysql://unused/shop", table = orders } }`),
		nil,
		transforms.NewRegistry(),
	)
	if err != nil {
		t.Fatal(err)
	}
	p := &batchPath{reader: pipeline.New(j.Pipeline())}
	s, err := sqlsink.New(j.SQLSink(), &p.server, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	p.writer = s.NewWriter()
	for id := range batchRows {
		p.records = append(
			p.records,
			&kgo.Record{Topic: "orders", Value: fmt.Appendf(nil, `{"id":%d,"customer":"customer-%06d","sku":"SKU-%05d",`+
				`"city":"Santiago","status":"SHIPPED","note":"gate code %[3]d","quantity":%d,"amount":%d.95,"ordered_at":"2026-01-01T10:15:%02d.370Z"}`,
				500_000+id, id*97, id*3, 1+id%9, id%1000, id%60)},
		)
	}
	return p
}

func (p *batchPath) run(t testing.TB) {
	ctx := t.Context()
	before := p.server.Loaded
	units := make([]sink.Unit, 0, batchRows)
	outputs := make([]chain.Output, 0, batchRows)
	for _, record := range p.records {
		sources, err := p.reader.Decode(ctx, 0, record)
		if err != nil {
			t.Fatal(err)
		}
		var outcome pipeline.Outcome
		outcome, outputs = p.reader.Transform(ctx, pipeline.Source{Decoded: sources[0], Record: record}, outputs)
		units = append(units, sink.Unit{Topic: record.Topic, Rows: outcome.Rows})
	}
	if err := p.writer.Write(ctx, sink.Txs{Rows: &db.Tx{}}, units); err != nil || p.server.Loaded != before+batchRows {
		t.Fatalf("loaded %d rows: %v", p.server.Loaded-before, err)
	}
}

func TestACleanRowCostsNextToNoAllocation(t *testing.T) {
	p := newBatchPath(t)
	if each := testing.AllocsPerRun(3, func() { p.run(t) }) / batchRows; each > 0.1 {
		t.Errorf("%.2f allocations a row", each)
	}
}

// BenchmarkPipeline takes turns with encoding/json, which only decodes.
func BenchmarkPipeline(b *testing.B) {
	p := newBatchPath(b)
	var ours, theirs time.Duration
	for b.Loop() {
		began := time.Now()
		p.run(b)
		ours += time.Since(began)
		began = time.Now()
		for _, record := range p.records {
			var order struct {
				ID        int64       `json:"id"`
				Customer  string      `json:"customer"`
				SKU       string      `json:"sku"`
				City      string      `json:"city"`
				Status    string      `json:"status"`
				Note      string      `json:"note"`
				Quantity  int32       `json:"quantity"`
				Amount    json.Number `json:"amount"`
				OrderedAt time.Time   `json:"ordered_at"`
			}
			if err := json.Unmarshal(record.Value, &order); err != nil {
				b.Fatal(err)
			}
		}
		theirs += time.Since(began)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(ours)/float64(b.N*batchRows), "ns/row")
	b.ReportMetric(float64(theirs)/float64(ours), "times-encoding/json")
	b.ReportMetric(testing.AllocsPerRun(3, func() { p.run(b) })/batchRows, "allocs/row")
}
