//go:build integration

package queue

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/internal/kafka"
)

// unsetOriginalData takes include_original_data out of the job file.
func unsetOriginalData(t *testing.T, s *e2e.Sandbox) {
	text, err := os.ReadFile(s.JobFile)
	must(t, err)
	must(t, os.WriteFile(s.JobFile, []byte(strings.Replace(string(text), "include_original_data = true", "", 1)), 0o600))
}

func TestByDefaultTheMessageIsOnlyInTheBookkeeping(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, e2e.Job{}, keylessNotes)
	unsetOriginalData(t, s)
	s.Produce(note(1, "ann@example.org"), `{"id":"ann@example.org","pad":"`+strings.Repeat("x", 5000))
	published := s.Run("run").Expect(0).Output()
	s.DeleteRecords(s.Name, 0, 2)

	e2e.Equal(t, "letters that a search finds", len(s.Queue("--search", "ANN@example")), 2)
	s.DLQ("export", "--format", "csv", "--search", "ann@example.org").Expect(0, "ann@example.org")
	allowLongNotes(s)
	s.Act(0, "replay", "--code", "CHECK_FAILED", "--search", "ann@example.org")
	expectRows(t, s, "1|ann@example.org")

	for _, letter := range s.Letters() {
		e2e.Equal(t, "bytes of the message on the topic", len(letter.Value), 0)
	}
	for _, record := range s.Read(s.LetterTopic) {
		published += string(record.Value)
	}
	published += fmt.Sprint(s.Rows("SELECT * FROM errors"), s.Rows("SELECT * FROM spillway_activity"))
	if strings.Contains(published, "ann@") {
		t.Errorf("the message or a search for it is in a log, the error table or the topic:\n%s", published)
	}
}

func TestAChainThatConcealsFieldsMustSayWhatLettersKeep(t *testing.T) {
	t.Parallel()
	const declared = "schema { fields { id = int, card = string } }"
	const key = "AAAAAAAAAAAAAAAAAAAAAA=="
	s := e2e.New(t, e2e.Embedded(t))
	for _, c := range []struct {
		source, transform string
		exit              int
	}{
		{"", `FieldEncrypt { fields = [card], key = "` + key + `" }`, 2},
		{"", `FieldEncrypt { fields = [card], key = "` + key + `", mode = DECRYPT }`, 0},
		{"", "Filter { exclude_fields = [card] }", 2},
		{"", `Replace { replace_field = card, pattern = "[0-9]", replacement = "*", is_regex = true }`, 2},
		{"", `Sql { query = "select *, upper(card) as card from t" }`, 2},
		{"", `Sql { query = "select *, id + 1 as next from t where id > 0" }`, 0},
		{"", `RegexExtract { source_field = card, regex_pattern = "(....)$", output_fields = [card] }`, 2},
		{"", `RegexExtract { source_field = card, regex_pattern = "(....)$", output_fields = [last] }`, 0},
		{"schema = auto, ignore_fields = [card]", "", 2},
		{declared, "Copy { fields { card = id } }", 2},
		{declared, `Sql { query = "select id from t" }`, 2},
		{declared, `Sql { query = "select card as number, id from t" }`, 0},
		{declared, "FieldMapper { field_mapper { id = id } }", 2},
		{declared, "FieldMapper { field_mapper { id = id, card = number } }", 0},
	} {
		s.WriteJob(e2e.Job{Source: c.source, Transform: c.transform})
		unsetOriginalData(t, s)
		result := s.Run("check", "--offline")
		e2e.Equal(t, "the exit code with "+c.transform, result.Exit, c.exit)
		e2e.Equal(t, "a word of the key with "+c.transform, strings.Contains(result.Output(), "include_original_data = true"),
			c.exit == 2)
	}
	s.WriteJob(
		e2e.Job{Env: "error_handler.include_original_data = false", Transform: "Filter { exclude_fields = [card] }"},
	)
	s.Run("check", "--offline").Expect(0)
}

func TestLettersGrowWithTheRowsOfAMessageAndNotTheirSquare(t *testing.T) {
	t.Parallel()
	const rows = 2000
	s := newJob(t, e2e.Options{}, e2e.Job{Sink: "table = t, batch_size = 100"},
		"CREATE TABLE t (id int, qty int NOT NULL, note text)")
	images := make([]string, rows)
	for i := range images {
		images[i] = fmt.Sprintf(`{"id":%d,"note":"Tea"}`, i)
	}
	message := "[" + strings.Join(images, ",") + "]"
	consume(s, message)

	onTopic := 0
	for _, record := range s.Read(s.LetterTopic) {
		onTopic += len(record.Value)
	}
	for place, size := range map[string]int{
		"the topic":       onTopic,
		"the error table": len(fmt.Sprint(s.Rows("SELECT * FROM errors"))),
		"the bookkeeping": len(fmt.Sprint(s.Rows("SELECT * FROM spillway_letters"),
			s.Rows("SELECT * FROM spillway_messages"))),
		"an export": len(s.DLQ("export", "--format", "json").Expect(0).Stdout),
	} {
		if size > 1500*rows {
			t.Errorf("%s takes %d bytes for each of %d letters", place, size/rows, rows)
		}
	}
	found := s.Queue("--search", "TEA")
	e2e.Equal(t, "letters that a search finds", len(found), rows)
	last := found[len(found)-1].ID
	s.DLQ("show", last).Expect(0, `"id":1999`)

	s.DeleteRecords(s.Name, 0, 1)
	s.DLQ("redrive", "--id", last, "--force", "--yes").Expect(0)
	fetcher := kafka.NewFetcher([]kgo.Opt{kgo.SeedBrokers(s.Kafka)})
	defer fetcher.Close()
	sent, err := fetcher.Read(t.Context(), kafka.Place{Topic: s.Name, Offset: 1})
	must(t, err)
	e2e.Equal(t, "the message is sent back whole", len(sent.Records) == 1 && string(sent.Records[0].Value) == message,
		true)
	e2e.Equal(t, "replayed", s.Act(0, "replay", "--set", "qty=1").Replayed, rows)
	e2e.EqualList(t, "the rows", s.Rows("SELECT COUNT(*), COUNT(DISTINCT id) FROM t"), "2000|2000")
}
