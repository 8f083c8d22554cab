//go:build integration

package faults

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

// replicated is a job whose topic is on brokers 2 and 3, and may elect one that lacks messages.
type replicated struct {
	*pipeline
	mu       sync.Mutex
	webhooks []string
}

// The bad messages of the old log and of the new one have the same offset, and the same timestamp.
const badOffset = 1500

var eventTime = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)

func newReplicated(t *testing.T, cluster *faults.Servers, server testenv.Server, partitions int32) *replicated {
	t.Helper()
	options := e2e.Options{Kafka: cluster.Address("broker1"), SQL: server}
	r := &replicated{pipeline: newPipeline(t, options, "CREATE TABLE t (id int NOT NULL, qty int NOT NULL)")}
	r.Name += "r"
	r.Group += "r"
	r.createTopic(r.Name, partitions, 2, 3)
	r.createTopic(r.LetterTopic, 1, 1)
	return r
}

func (r *replicated) createTopic(name string, partitions int32, replicas ...int32) {
	r.t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	topic.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "unclean.leader.election.enable", Value: new("true")}}
	for partition := range partitions {
		assignment := kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: partition, Replicas: replicas}
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, assignment)
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(r.t.Context(), r.Client)
	must(r.t, err)
	must(r.t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	e2e.Eventually(r.t, "the topic", func() bool { return len(r.Ends(name)) == int(partitions) })
}

func (r *replicated) writeJob(streaming bool) {
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body) // one that is cut short fails the test later
		r.mu.Lock()
		defer r.mu.Unlock()
		r.webhooks = append(r.webhooks, string(body))
	}))
	r.t.Cleanup(receiver.Close)
	r.WriteJob(e2e.Job{Streaming: streaming, Env: fmt.Sprintf("notify { webhook { url = %q } }", receiver.URL)})
}

func (r *replicated) truncationsTold() (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, body := range r.webhooks {
		count += strings.Count(body, `"event":"truncated"`)
	}
	return count
}

// send fills some offsets of each partition. The ids are unique to the partition and the log.
func (r *replicated) send(log, from, to int) {
	r.t.Helper()
	producer, err := kgo.NewClient(kgo.SeedBrokers(r.Kafka), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(r.t, err)
	defer producer.Close()
	var records []*kgo.Record
	for partition := range r.Ends(r.Name) {
		for offset := from; offset < to; offset++ {
			qty := "1"
			if offset == badOffset {
				qty = "null"
			}
			value := fmt.Appendf(nil, `{"id":%d,"qty":%s}`, log*100_000+partition*10_000+offset, qty)
			records = append(records,
				&kgo.Record{Topic: r.Name, Partition: int32(partition), Value: value, Timestamp: eventTime})
		}
	}
	must(r.t, producer.ProduceSync(r.t.Context(), records...).FirstErr())
}

func (r *replicated) awaitReplicas(leader int32, inSync int) {
	r.t.Helper()
	e2e.Eventually(r.t, fmt.Sprintf("leader %d with %d replicas in sync", leader, inSync), func() bool {
		topics, err := r.Admin.ListTopics(r.t.Context(), r.Name)
		ready := err == nil && len(topics[r.Name].Partitions) > 0
		for _, partition := range topics[r.Name].Partitions {
			ready = ready && partition.Leader == leader && len(partition.ISR) == inSync
		}
		return ready
	})
}

// expectBothLogs checks a job whose logs were cut from 2000 to 1000, and then grew to an end.
func (r *replicated) expectBothLogs(end int, log string) {
	r.t.Helper()
	const lost = "offsets 1000 to 1999"
	partitions := len(r.Ends(r.Name))
	e2e.Contains(r.t, "the log", log, lost)
	e2e.Contains(r.t, "the status", strings.Join(r.Status().Warnings, "\n"), lost, "Kafka no longer has")
	e2e.Equal(r.t, "notifications", r.truncationsTold(), partitions)
	e2e.Equal(r.t, "entries of the activity log",
		len(r.Rows("SELECT 1 FROM spillway_activity WHERE note LIKE '%"+lost+"%'")), partitions)

	letters := r.Queue()
	if len(letters) != 2*partitions {
		r.t.Fatalf("%d letters are pending, for %d partitions", len(letters), partitions)
	}
	e2e.Equal(r.t, "letters with ids of their own", len(r.Letters()), 2*partitions)
	first := slices.MinFunc(letters[:2], func(a, b e2e.Queued) int { return strings.Compare(a.ID, b.ID) })
	e2e.Contains(r.t, "the letter whose id sorts first", string(first.Value), `"id":101500`)
	e2e.Equal(r.t, "replayed letters", r.Act(0, "replay", "--set", "qty=1").Replayed, 2*partitions)
	rows := partitions * (2000 + end - 1000)
	e2e.EqualList(r.t, "rows, and distinct rows", r.Rows("SELECT COUNT(*), COUNT(DISTINCT id) FROM t"),
		fmt.Sprintf("%d|%[1]d", rows))
}

func TestAnUncleanLeaderElection(t *testing.T) {
	t.Parallel()
	cluster := faults.StartServers(t, "broker1", "broker2", "broker3")
	servers := testenv.SQLServers(t)
	running := newReplicated(t, cluster, servers[0], 2)
	frozen := newReplicated(t, cluster, servers[len(servers)-1], 1)
	stopped := newReplicated(t, cluster, servers[len(servers)-1], 1)
	short := newReplicated(t, cluster, e2e.SQLite, 1)
	bookless := newReplicated(t, cluster, e2e.SQLite, 1)
	jobs := []*replicated{running, frozen, stopped, short, bookless}
	running.writeJob(true)
	frozen.writeJob(true)
	stopped.writeJob(false)
	short.writeJob(false)
	must(t, os.WriteFile(bookless.JobFile, []byte(bookless.consoleJob("BATCH", "")), 0o600))

	members := []*e2e.Process{running.start(), running.start(), frozen.start()}
	for _, r := range jobs {
		r.awaitReplicas(2, 2)
		r.send(1, 0, 1000)
	}
	cluster.Stop("broker3")
	for _, r := range jobs {
		r.awaitReplicas(2, 1)
		r.send(1, 1000, 2000)
	}
	for _, r := range []*replicated{stopped, short, bookless} {
		r.Run("run").Expect(0)
	}
	running.awaitCaughtUp()
	frozen.awaitCaughtUp()
	members[2].Signal(syscall.SIGSTOP)

	cluster.Kill("broker2")
	cluster.Start("broker3")
	for _, r := range jobs {
		r.awaitReplicas(3, 1)
		if r != short {
			r.send(2, 1000, 2500)
		}
	}
	members[2].Signal(syscall.SIGCONT)

	stopped.Run("check").Expect(0, "offsets 1000 to 1999")
	stopped.expectBothLogs(2500, stopped.Run("run").Expect(0).Stderr)

	// This log is still shorter than the job's position.
	log := short.Run("run").Expect(0).Stderr
	short.send(2, 1000, 1600)
	short.Run("run").Expect(0)
	short.expectBothLogs(1600, log)

	printed := bookless.Run("run").Expect(0, "offsets 1000 to 1999").Stdout
	e2e.Equal(t, "rows of a job that has no database", strings.Count(printed, "\n"), 1500)

	for r, members := range map[*replicated][]*e2e.Process{running: members[:2], frozen: members[2:]} {
		r.awaitCaughtUp()
		var log strings.Builder
		for _, member := range members {
			log.WriteString(member.Stop(syscall.SIGTERM).Expect(0).Stderr)
		}
		r.expectBothLogs(2500, log.String())
	}
}

func TestACleanLeaderElectionRepeatsNothing(t *testing.T) {
	t.Parallel()
	p, cluster := faultyBroker(t)
	p.WriteJob(e2e.Job{Streaming: true})
	member := p.start()
	for range 3 {
		p.feed(10)
		p.awaitCaughtUp()
		cluster.ShufflePartitionLeaders()
	}
	p.feed(10)
	p.finish(member)
	cluster.ShufflePartitionLeaders()
	p.feed(10)
	p.finish(p.start())
	e2e.Equal(t, "entries of the activity log", p.Count("spillway_activity"), 0)
}

func TestATopicIDOfZerosIsNoOtherTopic(t *testing.T) {
	t.Parallel()
	p := afterARun(t)
	p.Exec("UPDATE spillway_positions SET topic_id = '" + strings.Repeat("0", 32) + "'") // as an old broker gives it
	p.feed(2)
	p.Run("check").Expect(0)
	p.Run("run").Expect(0)
	p.expectEveryRowOnce()

	p.recreateTopic()
	p.feed(8)
	p.expectRefusal("made again")
}
