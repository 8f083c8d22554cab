//go:build integration

package budgets

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

const (
	keylessTable = "CREATE TABLE t (id int NOT NULL)"
	good, bad    = `{"id":1}`, `{"id":null}`
)

func times(count int, message string) []string { return slices.Repeat([]string{message}, count) }

// group is a streaming job's members, each of which owns partitions.
type group struct {
	*e2e.Sandbox
	t       *testing.T
	members []*e2e.Process
}

func startGroup(t *testing.T, o e2e.Options, members int, j e2e.Job) *group {
	t.Helper()
	o.Partitions = members
	j.Streaming = true
	g := &group{Sandbox: e2e.New(t, o), t: t}
	g.Exec(keylessTable)
	g.WriteJob(j)
	for range members {
		g.members = append(g.members, g.StartMember())
	}
	e2e.Eventually(t, "each member to own a partition", func() bool {
		return g.Count("spillway_positions") == members &&
			len(g.Rows("SELECT DISTINCT owner FROM spillway_positions WHERE owner <> ''")) == members
	})
	return g
}

func (g *group) awaitCaughtUp() {
	g.t.Helper()
	e2e.Eventually(g.t, "the job to catch up", func() bool { return slices.Equal(g.Committed(), g.Ends(g.Name)) })
}

// awaitPause returns the status once every member has paused.
func (g *group) awaitPause() e2e.Status {
	g.t.Helper()
	for _, member := range g.members {
		e2e.Eventually(g.t, "a member to pause", func() bool { return strings.Contains(member.Log(), "paused until") })
	}
	status := g.Status()
	e2e.Equal(g.t, "the state", status.State, "paused")
	return status
}

func (g *group) stop() {
	g.t.Helper()
	for _, member := range g.members {
		member.Stop(syscall.SIGTERM).Expect(0)
	}
}
