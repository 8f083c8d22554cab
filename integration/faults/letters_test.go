//go:build integration

package faults

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

// overflow returns a running job whose dead-letter topic refuses every letter, and whose queue is over its capacity.
func overflow(t *testing.T, policy, env string) (*pipeline, *e2e.Process) {
	p := newPipeline(t, e2e.Options{}, keylessTable)
	p.CreateTopic(p.LetterTopic, 1, map[string]string{"max.message.bytes": "80"})
	p.WriteJob(e2e.Job{
		Streaming: true, Sink: "table = t, batch_size = 2",
		Env: "error_handler { queue_capacity = 3, queue_overflow_policy = " + policy + " }\n" + env,
	})
	member := p.start()
	p.feed(1)
	p.feedBad(40)
	p.feed(1)
	return p, member
}

func (p *pipeline) healLetterTopic() { p.SetTopicConfig(p.LetterTopic, "max.message.bytes", "1000000") }

func TestAFullQueueUnderFail(t *testing.T) {
	t.Parallel()
	p, member := overflow(t, "FAIL", "")
	member.Wait().Expect(1, "queue_capacity", p.LetterTopic)
	e2e.EqualList(t, "the group's offsets", p.Committed(), 1)
	p.healLetterTopic()
	p.finish(p.start())
}

func TestAFullQueueUnderBlock(t *testing.T) {
	t.Parallel()
	p, member := overflow(t, "BLOCK", "")
	if status := p.awaitStall(p.LetterTopic); status.Rejected > 3+2 {
		t.Errorf("%d letters wait in a queue of 3, with batches of 2", status.Rejected)
	}
	e2e.EqualList(t, "the group's offsets", p.Committed(), 1)
	p.healLetterTopic()
	p.finish(member)
}

func TestBlockingEndsWithTheOutageTimeout(t *testing.T) {
	t.Parallel()
	p, member := overflow(t, "BLOCK", "outage_timeout = 3s")
	member.Wait().Expect(1, "outage_timeout", p.LetterTopic)
}

func TestAFullQueueUnderDrop(t *testing.T) {
	t.Parallel()
	p, member := overflow(t, "DROP", "")
	e2e.Eventually(t, "all but the newest letters to be passed",
		func() bool { return p.Count("t") == 2 && p.Committed()[0] == 38 })
	p.healLetterTopic()
	p.awaitCaughtUp()
	member.Stop(syscall.SIGTERM).Expect(0)
	status := p.Status()
	e2e.Equal(t, "letters stored", status.PendingLetters, 40)
	e2e.Equal(t, "letters dropped", status.DroppedLetters, 37)
	e2e.Equal(t, "letters on the topic", len(p.Letters()), 3)
	e2e.Equal(t, "letters in the table", p.Count("errors"), 40)
}

func TestWhatDropSparesOfATransactionIsPublishedByTheNextMember(t *testing.T) {
	t.Parallel()
	for _, server := range testenv.SQLServers(t) {
		t.Run(server.Name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, e2e.Options{SQL: server}, keylessTable)
			p.CreateTopic(p.LetterTopic, 1, map[string]string{"max.message.bytes": "80"})
			p.WriteJob(e2e.Job{Streaming: true, Env: "error_handler { queue_capacity = 300, queue_overflow_policy = DROP }"})
			p.feedBad(700)
			member := p.start()
			e2e.Eventually(t, "the oldest letters to be dropped", func() bool { return p.Committed()[0] == 400 })
			member.Stop(syscall.SIGKILL)
			status := p.Status()
			e2e.Equal(t, "letters dropped", status.DroppedLetters, 400)
			e2e.Equal(t, "letters waiting", status.Unpublished, 300)

			p.healLetterTopic()
			member = p.start()
			p.awaitCaughtUp()
			member.Stop(syscall.SIGTERM).Expect(0)
			letters := p.Letters()
			e2e.Equal(t, "letters on the topic", len(letters), 300)
			e2e.Equal(t, "the first one's offset", letters[0].Offset, 400)
			e2e.Equal(t, "the outbox", p.Count("spillway_parcels"), 0)
		})
	}
}

func TestARemoteErrorTableThatIsDownHoldsTheOffset(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{}, keylessTable)
	proxy := faults.NewProxy(t, p.Address)
	remote := *p.Database
	remote.Address = proxy.Address()
	p.WriteJob(e2e.Job{Streaming: true, Env: "error_handler { sink { " + remote.Connection("") + " } }"})
	member := p.start()
	proxy.Refuse(true)
	p.feed(2)
	p.feedBad(1)
	p.feed(2)
	p.awaitStall("publish SINK dead letters")
	e2e.Eventually(t, "the good rows", func() bool { return p.Count("t") == 4 && p.Committed()[0] >= 2 })
	e2e.EqualList(t, "the group's offsets", p.Committed(), 2)
	proxy.Refuse(false)
	p.finish(member)
}

func TestNoMessageBreaksTheErrorPath(t *testing.T) {
	t.Parallel()
	for _, server := range testenv.MySQLFamily(t) {
		t.Run(server.Name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(
				t,
				e2e.Options{SQL: server},
				keylessTable,
				"CREATE TABLE errors (error_id char(32), error_message varchar(20), error_field varchar(5), "+
					"original_data varchar(50)) CHARACTER SET latin1",
			)
			p.CreateTopic(p.LetterTopic, 1, map[string]string{"max.message.bytes": "20000"})
			noise := make([]byte, 300_000)
			_, _ = rand.Read(noise)
			messages := [][]byte{
				[]byte("\x00"), []byte("\xff\xfe\x00'"), []byte(`{"id":"\u0000"}`), []byte(`{"id":"😀'); --"}`),
				[]byte(`{"id":1,"\u0000😀":1}`), []byte(`{"id":"` + base64.StdEncoding.EncodeToString(noise) + `"}`), noise,
			}
			lastYear := time.Now().AddDate(-1, 0, 0)
			for _, message := range messages {
				p.ProduceRecords(
					&kgo.Record{
						Key:       []byte("\x00\xff"),
						Value:     message,
						Timestamp: lastYear,
						Headers:   []kgo.RecordHeader{{Key: "\xff"}},
					},
				)
			}
			p.bad = len(messages)
			p.feed(1)
			p.WriteJob(
				e2e.Job{Source: "schema = auto, unknown_fields = reject", Env: "error_handler { include_stacktrace = true }"},
			)
			began := time.Now().Add(-time.Second)
			p.Run("run").Expect(0)
			p.expectEveryRowOnce()
			for i, letter := range p.Letters() {
				large := len(messages[i]) > 20000
				if letter.Truncated != large || !large && !bytes.Equal(letter.Value, messages[i]) {
					t.Errorf("letter %d: truncated %v, with %d of %d bytes", i, letter.Truncated, len(letter.Value), len(messages[i]))
				}
			}
			for _, record := range p.Read(p.LetterTopic) {
				if record.Timestamp.Before(began) {
					t.Errorf("a letter is stamped %s, so it could expire at once", record.Timestamp)
				}
			}
		})
	}
}

func testMessageLargerThanAPacket(p *pipeline) {
	message := fmt.Sprintf(`{"id":0,"s":"%s"}`, strings.Repeat("'", 400_000))
	p.Produce(message)
	p.bad++
	p.feed(1)
	p.WriteJob(e2e.Job{Env: "error_handler { original_data_max_length = 1000000 }"})
	p.Run("run").Expect(0)
	p.expectEveryRowOnce()
	e2e.Equal(p.t, "the letter", p.Letters()[0].Brief(), "0 SINK TOO_LARGE")
	e2e.EqualList(p.t, "the bytes kept", p.Rows("SELECT SUM(LENGTH(bytes)) FROM spillway_messages"),
		fmt.Sprint(len(message)))
}
