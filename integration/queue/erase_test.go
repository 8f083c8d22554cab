//go:build integration

package queue

import (
	"encoding/base64"
	"encoding/csv"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

// ada is the person whose data is erased, and bob one whose data must stay.
const (
	ada = "adalovelace"
	bob = "bobbytables"
)

type erasure struct {
	e2e.Outcome
	Erasure struct {
		Purged, Sharing int
		Remaining       []remainder
	}
}

type remainder struct {
	Kind, Expiry string
	Offsets      []int64
	Expires      time.Time
}

func erase(s *e2e.Sandbox, flags ...string) (result erasure) {
	s.DLQ("erase", append(flags, "--yes", "--json")...).Expect(0).Decode(&result)
	return result
}

// left returns the first remainder of a kind, or an empty one.
func (e erasure) left(kind string) remainder {
	for _, r := range e.Erasure.Remaining {
		if r.Kind == kind {
			return r
		}
	}
	return remainder{}
}

// holds looks for a name as text, in hex, and at each alignment of base64.
func holds(text, name string) bool {
	forms := []string{name, hex.EncodeToString([]byte(name))}
	for skip := range 3 {
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(name[skip:skip+(len(name)-skip)/3*3])))
	}
	return slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(text, form) })
}

func tablesWith(d *e2e.Database, name string) (tables []string) {
	for _, table := range d.Tables() {
		if holds(strings.Join(d.Rows("SELECT * FROM "+table), "\n"), name) {
			tables = append(tables, table)
		}
	}
	slices.Sort(tables)
	return tables
}

func offsetsWith(s *e2e.Sandbox, name string) (offsets []int64) {
	for _, record := range s.Read(s.LetterTopic) {
		if holds(string(record.Value), name) {
			offsets = append(offsets, record.Offset)
		}
	}
	return offsets
}

func badID(name string) string { return fmt.Sprintf(`{"id":%q}`, name) }

func TestEraseRemovesAPersonFromEveryTableAndKeepsTheCounts(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		job := e2e.Job{
			Env: "error_handler.include_stacktrace = true", Source: "schema = auto, ignore_fields = [pad]", Sink: upsert,
		}
		s := newJob(t, o, job, keyedNotes)
		s.CreateTopic(s.LetterTopic, 1, map[string]string{"retention.ms": "86400000"})
		s.ProduceRecords(keyed("k", badID(ada)), keyed("k", note(1, bob)), keyed(ada, note(2, "too long")))
		consume(s, `{"id":3,"pad":"`+strings.Repeat("p", 9000)+`","note":"`+ada+`"}`, note(4, ada), note(5, ada))
		letters := s.Queue()
		s.Act(3, "replay", "--id", letters[0].ID, "--set", "note="+ada)
		s.Act(0, "replay", "--id", letters[4].ID, "--payload", writeFile(t, "fixed", `{"id":4,"pad":"`+ada+`"}`))
		s.Act(0, "ignore", "--id", letters[5].ID, "--reason", "Lady King asked")
		s.Act(0, "purge", "--id", letters[5].ID)
		s.Act(0, "ignore", "--id", letters[1].ID, "--reason", "a test order")
		e2e.EqualList(t, "the tables before", tablesWith(s.Database, ada),
			"errors", "spillway_activity", "spillway_attempts", "spillway_letters", "spillway_messages")
		const counts = "SELECT consumed, written, rejected, (SELECT COUNT(*) FROM errors) FROM spillway_positions"
		before := s.Rows(counts)

		result := erase(s, "--search", ada)
		e2e.Equal(t, "the outcome", result.Outcome, e2e.Outcome{Selected: 5, Done: 5})
		e2e.Equal(t, "purged", result.Erasure.Purged, 1)
		e2e.EqualList(t, "the tables after", tablesWith(s.Database, ada))
		e2e.EqualList(t, "the other person", tablesWith(s.Database, bob), "errors", "spillway_letters")
		e2e.EqualList(t, "the notes", s.Rows("SELECT note FROM spillway_activity WHERE note <> '' ORDER BY action_id"),
			"erased", "erased", "erased", "a test order")
		e2e.EqualList(t, "the keys", s.Rows("SELECT DISTINCT error_id FROM spillway_keys"), letters[1].ID)
		e2e.EqualList(t, "the counts", s.Rows(counts), before...)
		e2e.EqualList(t, "the statuses", s.Statuses(), "ignored", "ignored", "ignored", "ignored", "replayed")

		// Only the first record of the topic comes before the other person's.
		onTopic := result.left("dead_letter_topic")
		e2e.EqualList(t, "reported on the topic", onTopic.Offsets, 2, 3, 4, 5)
		e2e.EqualList(t, "left on the topic", offsetsWith(s, ada), onTopic.Offsets...)
		e2e.EqualList(t, "the other person on the topic", offsetsWith(s, bob), 1)
		e2e.Equal(t, "hours until they expire", time.Until(onTopic.Expires).Round(time.Hour), 24*time.Hour)
		e2e.EqualList(t, "reported on the source topic", result.left("source_topic").Offsets, 0, 2, 3, 4, 5)

		shown := s.DLQ("show", letters[3].ID).Expect(0, "the message was erased by").Stdout
		exported := s.DLQ("export", "--status", "all", "--json").Expect(0).Stdout
		e2e.Equal(t, "shown or exported", holds(shown+exported, ada), false)
		allowLongNotes(s)
		e2e.Equal(t, "a replay", s.Act(0, "replay", "--status", "ignored", "--force"),
			e2e.Outcome{Selected: 1, Done: 1, Replayed: 1, LeftAlone: 3})
		s.DLQ("erase", "--search", ada).Expect(0, "0 erased", "erased before", "offsets 2-5")
		s.Run("verify").Expect(0)
	})
}

func TestEraseByIDLeavesTheOtherRowsOfAMessageToBeReplayed(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{SQL: e2e.SQLite}, e2e.Job{}, keylessNotes)
	consume(s, "["+note(1, ada)+","+note(2, bob)+"]")
	letters := s.Queue()
	s.DLQ("erase", "--id", letters[0].ID).Expect(2, "--yes")
	s.DLQ("erase", "--yes", "--id", strings.TrimSuffix(letters[0].ID, "0")+"7").Expect(2, "no letter")
	e2e.EqualList(t, "the statuses before", s.Statuses(), "pending", "pending")

	result := erase(s, "--id", letters[0].ID)
	e2e.Equal(t, "erased and sharing", [2]int{result.Done, result.Erasure.Sharing}, [2]int{1, 1})
	e2e.EqualList(t, "the tables", tablesWith(s.Database, ada))
	e2e.EqualList(t, "the topic", offsetsWith(s, ada))
	e2e.Equal(t, "shown", holds(s.DLQ("show", letters[1].ID).Expect(0, "erased by").Stdout, ada), false)
	allowLongNotes(s)
	s.Act(0, "replay", "--status", "all")
	expectRows(t, s, "2|"+bob)
}

func TestEraseFindsTheNoteOfAPurgedLetterThatHasNoCopy(t *testing.T) {
	t.Parallel()
	job := e2e.Job{Env: "error_handler.include_original_data = false"}
	s := newJob(t, e2e.Options{SQL: e2e.SQLite}, job, keylessNotes)
	consume(s, note(1, ada), "{", note(2, ada))
	letters := s.Queue()
	s.Act(0, "ignore", "--stage", "SINK", "--reason", "for "+ada)
	s.Act(0, "ignore", "--reason", "for "+bob)
	s.Act(0, "purge")
	result := erase(s, "--id", letters[2].ID)
	e2e.Equal(t, "purged", result.Erasure.Purged, 1)
	e2e.EqualList(t, "reported on the topic", result.left("dead_letter_topic").Offsets)
	e2e.EqualList(t, "the tables", tablesWith(s.Database, ada))
	e2e.EqualList(t, "the other note", tablesWith(s.Database, bob), "spillway_activity")
	s.DLQ("erase", "--yes", "--search", bob).Expect(0, "1 cleaned in the activity log")
	e2e.EqualList(t, "that note after a search", tablesWith(s.Database, bob))
}

func TestEraseCleansATableWithNoIDsInAnotherDatabase(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		remote := e2e.NewDatabase(t, o.SQL)
		remote.Exec("CREATE TABLE errors (job_id BIGINT, why TEXT, original_data TEXT NOT NULL, occur_time TIMESTAMP)",
			"INSERT INTO errors VALUES (6, 'of another job', '"+ada+"', NULL)")
		env := "job.id = 5, error_handler { original_data_max_length = 28, sink { " + remote.Connection("") +
			", column_names { error_message = why } } }"
		s := newJob(t, e2e.Options{SQL: e2e.SQLite}, e2e.Job{Env: env}, keylessNotes)
		// The table has the first in base64, and the second cut short before the name.
		consume(s, "\xff"+ada, note(1, "of Lady King, born "+ada), note(2, bob), note(3, ada))
		s.Act(0, "ignore", "--search", `"id":3`)
		s.Act(0, "purge")
		e2e.Equal(t, "erased", erase(s, "--search", ada).Done, 3)
		e2e.EqualList(t, "the data", remote.Rows("SELECT original_data FROM errors WHERE why <> 'erased' ORDER BY job_id"),
			note(2, bob)[:28], ada)
		e2e.EqualList(t, "the others", remote.Rows("SELECT original_data FROM errors WHERE why = 'erased'"), "", "", "")
	})
}

func toErrorFile(path string) string {
	sink := fmt.Sprintf("_error_handler.sink { plugin_name = LocalFile, path = %q }\n", path)
	return "source" + sink + "transform" + sink + "sink" + sink
}

func TestEraseCleansErrorFilesAndThoseOfAnotherMachineLater(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"errors.jsonl", "errors.csv"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := toErrorFile(name) + "error_handler { include_stacktrace = true, original_data_max_length = 40 }"
			s := newJob(t, e2e.Options{SQL: e2e.SQLite}, e2e.Job{Env: env}, keylessNotes)
			consume(s, "{\r\n\"id\":\""+ada+"\"}", note(1, bob), note(2, "Lady King, who was born as "+ada))
			s.Act(0, "ignore")
			s.Act(0, "purge")
			path := filepath.Join(s.Dir, name)
			before, err := os.ReadFile(path)
			must(t, err)
			for _, erased := range []int{2, 0} {
				must(t, os.WriteFile(path, before, 0o600))
				e2e.Equal(t, "erased", erase(s, "--search", ada).Done, erased)
				after, err := os.ReadFile(path)
				must(t, err)
				text := string(after)
				e2e.Equal(t, "the person", holds(text, ada) || strings.Contains(text, "Lady"), false)
				e2e.Equal(t, "the other person", holds(text, bob), true)
				e2e.Equal(t, "the letters", countLetters(t, name, text), 3)
			}
		})
	}
}

func countLetters(t *testing.T, name, text string) (letters int) {
	if strings.HasSuffix(name, ".csv") {
		records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
		must(t, err)
		return len(records) - 1
	}
	for line := range strings.Lines(text) {
		must(t, json.Unmarshal([]byte(line), new(e2e.Letter)))
		letters++
	}
	return letters
}

func TestEraseWritesTombstonesOnACompactedTopicAndRedrivePassesThem(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{SQL: e2e.SQLite}, e2e.Job{Env: "error_handler.dlq.format = avro"}, keylessNotes)
	s.CreateTopic(s.LetterTopic, 1, map[string]string{"cleanup.policy": "compact"})
	consume(s, note(1, ada), note(2, bob))
	id := s.Queue()[0].ID
	s.Act(0, "ignore")
	s.Act(0, "purge")
	s.Exec("DELETE FROM errors") // so that only the topic can tell
	for range 2 {
		onTopic := erase(s, "--search", ada).left("dead_letter_topic")
		e2e.Equal(t, "the expiry", onTopic.Expiry, "compaction")
		e2e.EqualList(t, "the offsets", onTopic.Offsets, 0)
	}
	records := s.Read(s.LetterTopic)
	e2e.Equal(t, "the records", len(records), 3)
	e2e.Equal(t, "the last is a tombstone", string(records[2].Key) == id && records[2].Value == nil, true)
	s.DLQ("redrive", "--yes").Expect(0)
	source := s.Read(s.Name)
	e2e.Equal(t, "messages sent back", len(source)-2, 1)
	e2e.Equal(t, "which one", string(source[2].Value), note(2, bob))
}

func TestAnEraseThatFailedIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	job := e2e.Job{Env: "error_handler.original_data_max_length = 25"}
	s := newJob(t, e2e.Options{SQL: e2e.SQLite}, job, keylessNotes)
	consume(s, note(1, "Lady King, born "+ada))
	s.Exec("CREATE TRIGGER frozen BEFORE UPDATE ON errors BEGIN SELECT RAISE(ABORT, 'frozen'); END")
	s.DLQ("erase", "--yes", "--search", ada).Expect(1, "not complete", "error table")
	e2e.EqualList(t, "where the name is", tablesWith(s.Database, "Lady King"), "errors")
	s.Exec("DROP TRIGGER frozen")
	s.DLQ("erase", "--yes", "--search", ada).Expect(0, "1 cleaned in error table", "source topic")
	e2e.EqualList(t, "where it is then", tablesWith(s.Database, "Lady King"))
}

func TestARunningMemberPublishesAnErasedLetterWithoutItsData(t *testing.T) {
	t.Parallel()
	remote := e2e.NewDatabase(t, testenv.Server{Name: "mariadb", URL: testenv.MariaDB(t)})
	env := "error_handler { max_error_records = 1, on_exceed = PAUSE, sink { " + remote.Connection("") + " } }"
	s := newJob(t, e2e.Options{}, e2e.Job{Streaming: true, Env: env}, keylessNotes)
	// This keeps the letter in the member's memory for as long as it has its data.
	remote.Exec("CREATE TABLE errors (error_id varchar(64) PRIMARY KEY, error_message text, original_data text, " +
		"CHECK (original_data IS NULL))")
	member := s.StartMember()
	s.Produce(badID(ada), badID(ada))
	e2e.Eventually(t, "the pause", func() bool { return s.Status().State == "paused" })
	e2e.EqualList(t, "the tables before", tablesWith(s.Database, ada),
		"spillway_activity", "spillway_jobs", "spillway_letters")
	e2e.Equal(t, "erased", erase(s, "--search", ada).Done, 1)
	e2e.Eventually(t, "the letter to be published", func() bool { return remote.Count("errors") == 1 })
	member.Stop(syscall.SIGTERM).Expect(0)
	e2e.EqualList(t, "the error table", remote.Rows("SELECT error_message, original_data FROM errors"), "erased|NULL")
	e2e.EqualList(t, "the tables after", tablesWith(s.Database, ada))
	e2e.EqualList(t, "the topic", offsetsWith(s, ada))
}

func TestEraseAppliesItsFiltersToPurgedLetters(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, e2e.Job{}, keylessNotes)
	s.CreateTopic(s.LetterTopic, 1, nil)
	consume(s, badID(bob), note(1, ada))
	cause := s.Queue()[1].Cause
	s.Act(0, "ignore")
	s.Act(0, "purge")
	e2e.Equal(t, "before they failed", erase(s, "--until", "1h").Selected, 0)
	e2e.Equal(t, "with a status", erase(s, "--status", "pending").Selected, 0)
	s.DeleteRecords(s.LetterTopic, 0, 2) // so that only the error table can tell
	e2e.Equal(t, "by cause and time", erase(s, "--cause", cause, "--since", "1h").Done, 1)
	e2e.EqualList(t, "the tables", tablesWith(s.Database, ada))
	e2e.EqualList(t, "the other person", tablesWith(s.Database, bob), "errors")
}

func TestEraseSeesThroughEscapesAndIntoHeadersAndSparesOtherPeople(t *testing.T) {
	t.Parallel()
	e2e.Everywhere(t, func(t *testing.T, o e2e.Options) {
		s := newJob(t, o, e2e.Job{Sink: upsert}, keyedNotes)
		inHeader := func() *kgo.Record {
			return &kgo.Record{Value: []byte(badID("x")), Headers: []kgo.RecordHeader{{Key: "user", Value: []byte("jörg+a/b")}}}
		}
		s.ProduceRecords(inHeader(), inHeader())
		consume(s, `{"id":"x","note":"J\u00d6RG\u002Ba\/b"}`, badID(bob))
		letters := s.Queue()
		s.Act(0, "ignore", "--id", letters[0].ID)
		s.Act(0, "purge", "--id", letters[0].ID)
		s.Act(3, "replay", "--id", letters[3].ID, "--set", "id=jörg+a/b")
		s.Act(3, "replay", "--id", letters[3].ID)
		e2e.Equal(
			t,
			"the table of attempts before",
			slices.Contains(tablesWith(s.Database, "rg+a/b"), "spillway_attempts"),
			true,
		)

		result := erase(s, "--search", "jörg+a/b")
		e2e.Equal(t, "the outcome", result.Outcome, e2e.Outcome{Selected: 3, Done: 3})
		e2e.EqualList(t, "the statuses", s.Statuses(), "ignored", "ignored", "pending")
		e2e.EqualList(t, "the tables after", tablesWith(s.Database, "rg+a/b"))
	})
}
