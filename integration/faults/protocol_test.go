//go:build integration

package faults

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestAStaticMemberThatComesBackReadsANewTopic(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{}, keylessTable)
	source := fmt.Sprintf("schema = auto, kafka.config { group.instance.id = a, session.timeout.ms = %d }",
		2*e2e.Patience.Milliseconds())
	p.WriteJob(e2e.Job{Streaming: true, Source: source})
	p.feed(1)
	p.finish(p.start())

	added := p.Name + "-added"
	p.CreateTopic(added, 1, nil)
	p.Send(&kgo.Record{Topic: added, Value: []byte(p.nextRows(1)[0])})
	p.WriteJob(e2e.Job{Streaming: true, Source: source + fmt.Sprintf(`, topic = "%s,%s"`, p.Name, added)})
	member := p.start()
	e2e.Eventually(t, "the new topic to be read",
		func() bool { return slices.Equal(p.GroupOffsets(p.Group, added), []int64{1}) })
	p.finish(member)
}

func TestAJobRunsOnABrokerThatHasNoTopicIDs(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.MaxVersions(kversion.V2_7_0()))
	must(t, err)
	t.Cleanup(cluster.Close)
	p := newPipeline(t, e2e.Options{Kafka: cluster.ListenAddrs()[0], SQL: e2e.SQLite, NoRedis: true}, keylessTable)
	p.WriteJob(e2e.Job{Streaming: true})
	p.Run("check").Expect(0)
	member := p.start()
	p.feed(3)
	p.awaitCaughtUp()
	member.Stop(syscall.SIGTERM).Expect(0)
	e2e.EqualList(t, "the topic's id", p.Rows("SELECT topic_id FROM spillway_positions"), strings.Repeat("0", 32))
	p.feed(3)
	p.finish(p.start())
}
