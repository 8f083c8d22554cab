package conformance

import (
	"errors"
	"log/slog"
	"slices"
	"testing"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

func (f fixture) positions() store.Positions { return store.Positions{Job: f.job.Name} }

// claim gives the first partition to a member. Both partitions start at offset 5 if they are new.
func (f fixture) claim(t *testing.T, member string) offsets.Position {
	t.Helper()
	start := offsets.Cursor{Offset: 5}
	must(t, f.positions().Create(t.Context(), f.pool, []offsets.Position{
		{Partition: second, Next: start}, {Partition: first, Next: start},
	}))
	var claimed map[kafka.Partition]offsets.Position
	f.commit(t, func(tx *db.Tx) (err error) {
		claimed, err = f.positions().Claim(t.Context(), tx, member, []kafka.Partition{first})
		return err
	})
	equal(t, len(claimed), 1)
	return claimed[first]
}

// advance is what a batch does: it fences a position, and saves it two rows further on.
func (f fixture) advance(t *testing.T, p offsets.Position) (offsets.Position, error) {
	next := p
	next.Next = offsets.Cursor{Offset: p.Next.Offset + 1, Index: 1}
	next.Epochs = p.Epochs.With(3, p.Next.Offset)
	next.Ledger.Add(offsets.Ledger{Consumed: 2, Written: 1, Rejected: 1})
	return next, f.pool.InTx(t.Context(), func(tx *db.Tx) error {
		if err := f.positions().Fence(t.Context(), tx, []offsets.Position{p}); err != nil {
			return err
		}
		return f.positions().Save(t.Context(), tx, []offsets.Position{next})
	})
}

func (f fixture) expectFenced(t *testing.T, p offsets.Position) {
	t.Helper()
	before := get(f.job.Positions(t.Context(), f.pool))(t)
	if _, err := f.advance(t, p); !errors.Is(err, offsets.ErrFenced) {
		t.Fatalf("got %v, want ErrFenced", err)
	}
	equal(t, get(f.job.Positions(t.Context(), f.pool))(t), before)
}

func testClaimFencesFormerOwner(t *testing.T, f fixture) {
	old := get(f.advance(t, f.claim(t, "old")))(t)
	current := f.claim(t, "new")

	want := old
	want.Owner = "new"
	want.Epoch++
	equal(t, current, want)
	f.expectFenced(t, old)
	equal(t, f.positions().MarkAtEnd(t.Context(), f.pool, []offsets.Position{old}), offsets.ErrFenced)

	// A replay holds the partition without fencing its owner.
	f.commit(t, func(tx *db.Tx) error { return f.job.Letters().HoldPartition(t.Context(), tx, first) })
	want = get(f.advance(t, current))(t)
	must(t, f.positions().MarkAtEnd(t.Context(), f.pool, []offsets.Position{want}))
	must(t, f.positions().MarkStamped(t.Context(), f.pool, []offsets.Position{want}))
	want.AtEnd = true
	want.Stamped = true
	untouched := offsets.Position{Partition: second, Next: offsets.Cursor{Offset: 5}}
	f.commit(t, func(tx *db.Tx) error {
		equal(t, get(f.positions().Lock(t.Context(), tx))(t), []offsets.Position{want, untouched})
		return nil
	})
}

// This is a member that has lost the answer to its COMMIT, and would write the same batch again.
func testSavedPositionFencesOlderCopy(t *testing.T, f fixture) {
	before := f.claim(t, "member")
	get(f.advance(t, before))(t)
	f.expectFenced(t, before)
}

func testMoveKeepsLedger(t *testing.T, f fixture) {
	owned := get(f.advance(t, f.claim(t, "member")))(t)
	f.commit(t, func(tx *db.Tx) error {
		return f.positions().Move(t.Context(), tx, []offsets.Position{{Partition: first, Next: owned.Next}})
	})
	f.expectFenced(t, owned)
	equal(t, get(f.job.Positions(t.Context(), f.pool))(t)[0].Ledger, owned.Ledger)
}

func testJobState(t *testing.T, f fixture) {
	ctx := t.Context()
	_, err := store.Find(ctx, f.pool, "a job that has never run")
	equal(t, err, store.ErrNoJob)

	equal(t, get(f.job.Pause(ctx, f.pool, "first"))(t), true)
	equal(t, get(f.job.Pause(ctx, f.pool, "second"))(t), false)
	must(t, f.job.Halt(ctx, f.pool, "bad row"))
	must(t, f.job.CloseBudgets(ctx, f.pool, 1))
	must(t, f.job.CloseBudgets(ctx, f.pool, 1)) // by a member that has not heard of the first call
	want := store.State{Job: f.job, BudgetGeneration: 2, Halts: 1, HaltReason: "bad row", PauseReason: "first"}
	equal(t, get(store.Open(ctx, f.pool, f.job.Name))(t), want)

	must(t, f.job.Resume(ctx, f.pool))
	equal(t, get(f.job.PauseForBudget(ctx, f.pool, "a closed budget", 1))(t), false)
	equal(t, get(store.Read(ctx, f.pool, f.job.Name))(t), store.State{Job: f.job, BudgetGeneration: 2, Halts: 1})

	manyTables := offsets.Setup{Destinations: slices.Repeat([]string{"a table with a rather long name"}, 5000)}
	must(t, f.job.SetLastSetup(ctx, f.pool, manyTables))
	equal(t, get(f.job.LastSetup(ctx, f.pool))(t), manyTables)
}

func testMembers(t *testing.T, f fixture) {
	ctx := t.Context()
	m := offsets.Member{ID: "a", SharesBudget: true, Setup: offsets.Setup{Group: "g", Destinations: []string{"t"}}}
	must(t, f.job.Enrol(ctx, f.pool, m))
	must(t, f.job.Enrol(ctx, f.pool, m))
	m.Joined = true
	m.Stall = "reach Kafka"
	equal(t, get(f.job.Report(ctx, f.pool, m))(t), true)

	members := get(f.job.Members(ctx, f.pool))(t)
	equal(t, len(members), 1)
	equal(t, members[0].Alive(), true)
	m.SeenAt = members[0].SeenAt
	m.Silence = members[0].Silence
	equal(t, members[0], m)
	equal(t, get(f.job.HasMember(ctx, f.pool, m.ID))(t), true)
	equal(t, get(store.RunningJobs(ctx, f.pool))(t), []string{f.job.Name})

	must(t, f.job.SetLastSetup(ctx, f.pool, m.Setup))
	must(t, f.job.Leave(ctx, f.pool, m.ID))
	equal(t, get(f.job.HasMember(ctx, f.pool, m.ID))(t), false)
	equal(t, get(f.job.Report(ctx, f.pool, m))(t), false)
	equal(t, get(f.job.LastSetup(ctx, f.pool))(t), m.Setup)
}

func testBudgetCounts(t *testing.T, f fixture) {
	ctx := t.Context()
	budgets := store.Budgets{Job: f.job.Name}
	policy := budget.Policy{Generation: 1}
	policy.Stages[row.Sink].WindowMillis = 3000
	scope := budget.Scope{Stage: row.Sink}
	save := func(p kafka.Partition, now int64, count budget.Count, opensSlot bool) budget.Counts {
		counts := budget.Counts{{Scope: scope, SlotEnd: now + 100}: count}
		granted := budget.GrantedCounts{
			PartitionCounts: budget.PartitionCounts{Partition: p, Counts: counts},
			OpensSlot:       opensSlot,
		}
		grant := &budget.Grant{Partitions: []budget.GrantedCounts{granted}, Policy: policy, Now: now}
		f.commit(t, func(tx *db.Tx) error { return budgets.Save(ctx, tx, grant) })
		return counts
	}

	save(first, 1000, budget.Count{Entered: 5, Rejected: 1}, true)
	save(first, 1000, budget.Count{Entered: 9, Rejected: 2}, false)
	other := save(second, 2000, budget.Count{Entered: 1, Rejected: 1}, true)
	equal(t, get(budgets.Totals(ctx, f.pool, policy, 4099))(t), budget.Totals{scope: {Entered: 10, Rejected: 3}})
	equal(t, get(budgets.Totals(ctx, f.pool, policy, 4100))(t), budget.Totals{scope: {Entered: 1, Rejected: 1}})

	// A new slot drops the expired ones of its own partition only.
	latest := save(first, 9000, budget.Count{Entered: 1}, true)
	equal(t, get(budgets.Load(ctx, f.pool, 1))(t), map[kafka.Partition]budget.Counts{first: latest, second: other})
	equal(t, len(get(budgets.Load(ctx, f.pool, 2))(t)), 0)
}

func testCap(t *testing.T, f fixture) {
	ctx := t.Context()
	budgets := store.Budgets{Job: f.job.Name}
	must(t, budgets.RegisterCap(ctx, f.pool))
	must(t, budgets.RegisterCap(ctx, f.pool))
	ofOtherJobs := get(budgets.CountPending(ctx, f.pool))(t)
	f.add(t, f.letter(first, 1, "a"))

	limit := budget.Cap{Store: budgets}
	allow := func(most int64) (allowed int) {
		f.commit(t, func(tx *db.Tx) (err error) {
			allowed, err = limit.Allow(ctx, tx, &budget.Limits{MaxPendingLetters: most}, 5, 0)
			return err
		})
		return allowed
	}
	equal(t, allow(1000), 5)
	equal(t, allow(ofOtherJobs+3), 2)
}

// A migration that was interrupted before its last step starts again from its first, on tables that have every change.
func testMigrationRepeats(t *testing.T, f fixture) {
	ctx := t.Context()
	position := get(f.advance(t, f.claim(t, "member")))(t)
	letter := f.letter(first, 1, "a")
	f.add(t, letter)
	for _, statement := range store.Statements(f.pool.Dialect()) {
		get(f.pool.ExecContext(ctx, statement))(t)
	}
	for range 2 {
		get(f.pool.ExecContext(ctx, "INSERT INTO "+f.table("spillway_format")+" (version) VALUES (1)"))(t)
		equal(t, get(store.Format(ctx, f.pool))(t), 1)
		must(t, store.Migrate(ctx, f.pool, slog.New(slog.DiscardHandler)))
		equal(t, get(store.Format(ctx, f.pool))(t), store.Version)
	}
	equal(t, get(store.MigrationStatements(ctx, f.pool))(t), nil)
	equal(t, get(f.job.Positions(ctx, f.pool))(t)[0], position)
	equal(t, f.load(t, letter.ID), []*dlq.Letter{letter})
}
