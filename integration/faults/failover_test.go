//go:build integration

package faults

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/internal/telemetry/step"
)

// The cases share a pair of servers, so they take turns. The last one leaves it without a replica.
func TestFailover(t *testing.T) {
	t.Parallel()
	for _, database := range []string{"postgres18", "mysql"} {
		t.Run(database, func(t *testing.T) {
			t.Parallel()
			pair := faults.StartPair(t, database)
			_ = t.Run("TheWritableHostIsFound", func(t *testing.T) { testTheWritableHostIsFound(t, pair) }) &&
				t.Run("LostCommitsAreWrittenAgain", func(t *testing.T) { testLostCommitsAreWrittenAgain(t, pair) }) &&
				t.Run("ALostErrorRowIsWrittenAgain", func(t *testing.T) { testALostErrorRowIsWrittenAgain(t, pair) }) &&
				t.Run("ASwitchoverIsFollowed", func(t *testing.T) { testASwitchoverIsFollowed(t, pair) })
		})
	}
}

// onPair returns a job whose URL lists both nodes, the replica first.
func onPair(t *testing.T, pair *faults.Pair) *pipeline {
	t.Helper()
	p := newPipeline(t, e2e.Options{SQL: pair.Server, Partitions: 2}, keylessTable)
	p.DB.SetMaxIdleConns(0) // the test's own connections do not outlive a primary
	p.Address = pair.Address(pair.Replica()) + "," + pair.Address(pair.Primary())
	return p
}

func testTheWritableHostIsFound(t *testing.T, pair *faults.Pair) {
	p := onPair(t, pair)
	p.WriteJob(e2e.Job{})
	p.feed(10)
	p.feedBad(1)
	p.Run("check").Expect(0)
	p.Run("run").Expect(0)
	p.expectEveryRowOnce()
}

func testLostCommitsAreWrittenAgain(t *testing.T, pair *faults.Pair) {
	const badKept, badLost, badLater = 2, 4, 2
	p := onPair(t, pair)
	p.WriteJob(e2e.Job{
		Streaming: true, Env: fmt.Sprintf("error_handler { max_error_records = %d }", badKept+badLost+badLater),
	})
	members := []*e2e.Process{p.start(), p.start()}
	p.awaitOwners(2)
	p.feed(100)
	p.feedBad(badKept)
	p.awaitCaughtUp()

	pair.HoldReplica()
	p.feed(100)
	p.feedBad(badLost)
	p.awaitCaughtUp()
	e2e.Equal(t, "rows on the old primary", p.Count("t"), 200)
	e2e.Equal(t, "letters published before the failover", len(p.Letters()), badKept+badLost)
	// The members are frozen only so that the loss can be seen before they mend it.
	signalAll(members, syscall.SIGSTOP)
	pair.FailOver()
	e2e.Equal(t, "rows on the new primary", p.Count("t"), 100)
	e2e.Equal(t, "letters on the new primary", p.Count("errors"), badKept)
	signalAll(members, syscall.SIGCONT)

	p.feed(100)
	p.feedBad(badLater)
	pair.RebuildReplica()
	p.awaitCaughtUpWith(members)
	p.awaitOwners(2)
	p.expectEveryRowOnce()
	p.expectOneIDForEachLetter()
	e2e.Contains(t, "the members' logs", members[0].Log()+members[1].Log(), "lost commits")
	e2e.Contains(t, "the status", p.Run("status").Expect(0).Stdout, "lost commits")
	e2e.Contains(t, "the warnings", strings.Join(p.Status().Warnings, "\n"), "lost commits")

	// The budget has let every bad row through, though some came twice. It is spent now, so it lets no other through.
	p.Produce(`{"id":"one too many"}`)
	for _, member := range members {
		member.Wait().Expect(3, "max_error_records")
	}
	e2e.Equal(t, "letters in the table", p.Count("errors"), p.bad)
}

// The failover comes between the write to the error table and the note that the letter is published.
func testALostErrorRowIsWrittenAgain(t *testing.T, pair *faults.Pair) {
	p := onPair(t, pair)
	// Under another address the error table counts as remote, and has its own transaction.
	direct := p.Address
	p.Address = faults.NewProxy(t, pair.Address(0)).Address() + "," + faults.NewProxy(t, pair.Address(1)).Address()
	remote := p.Connection("")
	p.Address = direct
	p.WriteJob(e2e.Job{Streaming: true, Env: fmt.Sprintf("error_handler { sink { %s } }", remote)})
	trap := faults.NewTrap(t)
	member := p.start(trap.Env())
	isFrozen := func() bool {
		_, sprung := trap.Victim()
		return sprung
	}

	trap.Set(step.Committed, syscall.SIGSTOP)
	p.feedBad(1)
	e2e.Eventually(t, "the letter to be stored", isFrozen)
	pair.HoldReplica()
	trap.Set(step.LettersSent, syscall.SIGSTOP)
	member.Signal(syscall.SIGCONT)
	e2e.Eventually(t, "the letter to be sent", isFrozen)
	e2e.Equal(t, "letters on the old primary", p.Count("errors"), 1)
	pair.FailOver()
	e2e.Equal(t, "letters on the new primary", p.Count("errors"), 0)
	member.Signal(syscall.SIGCONT)

	pair.RebuildReplica()
	e2e.Eventually(t, "the outbox to empty", func() bool { return p.Count("spillway_parcels") == 0 })
	e2e.Equal(t, "letters in the table", p.Count("errors"), 1)
}

func testASwitchoverIsFollowed(t *testing.T, pair *faults.Pair) {
	p := onPair(t, pair)
	p.WriteJob(e2e.Job{Streaming: true})
	member := p.start()
	p.feed(100)
	p.feedBad(1)
	p.awaitCaughtUp()

	pair.SwitchOver()
	p.feed(100)
	p.feedBad(1)
	p.awaitCaughtUpWith([]*e2e.Process{member})
	p.finish(member)
	if said := member.Log() + p.Run("status").Stdout; strings.Contains(said, "lost commits") {
		t.Errorf("nothing was lost, but the job says so:\n%s", said)
	}
}

func signalAll(members []*e2e.Process, signal syscall.Signal) {
	for _, member := range members {
		member.Signal(signal)
	}
}

// awaitCaughtUpWith ends the test as soon as one of the members gives up.
func (p *pipeline) awaitCaughtUpWith(members []*e2e.Process) {
	p.t.Helper()
	e2e.Eventually(p.t, "all rows", func() bool {
		for _, member := range members {
			if member.Exited() {
				p.t.Fatalf("a member exited with %d", member.Wait().Exit)
			}
		}
		return p.Count("t") >= p.good && p.Count("errors") >= p.bad
	})
	p.awaitCaughtUp()
}

func (p *pipeline) expectOneIDForEachLetter() {
	p.t.Helper()
	var published []string
	for _, letter := range p.Letters() {
		published = append(published, fmt.Sprintf("%d|%d|%s", letter.Partition, letter.Offset, letter.ID))
	}
	e2e.EqualList(p.t, "the letters in the table, and on the topic",
		p.Rows("SELECT source_partition, source_offset, error_id FROM errors ORDER BY 1, 2"), published...)
}
