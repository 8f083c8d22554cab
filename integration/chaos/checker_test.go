//go:build integration

package chaos

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// checker works out from the source topics where each row belongs, and compares that with where it is.
type checker struct {
	t               *testing.T
	box             *e2e.Sandbox
	rowTopic        string
	source, letters *tail
	// complain gets the first few findings of each kind.
	complain func(format string, args ...any)

	want expected
	// ahead has the bad rows that the group's offset had not passed at the last look.
	ahead []place
	// checkedIDs is how many ids of the keyless table have been compared.
	checkedIDs int
	// published holds the error_id of each letter seen on the topic, and redelivered counts its repeats.
	published   map[place]string
	redelivered int
	found       findings
}

// findings are all zero when every promise holds.
type findings struct {
	Lost, Repeated, Altered, FalseLetters int
	// Undeleted counts the keys that are stored, though their last change was a delete.
	Undeleted int
	// Overtaken counts the times that the group's offset had passed a row whose letter was not yet safe.
	Overtaken int
}

func newChecker(t *testing.T, box *e2e.Sandbox, brokers []string, rowTopic, changesTopic string) *checker {
	return &checker{
		t: t, box: box, rowTopic: rowTopic, complain: t.Errorf, published: map[place]string{},
		source: newTail(t, box, brokers, rowTopic, changesTopic), letters: newTail(t, box, brokers, box.LetterTopic),
		want: expected{keyed: map[int64]sourceRow{}, bad: map[place]string{}, open: map[int64]int{}},
	}
}

func (c *checker) note(count *int, format string, args ...any) {
	c.t.Helper()
	const examples = 3
	*count++
	if *count <= examples {
		c.complain(format, args...)
	}
}

func (c *checker) readSource() {
	c.source.catchUp(func(record *kgo.Record) {
		if record.Topic == c.rowTopic {
			c.ahead = append(c.ahead, c.want.addRows(record)...)
		} else {
			c.ahead = append(c.ahead, c.want.addChange(record)...)
		}
	})
}

func (c *checker) readLetterTopic() {
	c.letters.catchUp(func(record *kgo.Record) {
		var letter e2e.Letter
		if err := json.Unmarshal(record.Value, &letter); err != nil {
			c.t.Fatal(err)
		}
		at := place{topicPartition{letter.Topic, int32(letter.Partition)}, letter.Offset, letter.Index}
		if at.offset >= c.source.next[at.topicPartition] { // its message has arrived since the last look
			c.readSource()
		}
		switch id, seen := c.published[at]; {
		case c.want.bad[at] != letter.Code:
			c.note(&c.found.FalseLetters, "the topic has a %s letter for %+v, which should have %q: %s", letter.Code, at,
				c.want.bad[at], letter.Message)
		case seen && id != letter.ID:
			c.note(&c.found.Repeated, "the topic has letters for %+v under two ids, %s and %s", at, id, letter.ID)
		case seen:
			c.redelivered++
		}
		c.published[at] = letter.ID
	})
}

// checkOffsetsFollowLetters may be called at any moment, unless lost commits are still to be written again. It reads
// the offsets first, so whatever they have passed must already be in both destinations.
func (c *checker) checkOffsetsFollowLetters() {
	c.t.Helper()
	committed := groupOffsets(c.t, c.box)
	c.readSource()
	c.readLetterTopic()
	var passed []place
	c.ahead = slices.DeleteFunc(c.ahead, func(at place) bool {
		isPassed := at.offset < committed[at.topicPartition]
		if isPassed {
			passed = append(passed, at)
		}
		return isPassed
	})
	if len(passed) == 0 {
		return
	}
	ids := make([]string, len(passed))
	for i, at := range passed {
		ids[i] = c.published[at]
	}
	inTable := c.errorTable("WHERE error_id IN ('" + strings.Join(ids, "', '") + "')")
	for _, at := range passed {
		if c.published[at] == "" || len(inTable[at]) == 0 {
			c.note(&c.found.Overtaken, "the group is at %d, past %+v, whose letter is %q on the topic and %v in the table",
				committed[at.topicPartition], at, c.published[at], inTable[at])
		}
	}
}

type storedLetter struct{ id, code string }

func (c *checker) errorTable(where string) map[place][]storedLetter {
	letters := map[place][]storedLetter{}
	c.each(
		"SELECT source_topic, source_partition, source_offset, source_index, error_id, error_code FROM errors "+where,
		func(rows *sql.Rows) error {
			var at place
			var letter storedLetter
			err := rows.Scan(&at.topic, &at.partition, &at.offset, &at.index, &letter.id, &letter.code)
			letters[at] = append(letters[at], letter)
			return err
		},
	)
	return letters
}

// checkSoFar is for a job that has caught up. Of the keyless table it compares only the rows that are new since the
// last time; the ledger covers the others.
func (c *checker) checkSoFar() {
	c.t.Helper()
	c.checkOffsetsFollowLetters()
	c.checkInserts(c.checkedIDs)
	c.checkedIDs = len(c.want.inserts)
	c.checkKeyed()
	c.checkErrorTable()
	status := c.box.Status()
	e2e.Equal(c.t, "the ledger", status.Ledger, c.want.ledger())
	e2e.Equal(c.t, "pending letters", status.PendingLetters, len(c.want.bad)-c.want.superseded)
	spent := 0
	for _, budget := range status.Budgets {
		spent += budget.Rejected
	}
	e2e.Equal(c.t, "budget spent", spent, len(c.want.bad))
}

// checkAll is for a job that has caught up and stopped.
func (c *checker) checkAll() {
	c.t.Helper()
	c.checkedIDs = 0
	c.checkSoFar()
	if committed := groupOffsets(c.t, c.box); !maps.Equal(committed, c.source.next) {
		c.t.Errorf("the group is at %v, and the topics end at %v", committed, c.source.next)
	}
}

func (c *checker) checkInserts(firstID int) {
	c.t.Helper()
	seen := make([]bool, len(c.want.inserts))
	c.eachRow(fmt.Sprint("t WHERE id >= ", firstID), func(r sourceRow) {
		switch {
		case r.ID >= int64(len(seen)):
			c.note(&c.found.Altered, "the table has %+v, which is not in the topic", r)
			return
		case seen[r.ID]:
			c.note(&c.found.Repeated, "row %d is in the table again", r.ID)
		case c.want.inserts[r.ID] != r.digest():
			c.note(&c.found.Altered, "the table has %+v, which is no good row of the topic", r)
		}
		seen[r.ID] = true
	})
	for id := firstID; id < len(seen); id++ {
		if c.want.inserts[id] != 0 && !seen[id] {
			c.note(&c.found.Lost, "row %d is not in the table", id)
		}
	}
}

func (c *checker) checkKeyed() {
	c.t.Helper()
	unseen := maps.Clone(c.want.keyed)
	c.eachRow("k", func(r sourceRow) {
		if want, isLive := unseen[r.ID]; !isLive {
			c.note(&c.found.Undeleted, "the keyed table has %+v, which should not be there", r)
		} else if r != want {
			c.note(&c.found.Altered, "the keyed table has %+v, and its last change %+v", r, want)
		}
		delete(unseen, r.ID)
	})
	for _, r := range unseen {
		c.note(&c.found.Lost, "the keyed table lacks %+v", r)
	}
}

func (c *checker) checkErrorTable() {
	c.t.Helper()
	inTable := c.errorTable("")
	for at, letters := range inTable {
		if len(letters) > 1 {
			c.note(&c.found.Repeated, "the error table has %d letters for %+v", len(letters), at)
		} else if letters[0].code != c.want.bad[at] {
			c.note(&c.found.FalseLetters, "the error table has a %s letter for %+v, which should have %q", letters[0].code, at,
				c.want.bad[at])
		}
	}
	for at := range c.want.bad {
		if len(inTable[at]) == 0 || c.published[at] != inTable[at][0].id {
			c.note(&c.found.Lost, "bad row %+v has letter %q on the topic and %v in the error table", at, c.published[at],
				inTable[at])
		}
	}
}

func (c *checker) eachRow(from string, visit func(sourceRow)) {
	c.t.Helper()
	c.each("SELECT id, qty, price, note FROM "+from, func(rows *sql.Rows) error {
		var r sourceRow
		if err := rows.Scan(&r.ID, &r.Qty, &r.Price, &r.Note); err != nil {
			return err
		}
		visit(r)
		return nil
	})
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

// expectToFindTampering shows that the checker can fail. It spoils the tables of a job that has passed.
func (c *checker) expectToFindTampering() {
	c.t.Helper()
	rows := c.box.Rows("SELECT id FROM t ORDER BY id LIMIT 3")
	keys := c.box.Rows("SELECT id FROM k ORDER BY id LIMIT 2")
	letters := c.box.Rows("SELECT error_id FROM errors ORDER BY error_id LIMIT 2")
	deleted := 0
	for c.want.keyed[int64(deleted)] != (sourceRow{}) {
		deleted++
	}
	c.box.Exec(
		"DELETE FROM t WHERE id = "+rows[0],
		"INSERT INTO t (id, qty, price, note) SELECT id, qty, price, note FROM t WHERE id = "+rows[1],
		"UPDATE t SET note = 'Fine' WHERE id = "+rows[2],
		"DELETE FROM k WHERE id = "+keys[0],
		"UPDATE k SET price = price - 1 WHERE id = "+keys[1],
		fmt.Sprintf("INSERT INTO k (id, qty, price, note) VALUES (%d, 1, 1, 'fine')", deleted),
		"DELETE FROM errors WHERE error_id = '"+letters[0]+"'",
		"UPDATE errors SET error_code = 'OTHER' WHERE error_id = '"+letters[1]+"'",
	)
	c.complain = func(string, ...any) {}
	c.ahead = slices.Collect(maps.Keys(c.want.bad))
	c.checkAll()
	e2e.Equal(c.t, "the findings in tables that were tampered with", c.found,
		findings{Lost: 3, Repeated: 1, Altered: 2, FalseLetters: 1, Undeleted: 1, Overtaken: 1})
}
