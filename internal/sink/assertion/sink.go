package assertion

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"sync"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/consolesink"
	"github.com/spillway/spillway/row"
)

const maxShownRow = 2000

// Options are what an Assert sink needs of its job.
type Options struct {
	Rules *Rules
	// Position is the sink's in the job file.
	Position int
	Source   *pipeline.SourceSettings
	Coercer  row.Coercer
	// ShowsRows lets an error quote the row that broke a rule.
	ShowsRows bool
}

// Sink is an Assert sink. A broken rule stops the job whatever the error handler says, or a test could pass with it.
type Sink struct {
	Options
	// declared follows the source's feeds.
	declared []Declared

	mu sync.Mutex
	// counts has the committed rows of each table.
	counts map[string]int64
}

// New returns an Assert sink.
func New(options Options) *Sink {
	a := &Sink{Options: options, counts: map[string]int64{}}
	for i := range options.Source.Feeds {
		a.declared = append(a.declared, DeclaredOf(&options.Source.Feeds[i]))
	}
	return a
}

// Verify implements sink.External.
func (*Sink) Verify(context.Context) error { return nil }

// Close implements sink.External.
func (*Sink) Close() {}

// NewWriter implements sink.External.
func (a *Sink) NewWriter() sink.Writer { return &writer{Sink: a, passed: map[string]int64{}} }

// Finish checks the counts of the whole run.
func (a *Sink) Finish() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if broken := a.Rules.CheckCounts(a.counts); broken != nil {
		return broken
	}
	for _, table := range a.Rules.Tables {
		if table.Path != "" && a.counts[table.Path] == 0 && table.MaxRows == nil {
			slog.Warn("Assert has rules for a table from which no row has come", "table", table.Path)
		}
	}
	return nil
}

type writer struct {
	*Sink
	rows []sink.Row
	// passed counts those that were last flushed, until they are committed.
	passed map[string]int64
}

func (w *writer) Write(_ context.Context, _ sink.Txs, units []sink.Unit) error {
	clear(w.rows)
	w.rows = w.rows[:0]
	return sink.EachRow(units, w.Position, "Assert", func(r sink.Row) (*row.Rejection, error) {
		r.Table = row.ReadableTable(r.Table)
		w.rows = append(w.rows, r)
		return nil, nil
	})
}

func (w *writer) Flush(_ context.Context, units []sink.Unit) error {
	clear(w.passed)
	for _, r := range w.rows {
		if !sink.IsAccepted(units, r.Unit) {
			continue
		}
		w.passed[r.Table]++
		if broken := w.Rules.CheckRow(r.Row, w.declared[w.Source.FeedOf(r.Topic)], w.Coercer); broken != nil {
			broken.Problem += ", in " + w.describe(r.Row)
			return retry.Permanent(broken)
		}
	}
	return nil
}

func (w *writer) describe(r row.Row) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := fmt.Sprintf("row %d of table %s", w.counts[r.Table]+w.passed[r.Table], r.Table)
	if w.ShowsRows {
		line := consolesink.AppendLine(nil, r)
		text += ": " + db.Storable(string(line[:len(line)-1]), maxShownRow)
	}
	return text
}

func (w *writer) Committed() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for table, count := range w.passed {
		w.counts[table] += count
	}
	clear(w.passed)
}

// DeclaredOf returns what Assert needs of the feed's schema.
func DeclaredOf(f *pipeline.Feed) Declared {
	declared := Declared{Shape: f.Format.Shape(), PrimaryKey: f.Declaration.PrimaryKey}
	for _, index := range f.Declaration.Indexes {
		declared.Constraints = append(declared.Constraints, Key(index.Unique, index.Columns))
	}
	for _, name := range declared.Shape.Names() {
		column := f.Declaration.Columns[name]
		for key, value := range map[string]string{
			"column_length": strconv.Itoa(column.Length), "nullable": strconv.FormatBool(!column.NotNull),
			"default_value": column.Default, "comment": column.Comment,
		} {
			declared.Details = append(declared.Details, Detail{Column: name, Key: key, Value: value})
		}
	}
	return declared
}
