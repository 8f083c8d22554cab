//go:build integration

package chaos

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// place is where a source row is in the topic.
type place struct {
	partition, index int
	offset           int64
}

type sourceRow struct {
	ID, Qty, Price int64
	Note           string
}

// verdict is the checker's own reading of the job's rules.
func (r sourceRow) verdict() string {
	switch {
	case r.Qty < 1:
		return "RULE_ERROR"
	case len(r.Note) > 12:
		return "TOO_LONG"
	case r.Price < 0:
		return "CHECK_FAILED"
	}
	return ""
}

// checker works out from the source topic where each row belongs, and compares that with where it is.
type checker struct {
	t               *testing.T
	box             *e2e.Sandbox
	source, letters *tail

	good     map[int64]sourceRow
	bad      map[place]string
	filtered int
	// published holds the error_id of each letter seen on the topic, and redelivered counts its repeats.
	published   map[place]string
	redelivered int
	found       findings
}

// findings are all zero when every promise holds.
type findings struct {
	Lost, Repeated, Altered, FalseLetters int
	// Overtaken counts the times that the group's offset had passed a row whose letter was not yet safe.
	Overtaken int
}

func newChecker(t *testing.T, box *e2e.Sandbox) *checker {
	return &checker{
		t: t, box: box, source: newTail(t, box, box.Name), letters: newTail(t, box, box.LetterTopic),
		good: map[int64]sourceRow{}, bad: map[place]string{}, published: map[place]string{},
	}
}

func (c *checker) note(count *int, format string, args ...any) {
	c.t.Helper()
	const examples = 3
	*count++
	if *count <= examples {
		c.t.Errorf(format, args...)
	}
}

func (c *checker) readSource() {
	c.source.catchUp(func(record *kgo.Record) {
		at := place{partition: int(record.Partition), offset: record.Offset}
		text := record.Value
		if text == nil {
			c.filtered++
			return
		}
		if text[0] != '[' {
			text = bytes.Join([][]byte{{'['}, text, {']'}}, nil)
		}
		var rows []sourceRow
		if json.Unmarshal(text, &rows) != nil {
			c.bad[at] = "MALFORMED"
			return
		}
		for at.index = range rows {
			if r := rows[at.index]; r.verdict() == "" {
				c.good[r.ID] = r
			} else {
				c.bad[at] = r.verdict()
			}
		}
	})
}

func (c *checker) readLetterTopic() {
	c.letters.catchUp(func(record *kgo.Record) {
		var letter e2e.Letter
		if err := json.Unmarshal(record.Value, &letter); err != nil {
			c.t.Fatal(err)
		}
		at := place{partition: letter.Partition, offset: letter.Offset, index: letter.Index}
		switch id, seen := c.published[at]; {
		case c.bad[at] != letter.Code:
			c.note(&c.found.FalseLetters, "the topic has a %s letter for %+v, which should have %q", letter.Code, at, c.bad[at])
		case seen && id != letter.ID:
			c.note(&c.found.Repeated, "the topic has letters for %+v under two ids", at)
		case seen:
			c.redelivered++
		}
		c.published[at] = letter.ID
	})
}

// checkOffsetsFollowLetters may be called at any moment. It reads the offsets first, so whatever they
// have passed must already be in both destinations.
func (c *checker) checkOffsetsFollowLetters() {
	c.t.Helper()
	committed := c.box.Committed()
	c.readSource()
	c.readLetterTopic()
	inTable := c.errorTable()
	for at := range c.bad {
		if at.offset < committed[at.partition] && (c.published[at] == "" || len(inTable[at]) == 0) {
			c.note(&c.found.Overtaken, "the group is at %d, past %+v, whose letter is not yet in both destinations",
				committed[at.partition], at)
		}
	}
}

type storedLetter struct{ id, code string }

func (c *checker) errorTable() map[place][]storedLetter {
	letters := map[place][]storedLetter{}
	c.each(
		"SELECT source_partition, source_offset, source_index, error_id, error_code FROM errors",
		func(rows *sql.Rows) error {
			var at place
			var letter storedLetter
			err := rows.Scan(&at.partition, &at.offset, &at.index, &letter.id, &letter.code)
			letters[at] = append(letters[at], letter)
			return err
		},
	)
	return letters
}

// checkAll is for a job that has caught up and stopped.
func (c *checker) checkAll() {
	c.t.Helper()
	c.checkOffsetsFollowLetters()
	copies := make(map[int64]int, len(c.good))
	c.each("SELECT id, qty, price, note FROM t", func(rows *sql.Rows) error {
		var r sourceRow
		err := rows.Scan(&r.ID, &r.Qty, &r.Price, &r.Note)
		copies[r.ID]++
		if copies[r.ID] > 1 {
			c.note(&c.found.Repeated, "row %d is in the table again", r.ID)
		} else if c.good[r.ID] != r {
			c.note(&c.found.Altered, "the table has %+v, and the topic %+v", r, c.good[r.ID])
		}
		return err
	})
	for id := range c.good {
		if copies[id] == 0 {
			c.note(&c.found.Lost, "row %d is not in the table", id)
		}
	}

	inTable := c.errorTable()
	for at, letters := range inTable {
		if len(letters) > 1 {
			c.note(&c.found.Repeated, "the error table has %d letters for %+v", len(letters), at)
		} else if letters[0].code != c.bad[at] {
			c.note(&c.found.FalseLetters, "the error table has a %s letter for %+v, which should have %q", letters[0].code, at,
				c.bad[at])
		}
	}
	for at := range c.bad {
		if len(inTable[at]) == 0 || c.published[at] != inTable[at][0].id {
			c.note(&c.found.Lost, "bad row %+v has letter %q on the topic and %v in the error table", at, c.published[at],
				inTable[at])
		}
	}

	status := c.box.Status()
	e2e.Equal(c.t, "the ledger", status.Ledger, c.ledger())
	e2e.Equal(c.t, "pending letters", status.PendingLetters, len(c.bad))
	spent := 0
	for _, budget := range status.Budgets {
		spent += budget.Rejected
	}
	e2e.Equal(c.t, "budget spent", spent, len(c.bad))
	e2e.EqualList(c.t, "the group's offsets", c.box.Committed(), c.box.Ends(c.box.Name)...)
}

func (c *checker) ledger() e2e.Ledger {
	return e2e.Ledger{
		Consumed: len(c.good) + c.filtered + len(c.bad),
		Written:  len(c.good),
		Filtered: c.filtered,
		Rejected: len(c.bad),
	}
}

func (c *checker) each(query string, scan func(*sql.Rows) error) {
	c.t.Helper()
	rows, err := c.box.DB.QueryContext(c.t.Context(), query)
	if err != nil {
		c.t.Fatal(err)
	}
	defer rows.Close()
	for err == nil && rows.Next() {
		err = scan(rows)
	}
	if err != nil || rows.Err() != nil {
		c.t.Fatal(query, err, rows.Err())
	}
}

// tail reads a topic from its start, a stretch at a time.
type tail struct {
	t      *testing.T
	box    *e2e.Sandbox
	topic  string
	client *kgo.Client
	next   map[int32]int64
}

func newTail(t *testing.T, box *e2e.Sandbox, topic string) *tail {
	client, err := kgo.NewClient(kgo.SeedBrokers(box.Kafka), kgo.ConsumeTopics(topic),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.MetadataMinAge(100*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return &tail{t: t, box: box, topic: topic, client: client, next: map[int32]int64{}}
}

// catchUp visits every record up to the topic's end as of now.
func (r *tail) catchUp(visit func(*kgo.Record)) {
	ctx, cancel := context.WithTimeout(r.t.Context(), e2e.Patience)
	defer cancel()
	for partition, end := range r.box.Ends(r.topic) {
		for r.next[int32(partition)] < end {
			fetches := r.client.PollFetches(ctx)
			if ctx.Err() != nil {
				r.t.Fatal(fmt.Errorf("reading %s: %w", r.topic, fetches.Err()))
			}
			for _, record := range fetches.Records() {
				r.next[record.Partition] = record.Offset + 1
				visit(record)
			}
		}
	}
}
