//go:build integration

package faults

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestARollingRestartWithMoreMembersThanPartitions(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{Partitions: 2}, keylessTable)
	p.WriteJob(e2e.Job{Streaming: true, Sink: "table = t, batch_size = 50"})
	members := []*e2e.Process{p.start(), p.start(), p.start()}
	e2e.Equal(t, "members", p.Status().Members, 3)
	for i := range members {
		p.feed(2000)
		p.feedBad(5)
		members[i].Stop(syscall.SIGTERM).Expect(0)
		members[i] = p.start()
	}
	p.finish(members...)
}

func (p *pipeline) claims() []string {
	return p.Rows("SELECT partition_id, owner, owner_epoch FROM spillway_positions ORDER BY 1")
}

func inBoth(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(claim string) bool { return !slices.Contains(b, claim) })
}

func TestAJoiningMemberTakesOnlyItsShare(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{Partitions: 4}, keylessTable)
	p.WriteJob(e2e.Job{Streaming: true})
	first := p.start()
	p.feed(100)
	p.awaitCaughtUp()
	before := p.claims()
	second := p.start()
	p.awaitOwners(2)
	p.feed(100)
	p.awaitCaughtUp()
	e2e.Equal(t, "partitions that were left undisturbed", len(inBoth(before, p.claims())), 2)
	p.finish(first, second)
}

func TestAStaticMemberComesBackToItsPartitions(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{Partitions: 4}, keylessTable)
	p.WriteJob(
		e2e.Job{
			Streaming: true,
			Source:    "schema = auto, kafka.config { group.instance.id = ${INSTANCE}, session.timeout.ms = 60000 }",
		},
	)
	a := p.start("INSTANCE=a")
	b := p.start("INSTANCE=b")
	p.awaitOwners(2)
	p.feed(100)
	p.awaitCaughtUp()
	before := p.claims()

	b.Kill()
	p.feed(100)
	b = p.start("INSTANCE=b")
	p.awaitCaughtUp()
	e2e.Equal(t, "partitions that were left undisturbed", len(inBoth(before, p.claims())), 2)
	e2e.Equal(t, "assignments of the other member", strings.Count(a.Log(), "partitions assigned"), 1)

	usurper := p.start("INSTANCE=b")
	b.Wait().Expect(1, "group.instance.id")
	p.feed(100)
	p.WriteJob(e2e.Job{Streaming: true})
	p.finish(a, usurper)
}

func TestPartitionsAddedWhileRunningAreReadFromTheirStart(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{}, keylessTable)
	p.WriteJob(
		e2e.Job{Streaming: true, Source: "schema = auto, start_mode = latest, partition-discovery.interval-millis = 1000"},
	)
	member := p.start()
	_, err := p.Admin.UpdatePartitions(t.Context(), 3, p.Name)
	must(t, err)
	e2e.Eventually(t, "the new partitions", func() bool { return len(p.Ends(p.Name)) == 3 })
	p.Client.PurgeTopicsFromProducing(p.Name)
	for i, message := range p.nextRows(9) {
		p.ProduceRecords(&kgo.Record{Partition: int32(i % 3), Value: []byte(message)})
	}
	p.finish(member)
}

func TestASlowPartitionHoldsUpNeitherTheOthersNorARebalance(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{Partitions: 2}, "CREATE TABLE t (id int PRIMARY KEY)")
	p.WriteJob(e2e.Job{Streaming: true})
	first := p.start()
	p.awaitOwners(1)
	_, release := p.hold("INSERT INTO t VALUES (1)")
	// Enough waits behind the locked row to fill its worker's queue.
	var records []*kgo.Record
	for _, message := range p.nextRows(3000) {
		records = append(records, &kgo.Record{Value: []byte(message + strings.Repeat(" ", 10_000))})
	}
	p.ProduceRecords(records...)
	p.awaitStall("Lock wait timeout")
	p.ProduceRecords(&kgo.Record{Partition: 1, Value: []byte(p.nextRows(1)[0])})
	e2e.Eventually(t, "the other partition to go on", func() bool { return p.Committed()[1] == 1 })

	second := p.start()
	p.awaitLog(first, "partitions revoked")
	e2e.Equal(t, "members", p.GroupMembers(p.Group), 2)
	release()
	p.finish(first, second)
}

func TestADatabaseOutageCostsNoMemberItsPlace(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{Partitions: 4}, keylessTable)
	proxy := p.throughProxy()
	p.WriteJob(
		e2e.Job{
			Streaming: true,
			Source:    "schema = auto, kafka.config { session.timeout.ms = 3000, max.poll.interval.ms = 5000 }",
		},
	)
	stays := p.start()
	dies := p.start()
	p.awaitOwners(2)
	before := p.DescribeGroup(p.Group).Members

	proxy.Refuse(true)
	p.feed(100)
	p.awaitStall("connect to")
	// The group drops a dead member only after a whole session, so the outage is longer than one.
	dies.Kill()
	var group kadm.DescribedGroup
	e2e.Eventually(t, "the survivor to be given every partition", func() bool {
		group = p.DescribeGroup(p.Group)
		return group.State == "Stable" && len(group.Members) == 1 && len(group.AssignedPartitions()[p.Name]) == 4
	})
	if id := group.Members[0].MemberID; id != before[0].MemberID && id != before[1].MemberID {
		t.Errorf("the survivor had to join again, as %s", id)
	}
	proxy.Refuse(false)
	p.finish(stays)
}

func TestParallelismBoundsTheConnections(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{Partitions: 32}, keylessTable)
	p.useOrdinaryUser()
	p.Exec("ALTER USER " + p.User + " WITH MAX_USER_CONNECTIONS 3")
	p.WriteJob(e2e.Job{Env: "parallelism = 3", Sink: "table = t, batch_size = 100"})
	p.feed(6400)
	p.feedBad(64)
	if log := p.Run("run").Expect(0).Stderr; strings.Contains(log, "max_user_connections") {
		t.Errorf("the server had to refuse a connection:\n%s", log)
	}
	p.expectEveryRowOnce()
}

// Partition 0 ends in an aborted transaction, 1 has been compacted, 2 is empty and 3 has been emptied.
func TestABatchRunEndsOnEveryMember(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{Partitions: 4, TopicConfigs: map[string]string{
		"cleanup.policy": "compact,delete", "segment.ms": "1", "min.cleanable.dirty.ratio": "0",
	}}, keylessTable)
	record := func(partition int32, key, value string) *kgo.Record {
		return &kgo.Record{Topic: p.Name, Partition: partition, Key: []byte(key), Value: []byte(value)}
	}
	for range 5 {
		p.ProduceRecords(record(1, "replaced", `{"id":-1}`), record(3, "deleted", `{"id":-1}`))
	}
	p.DeleteRecords(p.Name, 3, 5)
	p.ProduceRecords(record(1, "replaced", p.nextRows(1)[0]))
	// Only a closed segment is compacted, and only a later record closes one.
	e2e.Eventually(t, "compaction", func() bool {
		message := p.nextRows(1)[0]
		p.ProduceRecords(record(1, message, message))
		return p.FirstOffset(p.Name, 1) == 5
	})
	producer, err := kgo.NewClient(kgo.SeedBrokers(p.Kafka), kgo.TransactionalID(p.Name),
		kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(t, err)
	defer producer.Close()
	for i, message := range []string{p.nextRows(1)[0], `{"id":-1}`} {
		must(t, producer.BeginTransaction())
		must(t, producer.ProduceSync(t.Context(), record(0, message, message)).FirstErr())
		must(t, producer.EndTransaction(t.Context(), i == 0))
	}
	e2e.Eventually(t, "the last marker", func() bool { return p.Ends(p.Name)[0] == 4 })

	p.WriteJob(e2e.Job{})
	for range 2 { // the second run has nothing to do
		var members []*e2e.Process
		for range 5 {
			members = append(members, p.StartMember())
		}
		for _, member := range members {
			member.Wait().Expect(0)
		}
		p.finish()
	}
}
