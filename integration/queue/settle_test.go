//go:build integration

package queue

import (
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestIgnoreAndPurge(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := newJob(t, o, e2e.Job{Source: "schema = auto, ignore_fields = [pad]", Sink: upsert}, keyedNotes)
		// The two letters of this large message share its stored copy.
		consume(s, `[{"id":1,"note":"too long","pad":"`+strings.Repeat("p", 9000)+`"},`+note(2, "too long")+"]", "{")
		first := s.Queue()[0].ID
		e2e.Equal(t, "ignored", s.Act(0, "ignore", "--id", first, "--reason", "a test order").Done, 1)
		s.DLQ("show", first).Expect(0, "ignored by", "a test order")
		s.DLQ("purge", "--yes", "--status", "pending").Expect(2, "never purged")
		e2e.Equal(t, "purged", s.Act(0, "purge", "--status", "all"), e2e.Outcome{Selected: 1, Done: 1, LeftAlone: 2})
		e2e.EqualList(t, "the statuses", s.Statuses(), "pending", "pending")

		allowLongNotes(s)
		s.Act(0, "replay", "--stage", "SINK")
		expectRows(t, s, "2|too long")
		s.Act(0, "ignore")
		s.Act(0, "purge")
		for _, table := range []string{"letters", "messages", "attempts", "keys"} {
			e2e.Equal(t, "rows left in "+table, s.Count("spillway_"+table), 0)
		}
		e2e.Equal(t, "the error table", s.Count("errors"), 3)
		e2e.EqualList(t, "the activity log",
			s.Rows("SELECT action, done, state, note FROM spillway_activity ORDER BY action_id"), "ignore|1|done|a test order",
			"purge|1|done|", "replay|1|done|", "ignore|1|done|", "purge|2|done|")
	})
}

func TestRetentionPurgesOnlySettledLetters(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, e2e.Job{Streaming: true, Env: "error_queue.retention = 1s"}, keylessNotes)
	member := s.StartMember()
	s.Produce("{", note(1, "too long"))
	e2e.Eventually(t, "two letters", func() bool { return s.Count("spillway_letters") == 2 })
	s.Act(0, "ignore", "--code", "MALFORMED")
	e2e.Eventually(t, "the ignored letter to go", func() bool { return s.Count("spillway_letters") == 1 })
	member.Stop(syscall.SIGTERM).Expect(0)
	e2e.EqualList(t, "the statuses", s.Statuses(), "pending")
}

func TestRetryHealsChildrenThatCameEarly(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		waits := strings.Repeat("300ms, ", 99) + "1h"
		s := newJob(t, o,
			e2e.Job{Streaming: true, Env: "error_handler.retry { codes = [FOREIGN_KEY], after = [" + waits + "] }"},
			"CREATE TABLE parents (id int PRIMARY KEY)",
			"CREATE TABLE t (id int NOT NULL, parent int, FOREIGN KEY (parent) REFERENCES parents (id))")
		member := s.StartMember()
		s.Produce(`{"id":1,"parent":7}`, `{"id":null}`)
		e2e.Eventually(t, "a failed retry", func() bool { return s.Count("spillway_attempts") > 0 })
		s.Exec("INSERT INTO parents VALUES (7)")
		e2e.Eventually(t, "the child", func() bool { return s.Count("t") > 0 })
		member.Stop(syscall.SIGTERM).Expect(0)
		expectRows(t, s, "1|7")
		e2e.EqualList(t, "the statuses", s.Statuses(), "replayed", "pending")
		e2e.Equal(t, "attempts at the other code", s.Queue()[0].Attempts, 1)
	})
}

func TestRetriesRunOut(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t),
		e2e.Job{Streaming: true, Env: "error_handler.retry { codes = [CHECK_FAILED], after = [10ms, 10ms] }"}, keylessNotes)
	member := s.StartMember()
	s.Produce(note(1, "too long"))
	e2e.Eventually(t, "both retries", func() bool { return s.Count("spillway_attempts") == 3 })
	member.Stop(syscall.SIGTERM).Expect(0)
	e2e.EqualList(t, "the letter", s.Rows("SELECT status, attempts, retry_at FROM spillway_letters"), "pending|3|0")
}

func TestAPausedJobWritesOnlyReplays(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, e2e.Job{Streaming: true}, keylessNotes)
	member := s.StartMember()
	s.Produce(note(1, "too long"))
	e2e.Eventually(t, "a letter", func() bool { return s.Count("errors") == 1 })
	s.Run("pause").Expect(0, "paused")
	e2e.Eventually(t, "the member to pause", func() bool { return strings.Contains(member.Log(), "paused") })
	s.Produce(note(2, "ok"))
	s.Act(0, "replay", "--set", "note=cut")
	e2e.Equal(t, "the state", s.Status().State, "paused")
	expectRows(t, s, "1|cut")

	s.Run("resume").Expect(0, "resumed")
	e2e.Eventually(t, "the waiting row", func() bool { return s.Count("t") == 2 })
	member.Stop(syscall.SIGTERM).Expect(0)
}

func TestAnIgnoredLetterThatFailsAgainKeepsItsReasonAndItsAge(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := newJob(t, o, e2e.Job{Env: "error_queue.retention = 1d"}, keylessNotes)
		consume(s, note(1, "too long"))
		id := s.Queue()[0].ID
		s.Act(0, "ignore", "--reason", "a test order")
		s.Act(3, "replay", "--id", id)
		s.Act(3, "replay", "--id", id)
		var shown struct {
			Reason  string
			History []struct{ Number int }
		}
		s.DLQ("show", id, "--json").Expect(0).Decode(&shown)
		e2e.Contains(t, "the reason", shown.Reason, "a test order")
		e2e.Equal(t, "attempts in the history", len(shown.History), 3)
		consume(s, note(2, "ok"))
		e2e.EqualList(t, "within the retention", s.Statuses(), "ignored")
	})
}
