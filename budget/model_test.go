package budget

import (
	"errors"
	"flag"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// start is far from the real time, so that a use of that shows.
const start = 1_000_000_000_000

// modelRow is a source row that the model remembers.
type modelRow struct {
	table    string
	last     row.Stage
	rejected bool
	isTotal  bool
	at       int64
}

func (r modelRow) stages() []row.Stage {
	switch {
	case !r.isTotal:
		return []row.Stage{row.Source, row.Transform, row.Sink}[:r.last+1]
	case r.last == row.Transform && !r.rejected:
		return nil
	}
	return []row.Stage{r.last}
}

// modelPartition is a partition's bookkeeping, and the rows that its owner has reserved.
type modelPartition struct {
	stored   PartitionCounts
	owner    *Gate
	reserved []modelRow
	grant    *Grant
}

// model plays SQL and a few members. It judges from the plain list of rows, with none of the package's arithmetic.
type model struct {
	policy     Policy
	counter    counter
	clock      *fakeTime
	committed  []modelRow
	partitions []*modelPartition
	outcomes   map[string]int
}

func (m *model) count(rows []modelRow, stage row.Stage, table string) (c Count) {
	for _, r := range rows {
		if slices.Contains(r.stages(), stage) && (table == "" || r.table == table) {
			c.Entered++
			if r.rejected && r.last == stage {
				c.Rejected++
			}
		}
	}
	return c
}

// counted returns the committed rows that a stage's window holds, and all reserved ones.
func (m *model) counted(stage row.Stage) (rows []modelRow) {
	window := m.policy.Stages[stage].WindowMillis
	for _, r := range m.committed {
		if slot := window / slotsPerWindow; window == 0 || r.at-r.at%slot+slot+window > m.clock.millis {
			rows = append(rows, r)
		}
	}
	for _, p := range m.partitions {
		rows = append(rows, p.reserved...)
	}
	return rows
}

// verdict returns the first of some rows that must be refused, and how; else -1.
func (m *model) verdict(rows []modelRow) (int64, Action) {
	for i, r := range rows {
		var actions []Action
		for _, stage := range r.stages() {
			limit := m.policy.Stages[stage]
			isRejection := r.rejected && r.last == stage
			all := append(m.counted(stage), rows[:i+1]...)
			isJudged := func(c Count) bool {
				return c.Entered == limit.MinRecords || isRejection && c.Entered > limit.MinRecords
			}
			whole := m.count(all, stage, "")
			own := m.count(all, stage, r.table)
			if isRejection && limit.MaxRecords > 0 && whole.Rejected > limit.MaxRecords ||
				isJudged(whole) && limit.MaxRatio > 0 && whole.Ratio() > limit.MaxRatio {
				actions = append(actions, limit.OnExceed)
			}
			for _, a := range limit.Alerts {
				if isRejection && a.Records > 0 && own.Rejected > a.Records ||
					isJudged(own) && a.Ratio > 0 && own.Ratio() >= a.Ratio {
					actions = append(actions, a.Action)
				}
			}
		}
		for _, action := range []Action{Fail, Pause} {
			if slices.Contains(actions, action) {
				return int64(i), action
			}
		}
	}
	return -1, ""
}

func (m *model) must(t *rapid.T, g *Gate, c call) {
	c.policy = m.policy
	if _, err := g.apply(t.Context(), c); err != nil {
		t.Fatal(err)
	}
}

// rebuild is Gate.Prepare, with the model for SQL.
func (m *model) rebuild(t *rapid.T, g *Gate) {
	c := call{rebuild: true}
	for _, p := range m.partitions {
		c.reports = append(c.reports, p.stored)
	}
	m.must(t, g, c)
}

func (m *model) pick(t *rapid.T) *modelPartition {
	return m.partitions[rapid.IntRange(0, len(m.partitions)-1).Draw(t, "partition")]
}

// ask may find a reservation of the partition's own, and is then a redelivery.
func (m *model) ask(t *rapid.T) {
	p := m.pick(t)
	request := NewRequest(m.policy, []PartitionCounts{p.stored})
	badShare := rapid.SampledFrom([]int{0, 10, 50}).Draw(t, "bad")
	rows := make([]modelRow, rapid.IntRange(1, 12).Draw(t, "rows"))
	areTotals := rapid.IntRange(0, 3).Draw(t, "totals") == 3
	for i := range rows {
		r := modelRow{
			table: rapid.SampledFrom([]string{"a", "b c"}).
				Draw(t, "table"),
			last:     row.Sink - row.Stage(rapid.IntRange(0, 2).Draw(t, "stage")),
			rejected: rapid.IntRange(0, 99).Draw(t, "luck") >= 100-badShare,
			at:       m.clock.millis,
		}
		r.isTotal = areTotals && r.last != row.Source
		if r.isTotal {
			request.AddTotal(0, r.table, r.last, r.rejected)
		} else {
			request.Add(0, r.table, r.last, r.rejected)
		}
		rows[i] = r
	}
	// Other members' reports arrive within moments, and this one's go with its call.
	for _, other := range m.partitions {
		if other != p {
			m.must(t, other.owner, call{})
		}
	}
	result, err := p.owner.apply(t.Context(), call{policy: m.policy, request: request})
	if err != nil {
		t.Fatal(err)
	}
	p.reserved = nil
	p.grant = nil
	wantRow, wantAction := m.verdict(rows)
	if result.refused != (wantRow >= 0) {
		t.Fatalf("refused: %t; the model refuses row %d", result.refused, wantRow)
	}
	if !result.refused {
		p.reserved = rows
		p.grant = request.grant(result.now)
		m.outcomes["granted"]++
		return
	}
	refusal := request.judge(result.totals)
	if refusal == nil || refusal.Row != wantRow || refusal.Action != wantAction {
		t.Fatalf("got %+v; the model refuses row %d with %s", refusal, wantRow, wantAction)
	}
	m.outcomes[map[bool]string{true: "alert", false: "limit"}[refusal.rule.IsAlert]+map[bool]string{true: " ratio",
		false: " records"}[refusal.rule.Ratio > 0]]++
}

func (m *model) commit(p *modelPartition) {
	if p.grant == nil {
		return
	}
	p.stored.Counts = p.grant.AddTo(0, maps.Clone(p.stored.Counts))
	p.stored.Consumed += int64(len(p.reserved))
	p.owner.Report(p.grant)
	m.committed = append(m.committed, p.reserved...)
	p.reserved = nil
	p.grant = nil
}

// changeOwner loses the old owner's reservation, and the reports that it had not sent.
func (m *model) changeOwner(t *rapid.T) {
	p := m.pick(t)
	stale := p.stored
	p.stored.Epoch++
	p.owner = m.newMember()
	p.reserved = nil
	p.grant = nil
	p.owner.ReportClaim(m.policy, []PartitionCounts{p.stored})
	m.must(t, p.owner, call{})
	_, err := m.counter.apply(t.Context(), call{policy: m.policy, request: NewRequest(m.policy, []PartitionCounts{stale})})
	if !errors.Is(err, offsets.ErrFenced) {
		t.Fatalf("a stale owner got %v", err)
	}
}

func (m *model) newMember() *Gate {
	return newGate(nil, nil, m.counter, slog.New(slog.DiscardHandler))
}

// loseCounts is followed by a rebuild, which waits for the transactions in flight.
func (m *model) loseCounts(t *rapid.T) {
	switch c := m.counter.(type) {
	case *localCounter:
		c.accounts = nil
	case *redisCounter:
		c.client.Del(t.Context(), c.key(m.policy.counterKey()))
	}
	first := m.pick(t).owner
	if _, err := first.apply(t.Context(), call{policy: m.policy}); !errors.Is(err, errUnbuilt) {
		t.Fatalf("the loss went unnoticed: %v", err)
	}
	for _, p := range m.partitions {
		m.commit(p)
	}
	m.rebuild(t, first)
}

func drawLimit(t *rapid.T) Limit {
	ratios := rapid.SampledFrom([]float64{0, 0.1, 0.25, 1.0 / 3})
	actions := rapid.SampledFrom([]Action{Pause, Fail})
	limit := Limit{
		MaxRecords: rapid.Int64Range(0, 12).
			Draw(t, "records"),
		MaxRatio:     ratios.Draw(t, "ratio"),
		MinRecords:   rapid.Int64Range(1, 30).Draw(t, "warm-up"),
		OnExceed:     actions.Draw(t, "on exceed"),
		WindowMillis: rapid.SampledFrom([]int64{0, 3000, 6000}).Draw(t, "window"),
	}
	if ratio := ratios.Draw(t, "alert"); ratio > 0 {
		limit.Alerts = []Alert{
			{
				Ratio:  ratio / 2,
				Action: Notify,
			},
			{Ratio: ratio, Action: Pause},
			{Records: rapid.Int64Range(1, 6).Draw(t, "alert's records"), Action: Fail},
		}
	}
	return limit
}

// runEveryCase undoes what rapid does under -short, which is to run a fifth of the cases. So few would not reach every
// kind of verdict.
func runEveryCase(t *testing.T) {
	if !testing.Short() {
		return
	}
	checks := flag.Lookup("rapid.checks").Value
	set := func(n int) {
		if err := checks.Set(strconv.Itoa(n)); err != nil {
			t.Error(err)
		}
	}
	asked := checks.(flag.Getter).Get().(int)
	set(5 * asked)
	t.Cleanup(func() { set(asked) })
}

func TestCountersFollowTheModel(t *testing.T) {
	runEveryCase(t)
	onEachCounter(t, func(t *testing.T, c counter, clock *fakeTime) {
		outcomes := map[string]int{}
		generation := int64(0)
		rapid.Check(t, func(t *rapid.T) {
			generation++
			m := &model{policy: Policy{Generation: generation}, counter: c, clock: clock, outcomes: outcomes}
			for stage := range m.policy.Stages {
				m.policy.Stages[stage] = drawLimit(t)
			}
			for number := range int32(3) {
				m.partitions = append(
					m.partitions,
					&modelPartition{
						stored: PartitionCounts{Partition: kafka.Partition{Topic: "in", Number: number}, Epoch: 1},
						owner:  m.newMember(),
					},
				)
			}
			clock.set(start)
			m.rebuild(t, m.partitions[0].owner)
			t.Repeat(map[string]func(*rapid.T){
				"ask": m.ask, "ask again": m.ask, "change owner": m.changeOwner, "lose counts": m.loseCounts,
				"commit": func(t *rapid.T) { m.commit(m.pick(t)) },
				"wait":   func(t *rapid.T) { clock.set(clock.millis + 50*rapid.Int64Range(1, 70).Draw(t, "time")) },
			})
		})
		if len(outcomes) < 5 {
			t.Errorf("the cases did not reach every kind of verdict: %v", outcomes)
		}
	})
}
