// Package demo runs a whole job with nothing installed: an embedded broker, SQLite, and generated
// orders, through the real processor.
package demo

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/console"
	"github.com/spillway/spillway/internal/db"
)

const (
	topic      = "orders"
	partitions = 4
)

//go:embed job.conf
var jobTemplate string

// Options says how to run the demo.
type Options struct {
	Orders int64
	// Keep leaves everything running until ctx ends, and serves the console at Listen.
	Keep   bool
	Listen config.Address
	// Progress takes what is said on the way.
	Progress io.Writer
	Log      *slog.Logger
	Load     func(path string) (*config.Job, error)
	// Report is called when all the orders are through.
	Report func(*Summary) error
}

// Run runs the demo in a temporary folder, which it removes.
func Run(ctx context.Context, options Options) error {
	err := run(ctx, options)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func run(ctx context.Context, options Options) error {
	folder, err := os.MkdirTemp("", "spillway-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic))
	if err != nil {
		return fmt.Errorf("start the embedded broker: %w", err)
	}
	defer cluster.Close()

	j, err := writeJob(folder, cluster.ListenAddrs()[0], options.Load)
	if err != nil {
		return err
	}
	pool, err := db.Open(j.Database, 1, true)
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := createTables(ctx, pool); err != nil {
		return fmt.Errorf("create the demo's tables: %w", err)
	}
	fmt.Fprintf(options.Progress, "Sending %s orders, some of them bad, from an embedded Kafka broker to SQLite.\n",
		inspect.Grouped(options.Orders))
	if err := feed(ctx, j, int(options.Orders)); err != nil {
		return err
	}
	return process(ctx, j, pool, options)
}

func writeJob(folder, broker string, load func(string) (*config.Job, error)) (*config.Job, error) {
	path := filepath.Join(folder, "job.conf")
	text := strings.NewReplacer(
		"DATABASE", strconv.Quote("jdbc:sqlite:"+filepath.Join(folder, "shop.db")), "BROKER", strconv.Quote(broker),
	).Replace(jobTemplate)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return nil, err
	}
	return load(path)
}

func createTables(ctx context.Context, pool *db.Pool) error {
	for _, statement := range schema {
		if _, err := pool.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	for _, p := range products {
		if err := addProduct(ctx, pool, p); err != nil {
			return err
		}
	}
	return nil
}

func addProduct(ctx context.Context, pool *db.Pool, p product) error {
	_, err := pool.ExecContext(ctx, "INSERT INTO products VALUES (?, ? / 100.0)", p.sku, p.cents)
	return err
}

func feed(ctx context.Context, j *config.Job, orderCount int) error {
	records, err := generateOrders(orderCount)
	if err != nil {
		return err
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(j.Source.Brokers...), kgo.DefaultProduceTopic(topic),
		kgo.ProducerBatchMaxBytes(64<<10))
	if err != nil {
		return err
	}
	defer producer.Close()
	return producer.ProduceSync(ctx, records...).FirstErr()
}

// process runs the job until the orders are through, and beyond that with Keep.
func process(ctx context.Context, j *config.Job, pool *db.Pool, options Options) error {
	log := slog.New(warningsOnly{options.Log.Handler()})
	member := app.NewMember(j, log)
	consoleURL := ""
	if options.Keep {
		served, err := console.Start(
			console.Options{
				Jobs:   []*config.Job{j},
				HTTP:   config.HTTP{Listen: options.Listen},
				Ready:  member.Ready,
				Member: member.Metrics(),
				Log:    log,
			},
		)
		if err != nil {
			return err
		}
		defer served.Close()
		consoleURL = served.URL()
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	var failure error
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		defer stop()
		_, failure = member.Run(running)
	}()
	defer func() { stop(); <-stopped }()

	began := time.Now()
	err := followProgress(running, j, options.Orders, options.Progress)
	took := time.Since(began)
	if err != nil || !options.Keep {
		stop()
		<-stopped
		if failure != nil || err != nil {
			return cmp.Or(failure, err)
		}
	}
	summary, err := summarize(ctx, j, pool, took)
	if err != nil {
		return err
	}
	if options.Keep {
		summary.Console = consoleURL
		summary.JobFile = j.File
		summary.Broker = j.Source.Brokers[0]
		summary.Database = j.Database.Name
		if err := addProduct(ctx, pool, lateProduct); err != nil {
			return err
		}
	}
	if err := options.Report(summary); err != nil {
		return err
	}
	<-stopped
	return failure
}

// warningsOnly keeps the job's routine lines out of the progress bar.
type warningsOnly struct{ slog.Handler }

func (warningsOnly) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
