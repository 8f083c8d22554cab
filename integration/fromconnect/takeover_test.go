//go:build integration

package fromconnect

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

type takeover struct {
	name, settings string
	// upserts is set if keys repeat and tombstones delete.
	upserts bool
	// rewinds moves the group's offset back, to where a worker that was killed would have left it.
	rewinds bool
}

var takeovers = []takeover{
	{name: "upserts", settings: deleting, upserts: true},
	{name: "inserts", settings: creating},
	{name: "inserts that were not committed", settings: creating + "primary.key.mode=kafka", rewinds: true},
	{name: "upserts that were not committed", settings: deleting, upserts: true, rewinds: true},
}

// stream produces seeded changes, and knows what they leave.
type stream struct {
	broker  *e2e.Broker
	topic   string
	upserts bool
	random  *rand.Rand
	sent    int
	// quantities has each row's, by its id.
	quantities map[int]int
}

const (
	partitions = 3
	keys       = 200
	burst      = 50
)

func (s *stream) send() {
	var records []*kgo.Record
	for range burst {
		s.sent++
		id := s.sent
		if s.upserts {
			id = s.random.IntN(keys)
		}
		m := order(id, "Ann", s.sent)
		// Debezium fails if a tombstone is the first record for its table.
		if _, isStored := s.quantities[id]; isStored && s.random.IntN(5) == 0 {
			m = tombstone(id)
			delete(s.quantities, id)
		} else {
			s.quantities[id] = s.sent
		}
		record := m.record(s.topic)
		record.Partition = int32(id % partitions)
		records = append(records, record)
	}
	s.broker.Send(records...)
}

// takeOver hands a topic from the connector to its job while messages keep coming.
func takeOver(t *testing.T, w worker, server testenv.Server, c takeover) {
	database := e2e.NewDatabase(t, server)
	id := "t" + database.Name[len(database.Name)-8:]
	group := "connect-" + id
	broker := e2e.NewBroker(t, testenv.Kafka(t))
	broker.CreateTopic(id, partitions, nil)
	s := &stream{broker: broker, topic: id, upserts: c.upserts, random: rand.New(rand.NewPCG(1, 2))}
	s.quantities = map[int]int{}
	committed := func() (sum int64) {
		for _, offset := range broker.GroupOffsets(group, id) {
			sum += offset
		}
		return sum
	}

	original := newConnector(t, id, database, c.settings+"\ncollection.name.format=orders\ntopics="+id)
	stop := w.start(t, original)
	e2e.Eventually(t, "the connector to be under way", func() bool {
		w.requireHealth(t, original)
		s.send()
		return committed() >= 4*burst
	})
	described, _ := w.call(t, http.MethodGet, "/connectors/"+id, nil)
	job := w.translate(t, described)
	e2e.Run(t, "check", job).Expect(1, "is not ready; see group")
	s.send()
	stop()
	e2e.Eventually(t, "the connector to leave its group", func() bool {
		s.send()
		return broker.GroupMembers(group) == 0
	})
	if c.rewinds {
		broker.MoveOffset(group, id, broker.GroupOffsets(group, id)[0]/2)
	}
	handedOver := committed()
	e2e.Run(t, "check", job).Expect(0)

	member := e2e.Start(t, e2e.Command{Args: []string{"run", job}})
	e2e.Eventually(t, "the job to be under way", func() bool {
		requireRunning(t, member)
		s.send()
		return committed() >= handedOver+4*burst
	})
	awaitEnd(t, broker, original, []string{id}, func() { requireRunning(t, member) })
	member.Stop(syscall.SIGTERM).Expect(0)

	var want []string
	for id, quantity := range s.quantities {
		want = append(want, fmt.Sprintf("%d|%d", id, quantity))
	}
	got := database.Rows("SELECT id, qty FROM orders")
	slices.Sort(want)
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("the table has %d rows, and should have %d:\n%.300s\n%.300s", len(got), len(want),
			strings.Join(got, " "), strings.Join(want, " "))
	}
	var status e2e.Status
	e2e.Run(t, "status", job, "--json").Expect(0).Decode(&status)
	e2e.Equal(t, "the messages that the job has read", int64(status.Consumed), int64(s.sent)-handedOver)
	e2e.ExpectAgreement(t, job, map[string]int{"orders": burst})
	t.Logf("the connector committed %d messages, and the job the other %d", handedOver, int64(s.sent)-handedOver)
}
