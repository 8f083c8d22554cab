package processor_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/telemetry/step"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/processor"
	"github.com/spillway/spillway/transforms"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture runs members in this process, on the embedded broker and SQLite.
type fixture struct {
	*e2e.Sandbox
	t       *testing.T
	options *processor.Options
}

// newFixture has a table with no key, in which a repeated row would show.
func newFixture(t *testing.T, job e2e.Job) *fixture {
	t.Helper()
	return newFixtureOn(t, e2e.Embedded(t), job)
}

func newFixtureOn(t *testing.T, where e2e.Options, job e2e.Job) *fixture {
	t.Helper()
	s := e2e.New(t, where)
	s.Exec("CREATE TABLE t (n integer NOT NULL)")
	j, err := config.Parse(s.JobFile, []byte(s.JobText(job)), nil, transforms.NewRegistry())
	if err != nil {
		t.Fatal(err)
	}
	const soon = 10 * time.Millisecond
	options := app.MemberOptions(j)
	options.Intervals = processor.Intervals{
		Review: soon, ComparePositions: soon, WatchTopics: soon, CommitOffsets: soon, CloseWindows: soon,
		RetryLetters: soon, Rejoin: soon,
	}
	return &fixture{Sandbox: s, t: t, options: options}
}

const (
	one = `{"n":1}`
	two = `{"n":2}`
	bad = `{"n":null}`
)

func (f *fixture) run(ctx context.Context) (offsets.Ledger, error) {
	ctx, cancel := context.WithTimeout(ctx, e2e.Patience)
	defer cancel()
	return processor.New(f.options, slog.New(slog.NewTextHandler(f.t.Output(), nil))).Run(ctx)
}

// expectOnce runs a batch of one, bad and two, and expects each row to be stored and counted once.
func (f *fixture) expectOnce() {
	f.t.Helper()
	f.Produce(one, bad, two)
	ledger, err := f.run(f.t.Context())
	if err != nil {
		f.t.Fatal(err)
	}
	e2e.Equal(f.t, "the ledger", ledger, offsets.Ledger{Consumed: 3, Written: 2, Rejected: 1})
	e2e.EqualList(f.t, "the rows", f.Rows("SELECT n FROM t ORDER BY n"), "1", "2")
	e2e.EqualList(f.t, "the letters", f.Rows("SELECT source_offset FROM errors"), "1")
	e2e.EqualList(f.t, "the group's offsets", f.Committed(), 3)
}

// observe is why these tests do not run in parallel.
func observe(t *testing.T, observer func(step.Step)) {
	step.Observer = observer
	t.Cleanup(func() { step.Observer = nil })
}

// beforeCommit has a function called as the last thing in every transaction.
func (f *fixture) beforeCommit(do func(context.Context, sink.Txs) error) {
	f.options.OpenSinks = func() (sink.Externals, error) { return sink.Externals{&hookSink{do: do}}, nil }
}

type hookSink struct {
	do  func(context.Context, sink.Txs) error
	txs sink.Txs
}

func (*hookSink) Verify(context.Context) error { return nil }
func (*hookSink) Finish() error                { return nil }
func (*hookSink) Close()                       {}
func (*hookSink) Committed()                   {}
func (h *hookSink) NewWriter() sink.Writer     { return &hookSink{do: h.do} }

func (h *hookSink) Write(_ context.Context, txs sink.Txs, _ []sink.Unit) error {
	h.txs = txs
	return nil
}

func (h *hookSink) Flush(ctx context.Context, _ []sink.Unit) error { return h.do(ctx, h.txs) }
