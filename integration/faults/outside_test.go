//go:build integration

package faults

import (
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// afterARun returns a job that has written five rows.
func afterARun(t *testing.T) *pipeline {
	t.Helper()
	p := newPipeline(t, e2e.Options{}, keylessTable)
	p.WriteJob(e2e.Job{})
	p.feed(5)
	p.Run("run").Expect(0)
	return p
}

func (p *pipeline) expectRefusal(says ...string) {
	p.t.Helper()
	before := p.Count("t")
	for _, command := range []string{"run", "check"} {
		p.Run(command).Expect(1, append(says, "spillway reset")...)
	}
	e2e.Equal(p.t, "rows after a refusal", p.Count("t"), before)
}

func (p *pipeline) resetAndRun(to string, rows ...string) {
	p.t.Helper()
	p.Run("reset", "--to", to, "--yes").Expect(0)
	p.Run("run").Expect(0)
	e2e.EqualList(p.t, "the rows", p.Rows("SELECT id FROM t ORDER BY id"), rows...)
}

func (p *pipeline) recreateTopic() {
	p.t.Helper()
	_, err := p.Admin.DeleteTopic(p.t.Context(), p.Name)
	must(p.t, err)
	e2e.Eventually(p.t, "the topic to go", func() bool { return p.Ends(p.Name) == nil })
	p.CreateTopic(p.Name, 1, nil)
	p.Client.PurgeTopicsFromClient(p.Name)
}

func TestOffsetsMovedByAnotherTool(t *testing.T) {
	t.Parallel()
	p := afterARun(t)
	p.MoveOffset(p.Group, p.Name, 3)
	p.expectRefusal("moved the group's offset to 3", "database is at 5")
	p.resetAndRun("group", "1", "2", "3", "4", "4", "5", "5")
}

func TestATopicMadeAgain(t *testing.T) {
	t.Parallel()
	p := afterARun(t)
	p.recreateTopic()
	p.feed(6) // past our old offset, which alone would look sound
	p.expectRefusal("made again")
	p.resetAndRun("earliest", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11")

	p.WriteJob(e2e.Job{Streaming: true})
	member := p.start()
	p.awaitOwners(1)
	p.recreateTopic()
	member.Wait().Expect(1, "made again", "spillway reset")
}

func TestAPositionLostToRetention(t *testing.T) {
	t.Parallel()
	p := afterARun(t)
	p.feed(4)
	p.DeleteRecords(p.Name, 0, 8)
	p.expectRefusal("offsets 5 to 7 were deleted", "--to database")
	p.resetAndRun("database", "1", "2", "3", "4", "5", "9")
}

func TestResetLeavesAnOffsetThatWaitsForALetter(t *testing.T) {
	t.Parallel()
	p, member := overflow(t, "FAIL", "")
	member.Wait().Expect(1)
	p.Run("reset", "--to", "group", "--yes").Expect(0, "stays")
	e2e.EqualList(t, "the group's offsets", p.Committed(), 1)
	p.healLetterTopic()
	p.finish(p.start())
}

func TestADatabaseRestoredFromBeforeTheJobRan(t *testing.T) {
	t.Parallel()
	p := afterARun(t)
	for _, table := range p.Tables() {
		p.Exec("DROP TABLE " + table)
	}
	p.Exec(keylessTable)
	p.expectRefusal("has no position", "offset 5", "where the job took over")
	p.Run("reset", "--to", "database", "--yes").Expect(2, "has no position of this job")
	p.resetAndRun("earliest", "1", "2", "3", "4", "5")
}

func TestResetAsksFirstAndSparesARunningJob(t *testing.T) {
	t.Parallel()
	p := afterARun(t)
	answer := func(text string) e2e.Result {
		return e2e.Start(t, e2e.Command{Args: []string{"reset", p.JobFile, "--to", "2"}, Stdin: text}).Wait()
	}
	answer("").Expect(2, "reads 3 offsets again", "nothing was changed")
	p.Run("reset", "--to", "99", "--yes").Expect(2, "outside")
	e2e.EqualList(t, "the group's offsets", p.Committed(), 5)
	answer("y\n").Expect(0)
	e2e.EqualList(t, "the group's offsets", p.Committed(), 2)

	p.WriteJob(e2e.Job{Streaming: true})
	p.start()
	answer("y\n").Expect(1, "stop the job first")
}

func TestARowThatIsReadAgainGetsANewLetter(t *testing.T) {
	t.Parallel()
	p := afterARun(t)
	p.feedBad(1)
	p.Run("run").Expect(0)
	p.resetAndRun("5", "1", "2", "3", "4", "5")
	e2e.Equal(t, "letters with ids of their own", len(p.Letters()), 2)
}

func TestANewJobTakesOverFromAnotherConsumer(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{}, keylessTable)
	p.feed(5)
	p.MoveOffset(p.Group, p.Name, 3)
	p.WriteJob(e2e.Job{})
	p.Run("run").Expect(0)
	e2e.EqualList(t, "the rows", p.Rows("SELECT id FROM t ORDER BY id"), "4", "5")
}
