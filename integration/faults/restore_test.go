//go:build integration

package faults

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// backUp copies every table. Its result puts the copies back, in one transaction.
func (p *pipeline) backUp() (restore func()) {
	p.t.Helper()
	tables := p.Tables()
	for _, table := range tables {
		p.Exec("CREATE TABLE backup_" + table + " AS SELECT * FROM " + table)
	}
	return func() {
		tx, err := p.DB.BeginTx(p.t.Context(), nil)
		must(p.t, err)
		for _, table := range tables {
			for _, statement := range []string{"DELETE FROM %s", "INSERT INTO %s SELECT * FROM backup_%[1]s"} {
				_, err := tx.ExecContext(p.t.Context(), fmt.Sprintf(statement, table))
				must(p.t, err)
			}
		}
		must(p.t, tx.Commit())
	}
}

func (p *pipeline) expectAnnouncements(count int) {
	p.t.Helper()
	e2e.Contains(p.t, "the warnings", strings.Join(p.Status().Warnings, "\n"), "lost commits")
	e2e.Equal(
		p.t,
		"entries of the activity log",
		len(p.Rows("SELECT 1 FROM spillway_activity WHERE action = 'recover'")),
		count,
	)
	e2e.Equal(
		p.t,
		"notifications",
		len(p.Rows("SELECT 1 FROM spillway_notifications WHERE body LIKE '%lost_commits%'")),
		count,
	)
}

func TestARestoredDatabaseIsFilledAgain(t *testing.T) {
	t.Parallel()
	p := afterARun(t)
	restore := p.backUp()
	p.feed(2)
	p.feedBad(1)
	p.Run("run").Expect(0)
	ids := p.Rows("SELECT error_id FROM errors")
	// The second restore also loses the first recovery.
	for range 2 {
		restore()
		p.Run("check").Expect(0, "offsets 5 to 7", "`run` will go on")
		p.Run("run").Expect(0, "lost commits", "offsets 5 to 7")
		p.expectEveryRowOnce()
		p.expectAnnouncements(1)
		e2e.EqualList(t, "the letter's id", p.Rows("SELECT error_id FROM errors"), ids...)
	}
	p.Run("verify").Expect(0)
}

func TestADatabaseRestoredUnderIdleMembers(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 4
		p := newPipeline(t, o, keylessTable)
		// The budget is spent by the rows that are lost, and must have room for them again.
		p.WriteJob(e2e.Job{Streaming: true, Env: "error_handler.max_error_records = 4"})
		members := []*e2e.Process{p.start(), p.start()}
		p.awaitOwners(2)
		p.feed(8)
		p.awaitCaughtUp()
		restore := p.backUp()
		p.feedBad(4)
		p.feed(8)
		p.awaitCaughtUp()
		restore()
		e2e.Eventually(t, "the rows to be back", func() bool { return p.Count("t") == p.good && p.Count("errors") == p.bad })
		p.feed(8)
		p.finish(members...)
		p.expectAnnouncements(1)
	})
}

func TestLostCommitsThatKafkaHasDeletedStopTheJob(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{Partitions: 2}, keylessTable)
	p.WriteJob(e2e.Job{})
	p.feed(2)
	p.Run("run").Expect(0)
	restore := p.backUp()
	p.feed(4)
	p.Run("run").Expect(0)
	restore()
	p.DeleteRecords(p.Name, 0, 2)
	p.expectRefusal("lost commits", "offsets 1 to 1", "--to database")
	p.resetAndRun("database", "1", "2", "4", "5", "6")
}

func TestLostCommitsOfSeparateBookkeepingStopTheJob(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{}, "CREATE TABLE t (id int PRIMARY KEY)")
	books := &pipeline{Sandbox: &e2e.Sandbox{Database: e2e.NewDatabase(t, p.Server)}, t: t}
	p.WriteJob(e2e.Job{Env: "bookkeeping { " + books.Connection("") + " }", Sink: "table = t, on_duplicate = skip"})
	p.feed(1)
	p.Run("run").Expect(0)
	restore := books.backUp()
	p.feed(1)
	p.Run("run").Expect(0)
	restore()
	p.expectRefusal("lost commits", "would write them twice", "--to group")
	p.resetAndRun("group", "1", "2")
}

// The job file names the copy as it does the original, as with localhost on two machines.
func TestAnOldCopyOfTheDatabaseTakesNoPartition(t *testing.T) {
	t.Parallel()
	p := afterARun(t)
	staging := p.staging()
	for _, table := range slices.DeleteFunc(p.Tables(), func(name string) bool { return name == "t" }) {
		staging.Exec(fmt.Sprintf("CREATE TABLE %s LIKE %s.%[1]s", table, p.Database.Name),
			fmt.Sprintf("INSERT INTO %s SELECT * FROM %s.%[1]s", table, p.Database.Name))
	}
	staging.Exec("UPDATE spillway_jobs SET setup = ''")
	p.WriteJob(e2e.Job{Streaming: true})
	staging.WriteJob(e2e.Job{Streaming: true})
	member := p.start()
	p.feed(3)
	p.awaitCaughtUp()
	staging.Run("run").Expect(2, "is ahead of this database", "a copy")
	p.finish(member)
}
