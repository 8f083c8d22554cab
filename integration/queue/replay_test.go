//go:build integration

package queue

import (
	"fmt"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestAReplayAppliesALetterOnce(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := newJob(t, o, e2e.Job{Env: "error_handler.max_error_records = 3"}, keylessNotes)
		consume(s, note(1, "too long"), "["+note(2, "ok")+","+note(3, "too long")+"]", `{"id":null}`)
		before := s.Queue()

		e2e.Equal(t, "before the cure", s.Act(3, "replay"), e2e.Outcome{Selected: 3, Done: 3, Failing: 3})
		for i, letter := range s.Queue() {
			if letter.ID != before[i].ID || letter.Attempts != 2 || !letter.Occurred.After(before[i].Occurred) {
				t.Errorf("a letter that failed again is %+v, and was %+v", letter, before[i])
			}
		}
		allowLongNotes(s)
		cured := e2e.Outcome{Selected: 3, Done: 3, Replayed: 2, Failing: 1}
		e2e.Equal(t, "the dry run", s.Act(3, "replay", "--dry-run"), cured)
		expectRows(t, s, "2|ok")
		e2e.Equal(t, "attempts after a dry run", s.Queue()[2].Attempts, 2)

		e2e.Equal(t, "after the cure", s.Act(3, "replay"), cured)
		e2e.Equal(t, "by its id, with force", s.Act(0, "replay", "--id", before[0].ID, "--force"), e2e.Outcome{LeftAlone: 1})
		expectRows(t, s, "1|too long", "2|ok", "3|too long")
		var shown struct {
			History []struct {
				Number  int
				Outcome string
			}
		}
		s.DLQ("show", before[0].ID, "--json").Expect(0).Decode(&shown)
		e2e.Equal(t, "the attempts", fmt.Sprint(shown.History), "[{1 failed} {2 failed} {3 replayed}]")
		e2e.EqualList(t, "the statuses", s.Statuses(), "replayed", "replayed", "pending")
		status := s.Status()
		e2e.Equal(t, "the ledger", status.Ledger, e2e.Ledger{Consumed: 4, Written: 1, Rejected: 3})
		e2e.Equal(t, "pending letters", status.PendingLetters, 1)
		e2e.Equal(t, "letters on the topic", len(s.Read(s.LetterTopic)), 3)
	})
}

func TestSetRepairsRowsThatDidNotDecode(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t), e2e.Job{Source: "schema { fields { id = int, note = string } }"}, keylessNotes)
	consume(s, `{"id":"one","note":"a"}`)
	s.DLQ("replay", "--yes", "--set", "idd=1").Expect(2, "id")
	s.DLQ("replay", "--yes", "--set", "id=two").Expect(2, "the value for id")
	s.Act(0, "replay", "--set", "id=1", "--set", "note=x'y")
	expectRows(t, s, "1|x'y")
	e2e.Equal(t, "the original", string(s.Queue("--status", "replayed")[0].Value), `{"id":"one","note":"a"}`)
}

func TestALetterWithoutItsMessageIsReadFromTheTopic(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, e2e.Job{Env: "error_handler.include_original_data = false"}, keylessNotes)
	consume(s, note(1, "expired"), note(2, "still there"))
	s.DeleteRecords(s.Name, 0, 1)
	allowLongNotes(s)
	s.DLQ("show", s.Queue()[1].ID).Expect(0, "still there", "read from the source topic")
	e2e.Equal(t, "the outcome", s.Act(3, "replay"), e2e.Outcome{Selected: 2, Done: 2, Replayed: 1, Skipped: 1})
	expectRows(t, s, "2|still there")
	e2e.Equal(t, "attempts at the expired one", s.Queue()[0].Attempts, 1)
}

func TestAReplayNeverOverwritesNewerData(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := newJob(t, o, e2e.Job{Sink: upsert + ", delete_on_tombstone = true"}, keyedNotes)
		consume(s, note(1, "overtaken"), note(1, "new"), note(2, "old"), note(2, "the newest"), note(3, "deleted later"),
			note(4, "the first"), note(4, "the second"))
		tombstone := keyed("3", "")
		tombstone.Value = nil
		s.ProduceRecords(tombstone)
		s.Run("run").Expect(0)
		e2e.EqualList(t, "the statuses", s.Statuses(), "superseded", "pending", "superseded", "pending", "pending")

		allowLongNotes(s)
		s.Act(0, "replay", "--id", s.Queue()[2].ID)
		e2e.Equal(t, "the rest", s.Act(0, "replay"), e2e.Outcome{Selected: 1, Done: 1, Replayed: 1})
		expectRows(t, s, "1|new", "2|the newest", "4|the second")

		s.Act(0, "replay", "--status", "superseded", "--search", "overtaken", "--force")
		expectRows(t, s, "1|overtaken", "2|the newest", "4|the second")
	})
}

func TestAnIgnoredLetterIsStillGuarded(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t), e2e.Job{Sink: upsert}, keyedNotes)
	consume(s, note(1, "overtaken"))
	s.Act(0, "ignore")
	consume(s, note(1, "new"))
	allowLongNotes(s)
	e2e.Equal(t, "the outcome", s.Act(0, "replay", "--status", "ignored"),
		e2e.Outcome{Selected: 1, Done: 1, Superseded: 1})
	expectRows(t, s, "1|new")
}

func TestKeysAreComparedAsTheTableDoes(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		key := "varchar(20) COLLATE utf8mb4_general_ci"
		want := "superseded"
		if o.SQL == e2e.SQLite {
			key = "text COLLATE NOCASE"
		} else if o.SQL.IsPostgres() {
			key = "text"
			want = "pending"
		}
		s := newJob(t, o, e2e.Job{Sink: "table = t, primary_keys = [id, n]"},
			"CREATE TABLE t (id "+key+", n decimal(5,2), qty int NOT NULL, PRIMARY KEY (id, n))")
		consume(s, `{"id":"abc","n":1,"qty":null}`, `{"id":"d","n":1.5,"qty":null}`, `{"id":"ABC","n":1,"qty":1}`,
			`{"id":"d","n":"1.50","qty":1}`)
		e2e.EqualList(t, "the statuses", s.Statuses(), want, "superseded")
	})
}

func TestALetterWithNoRowKey(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := newJob(t, o, e2e.Job{Sink: upsert}, keyedNotes)
		s.ProduceRecords(keyed(`{"id":1}`, "{"), keyed(`{"id":1}`, note(1, "new")), keyed("", "{"), keyed("", note(2, "new")))
		s.Run("run").Expect(0)
		e2e.EqualList(t, "by the message's key", s.Statuses(), "superseded", "pending")

		repair := []string{"--yes", "--id", s.Queue()[0].ID, "--payload", writeFile(t, "fixed.json", note(2, "old"))}
		s.DLQ("replay", repair...).Expect(3, "--force")
		expectRows(t, s, "1|new", "2|new")
		s.DLQ("replay", append(repair, "--force")...).Expect(0, "1 replayed")
		expectRows(t, s, "1|new", "2|old")
	})
}

func TestAReplayIntoAMissingTableChangesNothing(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, e2e.Job{}, keylessNotes)
	consume(s, note(1, "too long"))
	s.Exec("ALTER TABLE t RENAME TO away")
	s.DLQ("replay", "--yes").Expect(1)
	letter := s.Queue()[0]
	e2e.Equal(t, "the letter", letter.Code, "CHECK_FAILED")
	e2e.Equal(t, "its attempts", letter.Attempts, 1)
}

func TestADryRunAddsNoColumn(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t), e2e.Job{Source: "schema = auto, unknown_fields = reject"}, keylessNotes)
	consume(s, `{"id":1,"colour":"red"}`)
	s.WriteJob(e2e.Job{Source: "schema = auto, unknown_fields = add_column"})
	s.DLQ("replay", "--dry-run").Expect(0, "1 replayed", "adds no column")
	s.Exec("INSERT INTO t VALUES (0, 'two')")
	s.Act(0, "replay")
	expectRows(t, s, "0|two|NULL", "1|NULL|red")
}
