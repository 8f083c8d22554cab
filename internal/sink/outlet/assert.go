package outlet

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/sink/assertion"
	"github.com/spillway/spillway/row"
)

const maxShownRow = 2000

// asserter is an Assert sink. A broken rule stops the job whatever the error handler says, or a test could pass with it.
type asserter struct {
	rules *assertion.Rules
	job   *config.Job
	// declared follows the source's feeds.
	declared []assertion.Declared

	mu sync.Mutex
	// counts has the committed rows of each table.
	counts map[string]int64
}

func newAsserter(j *config.Job, rules *assertion.Rules) *asserter {
	a := &asserter{rules: rules, job: j, counts: map[string]int64{}}
	for i := range j.Source.Feeds {
		a.declared = append(a.declared, j.Source.Feeds[i].Declared())
	}
	return a
}

func (*asserter) verify(context.Context) error { return nil }

func (*asserter) close() {}

func (a *asserter) newParcel() parcel { return &specimens{asserter: a, passed: map[string]int64{}} }

func (a *asserter) finish() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if broken := a.rules.CheckCounts(a.counts); broken != nil {
		return broken
	}
	for _, table := range a.rules.Tables {
		if table.Path != "" && a.counts[table.Path] == 0 && table.MaxRows == nil {
			slog.Warn("Assert has had no row of a table that it has rules for", "table", table.Path)
		}
	}
	return nil
}

type specimens struct {
	*asserter
	rows    []row.Row
	sources []source
	// passed counts those that were last sent, until they are committed.
	passed map[string]int64
}

func (s *specimens) reset() {
	clear(s.rows)
	s.rows = s.rows[:0]
	s.sources = s.sources[:0]
}

func (s *specimens) add(_ context.Context, from source, r row.Row, _ *row.Row) (*row.Rejection, error) {
	r.Table = row.ReadableTable(r.Table)
	s.rows = append(s.rows, r)
	s.sources = append(s.sources, from)
	return nil, nil
}

func (s *specimens) send(_ context.Context, accepted func(int) bool) error {
	clear(s.passed)
	for i, r := range s.rows {
		if !accepted(s.sources[i].unit) {
			continue
		}
		s.passed[r.Table]++
		if broken := s.rules.CheckRow(r, s.declared[s.job.Source.FeedOf(s.sources[i].topic)], s.job.Coercer); broken != nil {
			broken.Problem += ", in " + s.describe(r)
			return retry.Permanent(broken)
		}
	}
	return nil
}

func (s *specimens) describe(r row.Row) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := fmt.Sprintf("row %d of table %s", s.counts[r.Table]+s.passed[r.Table], r.Table)
	if s.job.Source.IsFake() || s.job.Handlers[row.Sink].IncludeOriginalData {
		line := AppendLine(nil, r)
		text += ": " + db.Storable(string(line[:len(line)-1]), maxShownRow)
	}
	return text
}

// Committed says that the rows which were last sent will not be sent again.
func (b *Batch) Committed() {
	for _, p := range b.parcels {
		if s, asserts := p.(*specimens); asserts {
			s.mu.Lock()
			for table, count := range s.passed {
				s.counts[table] += count
			}
			s.mu.Unlock()
			clear(s.passed)
		}
	}
}

// Finish checks what Assert sinks expect of a whole run.
func (o *Outlets) Finish() error {
	for _, each := range o.bySink {
		if a, asserts := each.(*asserter); asserts {
			if err := a.finish(); err != nil {
				return err
			}
		}
	}
	return nil
}
