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

const partitions = 4

//go:embed job.conf
var ordersJob string

// scenario is what differs between the demos.
type scenario struct {
	job    string
	topics []string
	// generate returns the messages, each of which is one source row.
	generate func(orders int) ([]*kgo.Record, error)
	// opening is said first, with the number of orders.
	opening string
}

var dirtyOrders = scenario{
	job:      ordersJob,
	topics:   []string{"orders"},
	generate: generateOrders,
	opening:  "Sending %s orders, some of them bad, from an embedded Kafka broker to SQLite.\n",
}

// Options says how to run the demo.
type Options struct {
	Orders int64
	// Mirror sends change events of several tables to an empty database.
	Mirror bool
	// Keep leaves everything running until ctx ends, and serves the console at Listen.
	Keep   bool
	Listen config.Address
	// Progress takes what is said on the way.
	Progress io.Writer
	Log      *slog.Logger
	Load     func(path string) (*config.Job, error)
	// Report is called when all the orders are through and verified. Its error ends the demo.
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
	shown := dirtyOrders
	if options.Mirror {
		shown = mirroredShop
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, shown.topics...))
	if err != nil {
		return fmt.Errorf("start the embedded broker: %w", err)
	}
	defer cluster.Close()

	j, err := writeJob(shown.job, folder, cluster.ListenAddrs()[0], options.Load)
	if err != nil {
		return err
	}
	pool, err := db.Open(j.Database, 1, true)
	if err != nil {
		return err
	}
	defer pool.Close()
	// Other commands can then read while the job writes.
	if _, err := pool.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
		return fmt.Errorf("create the demo's database: %w", err)
	}
	if !options.Mirror {
		if err := createTables(ctx, pool); err != nil {
			return fmt.Errorf("create the demo's tables: %w", err)
		}
	}
	fmt.Fprintf(options.Progress, shown.opening, inspect.Grouped(options.Orders))
	messages, err := feed(ctx, j, shown, int(options.Orders))
	if err != nil {
		return err
	}
	return process(ctx, j, pool, messages, options)
}

func writeJob(template, folder, broker string, load func(string) (*config.Job, error)) (*config.Job, error) {
	path := filepath.Join(folder, "job.conf")
	text := strings.NewReplacer(
		"DATABASE", strconv.Quote("jdbc:sqlite:"+filepath.Join(folder, "shop.db")), "BROKER", strconv.Quote(broker),
	).Replace(template)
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

// feed returns how many messages it has sent.
func feed(ctx context.Context, j *config.Job, shown scenario, orderCount int) (int64, error) {
	records, err := shown.generate(orderCount)
	if err != nil {
		return 0, err
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(j.Source.Brokers...), kgo.DefaultProduceTopic(shown.topics[0]),
		kgo.ProducerBatchMaxBytes(64<<10))
	if err != nil {
		return 0, err
	}
	defer producer.Close()
	return int64(len(records)), producer.ProduceSync(ctx, records...).FirstErr()
}

// process runs the job until the messages are through, and beyond that with Keep.
func process(ctx context.Context, j *config.Job, pool *db.Pool, messages int64, options Options) error {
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
	err := followProgress(running, j, messages, options.Progress)
	took := time.Since(began)
	if err != nil || !options.Keep {
		stop()
		<-stopped
		if failure != nil || err != nil {
			return cmp.Or(failure, err)
		}
	}
	verified, err := verify(ctx, j)
	if err != nil {
		return fmt.Errorf("verify the demo's tables: %w", err)
	}
	summary, err := summarize(ctx, j, pool, took, verified)
	if err == nil && options.Mirror {
		err = summary.addMirror(ctx, j, pool, log)
	}
	if err != nil {
		return err
	}
	if options.Keep {
		summary.Console = consoleURL
		summary.JobFile = j.File
		summary.Broker = j.Source.Brokers[0]
		summary.Database = j.Database.Name
	}
	if options.Keep && !options.Mirror {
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
