//go:build integration

package queue

import (
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

const orders = "CREATE TABLE t (id bigint PRIMARY KEY, note varchar(10), qty int NOT NULL)"

func offsetsOf(letters []e2e.Queued) (offsets []int64) {
	for _, letter := range letters {
		offsets = append(offsets, letter.Offset)
	}
	return offsets
}

func TestManyLettersReadAsFewCauses(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := newJob(t, o, e2e.Job{}, orders)
		var messages []string
		for i := range 400 {
			messages = append(messages, fmt.Sprintf(`{"id":%d,"qty":1,"note":%q}`, i, strings.Repeat("x", 11+i%202)),
				fmt.Sprintf(`{"id":%d,"qty":1,"note":"12345678901"}`, i), fmt.Sprintf(`{"id":%d,"qty":null}`, i))
		}
		consume(s, append(messages, "{")...)

		var stats struct {
			Total    int
			Statuses map[string]int
			Causes   []struct {
				ID, Code, Field, Hint string
				Count                 int
			}
		}
		s.DLQ("stats", "--json").Expect(0).Decode(&stats)
		var causes []string
		for _, cause := range stats.Causes {
			causes = append(causes, fmt.Sprint(cause.Count, " ", cause.Code, " ", cause.Field))
		}
		e2e.EqualList(t, "the causes", causes, "800 TOO_LONG note", "400 NULL_NOT_ALLOWED qty", "1 MALFORMED ")
		e2e.Equal(t, "pending", stats.Statuses["pending"], 1201)
		s.DLQ("stats").Expect(0, "1,201 letters, with 3 causes", "`note` allows 10 characters; the longest of these has 212")

		e2e.Equal(t, "letters of the second cause", len(s.Queue("--cause", stats.Causes[1].ID)), 400)
		seen := map[string]bool{}
		for _, letter := range s.Queue() {
			seen[letter.ID] = true
		}
		e2e.Equal(t, "distinct letters over two pages", len(seen), 1201)
	})
}

func TestFiltersAndSearchCombine(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := newJob(t, o, e2e.Job{Source: "schema = auto, ignore_fields = [who, pad]"},
			"CREATE TABLE t (id int PRIMARY KEY, qty int NOT NULL)")
		consume(s, `{"id":0,"qty":null,"who":"100% Acme"}`, `{"id":1,"qty":"many","who":"100x acme"}`, `not JSON, o'Acme\`,
			`{"id":3,"qty":null,"who":"Zo\u00eb \"Z\" C:\\x"}`,
			`{"id":4,"qty":null,"pad":"`+strings.Repeat("p", 9000)+`","who":"needle"}`)
		for flags, want := range map[string][]int64{
			"--code|null_not_allowed":               {0, 3, 4},
			"--code|MALFORMED,BAD_VALUE":            {1, 2},
			"--stage|SOURCE":                        {2},
			"--search|ACME":                         {0, 1, 2},
			"--search|acme|--code|NULL_NOT_ALLOWED": {0},
			"--search|100%":                         {0},
			`--search|o'Acme\`:                      {2},
			"--search|Zoë":                          {3},
			`--search|ë "Z" C:\x`:                   {3},
			"--search|needle":                       {4},
			"--search|malformed":                    {2},
			"--table|" + s.Name + "|--since|1h":     {0, 1, 2, 3, 4},
			"--table|other":                         nil,
			"--until|1h":                            nil,
			"--status|replayed":                     nil,
			"--search|' OR 1=1 --|--status|all":     nil,
		} {
			e2e.EqualList(t, flags, offsetsOf(s.Queue(strings.Split(flags, "|")...)), want...)
		}
	})
}

func TestABadSelectionIsRefused(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Embedded(t), e2e.Job{}, orders)
	s.DLQ("list").Expect(0, "No letter matches")
	consume(s, "{")
	s.DLQ("list", "--code", "TOO_LONGG").Expect(2, "TOO_LONG")
	s.DLQ("list", "--since", "lately").Expect(2, "since")
	s.DLQ("ignore", "--yes", "--search", "").Expect(2, "--search is empty")
	s.DLQ("ignore", "--yes", "--id", "nope").Expect(2, "nope")
	s.DLQ("show", "nope").Expect(2, "no such letter")
	s.DLQ("ignore").Expect(2, "--yes")
	e2e.EqualList(t, "the statuses", s.Statuses(), "pending")
}

func TestShowHasThePayloadAndEveryAttempt(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := newJob(t, o, e2e.Job{}, orders)
		s.ProduceRecords(
			&kgo.Record{
				Key:     []byte("k1"),
				Value:   []byte(`{"id":1,"qty":null}`),
				Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("\x1b[2J")}},
			},
		)
		s.Run("run").Expect(0)
		id := s.Queue()[0].ID
		s.Act(3, "replay", "--set", "qty=many")
		s.Act(0, "replay", "--id", id, "--payload", writeFile(t, "fixed.json", `{"id":1,"qty":7}`))
		shown := s.DLQ("show", id).
			Expect(0, "partition 0, offset 0", "k1", "trace", `{"id":1,"qty":null}`, `{"id":1,"qty":7}`,
				"failed: NULL_NOT_ALLOWED", "failed (set qty=many): BAD_VALUE", "replayed (payload replaced)")
		if strings.Contains(shown.Stdout, "\x1b") {
			t.Error("a header's escape reaches the terminal")
		}
		expectRows(t, s, "1|NULL|7")
	})
}

func TestExportKeepsTextAsTextAndLeavesTheLetters(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := newJob(t, o, e2e.Job{Env: "job.id = 9007199254740993"}, orders)
		consume(s, `=HYPERLINK("x")`, "@SUM(1,\n2)", `{"id":9223372036854775807,"qty":null}`)

		table, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(s.DLQ("export").Expect(0, "3 exported").Stdout,
			"\uFEFF"))).
			ReadAll()
		must(t, err)
		e2e.Equal(t, "lines", len(table), 4)
		for _, line := range table {
			for _, cell := range line {
				if strings.IndexAny(cell, "=+-@") == 0 {
					t.Errorf("the cell %q is a formula", cell)
				}
			}
		}
		s.DLQ("export", "--json", "--code", "NULL_NOT_ALLOWED").
			Expect(0, "1 exported", "9007199254740993", "9223372036854775807")
		e2e.EqualList(t, "the statuses", s.Statuses(), "pending", "pending", "pending")
	})
}
