//go:build integration

package notify

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

const (
	keylessTable = "CREATE TABLE t (id int NOT NULL)"
	// payload is in every bad row, and must be in no message.
	payload   = "a-customers-name"
	good, bad = `{"id":1}`, `{"id":"` + payload + `"}`
)

func times(count int, message string) []string { return slices.Repeat([]string{message}, count) }

// group is a job that posts to a receiver, and its members.
type group struct {
	*e2e.Sandbox
	*receiver
	t          *testing.T
	partitions int
	members    []*e2e.Process
}

func newGroup(t *testing.T, o e2e.Options, partitions int) *group {
	t.Helper()
	o.Partitions = partitions
	g := &group{Sandbox: e2e.New(t, o), receiver: newReceiver(t), t: t, partitions: partitions}
	g.Exec(keylessTable)
	return g
}

func (g *group) writeJob(j e2e.Job) {
	j.Env += fmt.Sprintf("\nnotify { console_url = \"http://localhost:7745\", stall_after = 2s, webhook { url = %q } }",
		g.url)
	g.WriteJob(j)
}

// start starts a streaming member for each partition.
func (g *group) start(j e2e.Job) {
	g.t.Helper()
	j.Streaming = true
	g.members = nil
	g.writeJob(j)
	for range g.partitions {
		g.members = append(g.members, g.StartMember())
	}
	for _, member := range g.members {
		e2e.Eventually(g.t, "each member to own a partition", func() bool {
			return slices.Contains(g.Tables(), "spillway_format") &&
				len(g.Rows(fmt.Sprintf("SELECT 1 FROM spillway_positions WHERE owner LIKE '%%-%d-%%'", member.Pid()))) == 1
		})
	}
}

func (g *group) awaitCaughtUp() {
	g.t.Helper()
	e2e.Eventually(g.t, "the job to catch up", func() bool { return slices.Equal(g.Committed(), g.Ends(g.Name)) })
}

// stop ends the members, and then expects these to be all that was stored and received.
func (g *group) stop(events ...string) {
	g.t.Helper()
	for _, member := range g.members {
		if !member.Exited() {
			member.Stop(syscall.SIGTERM).Expect(0)
		}
		if strings.Contains(member.Log(), hookSecret) {
			g.t.Errorf("the log has the webhook's URL:\n%s", member.Log())
		}
	}
	e2e.EqualList(g.t, "the events", g.events(), events...)
	e2e.EqualList(
		g.t,
		"the deliveries",
		g.Rows("SELECT state FROM spillway_deliveries WHERE channel = 'webhook'"),
		times(len(events), "delivered")...)
}
