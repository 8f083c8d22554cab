//go:build integration

package integration_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

func TestMain(m *testing.M) { e2e.Main(m) }

const idTable = "CREATE TABLE t (id int PRIMARY KEY)"

// sandbox makes one and runs statements in its database.
func sandbox(t *testing.T, options e2e.Options, statements ...string) *e2e.Sandbox {
	t.Helper()
	s := e2e.New(t, options)
	s.Exec(statements...)
	return s
}

func onMySQLFamily(t *testing.T, test func(*testing.T, e2e.Options)) {
	t.Helper()
	e2e.On(t, testenv.MySQLFamily(t), test)
}

// ids returns a message for each id, which is bad where it is negative.
func ids(numbers ...int) []string {
	messages := make([]string, len(numbers))
	for i, n := range numbers {
		messages[i] = fmt.Sprintf(`{"id":%d}`, n)
		if n < 0 {
			messages[i] = `{"id":"no number"}`
		}
	}
	return messages
}

// series returns messages with the ids from 0, which are bad where isBad says so.
func series(count int, isBad func(id int) bool) []string {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = i
		if isBad(i) {
			numbers[i] = -1
		}
	}
	return ids(numbers...)
}

func expectRows(t *testing.T, s *e2e.Sandbox, want ...string) {
	t.Helper()
	e2e.EqualList(t, "the rows", s.Rows("SELECT * FROM t ORDER BY 1"), want...)
}

// expectLetters checks that the topic and the error table hold the same letters, and that each one's
// Brief begins with the words wanted.
func expectLetters(t *testing.T, s *e2e.Sandbox, want ...string) []e2e.Letter {
	t.Helper()
	letters := s.Letters()
	var briefs, onTopic, inTable []string
	for i, letter := range letters {
		brief := letter.Brief()
		if i < len(want) && strings.HasPrefix(brief, want[i]+" ") {
			brief = want[i]
		}
		briefs = append(briefs, brief)
		onTopic = append(onTopic, letter.ID+"|"+letter.Code)
	}
	if !slices.Equal(briefs, want) {
		t.Fatalf("the letters:\n got %q\nwant %q", briefs, want)
	}
	if s.Count("errors") > 0 {
		inTable = s.Rows(
			"SELECT error_id, error_code FROM errors ORDER BY source_topic, source_partition, source_offset, source_index",
		)
	}
	e2e.EqualList(t, "the error table", inTable, onTopic...)
	return letters
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectAbsent(t *testing.T, where, text, secret string) {
	t.Helper()
	if strings.Contains(text, secret) {
		t.Errorf("%q is in %s:\n%s", secret, where, text)
	}
}

func awaitCommitted(t *testing.T, s *e2e.Sandbox, want ...int64) {
	t.Helper()
	e2e.Eventually(t, fmt.Sprint("the group's offsets to be ", want),
		func() bool { return slices.Equal(s.Committed(), want) })
}

func orNull(text *string) string {
	if text == nil {
		return "NULL"
	}
	return *text
}
