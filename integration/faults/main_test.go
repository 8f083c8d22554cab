//go:build integration

package faults

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
)

func TestMain(m *testing.M) { e2e.Main(m, faults.MindTraps, plantBug) }

// The table has no key, so that a repeated row shows.
const keylessTable = "CREATE TABLE t (id int NOT NULL)"

// pipeline is a job that is fed numbered rows, and knows what must come of them.
type pipeline struct {
	*e2e.Sandbox
	t         *testing.T
	good, bad int
}

func newPipeline(t *testing.T, o e2e.Options, statements ...string) *pipeline {
	t.Helper()
	p := &pipeline{Sandbox: e2e.New(t, o), t: t}
	p.Exec(statements...)
	return p
}

func (p *pipeline) nextRows(count int) []string {
	messages := make([]string, count)
	for i := range messages {
		p.good++
		messages[i] = fmt.Sprintf(`{"id":%d}`, p.good)
	}
	return messages
}

func (p *pipeline) feed(rows int) { p.Produce(p.nextRows(rows)...) }

func (p *pipeline) feedBad(rows int) {
	p.bad += rows
	p.Produce(slices.Repeat([]string{`{"id":"no number"}`}, rows)...)
}

// start starts a member and waits until it has joined.
func (p *pipeline) start(env ...string) *e2e.Process {
	p.t.Helper()
	member := p.StartMember(env...)
	e2e.Eventually(p.t, "a member to join", func() bool {
		if member.Exited() {
			p.t.Fatalf("the member exited with %d", member.Wait().Exit)
		}
		return p.Count("spillway_members") > 0 &&
			len(p.Rows(fmt.Sprintf("SELECT 1 FROM spillway_members WHERE joined = 1 AND member_id LIKE '%%-%d-%%'",
				member.Pid()))) == 1
	})
	return member
}

func (p *pipeline) awaitCaughtUp() {
	p.t.Helper()
	e2e.Eventually(p.t, "the job to catch up", func() bool { return slices.Equal(p.Committed(), p.Ends(p.Name)) })
}

func (p *pipeline) awaitOwners(count int) {
	p.t.Helper()
	e2e.Eventually(p.t, fmt.Sprint(count, " owners"), func() bool {
		return len(
			p.Rows("SELECT DISTINCT owner FROM spillway_positions WHERE owner IN (SELECT member_id FROM spillway_members)"),
		) == count
	})
}

// awaitStall returns the status once it blames one of the causes.
func (p *pipeline) awaitStall(causes ...string) (status e2e.Status) {
	p.t.Helper()
	e2e.Eventually(p.t, fmt.Sprintf("a stall because of %q", causes), func() bool {
		status = p.Status()
		return status.State == "stalled" &&
			slices.ContainsFunc(causes, func(cause string) bool { return strings.Contains(status.Reason, cause) })
	})
	return status
}

func (p *pipeline) awaitLog(member *e2e.Process, words string) {
	p.t.Helper()
	e2e.Eventually(p.t, "the log to say "+words, func() bool { return strings.Contains(member.Log(), words) })
}

// finish stops the members once they have caught up, and accounts for every row.
func (p *pipeline) finish(members ...*e2e.Process) {
	p.t.Helper()
	p.awaitCaughtUp()
	for _, member := range members {
		member.Stop(syscall.SIGTERM).Expect(0)
	}
	p.expectEveryRowOnce()
}

func (p *pipeline) expectEveryRowOnce() {
	p.t.Helper()
	e2e.EqualList(p.t, "rows, and distinct rows", p.Rows("SELECT COUNT(*), COUNT(DISTINCT id) FROM t"),
		fmt.Sprintf("%d|%[1]d", p.good))
	e2e.Equal(p.t, "letters on the topic", len(p.Letters()), p.bad)
	e2e.Equal(p.t, "letters in the table", p.Count("errors"), p.bad)
	status := p.Status()
	e2e.Equal(p.t, "the ledger", status.Ledger, e2e.Ledger{Consumed: p.good + p.bad, Written: p.good, Rejected: p.bad})
	var inserts, rejections int
	for _, table := range status.Tables {
		inserts += table.Inserts
		rejections += table.Rejections
	}
	e2e.Equal(p.t, "the tables' inserts", inserts, p.good)
	e2e.Equal(p.t, "the tables' rejections", rejections, p.bad)
}

// useOwnUser makes the job log in as a new user, who has no privilege yet.
func (p *pipeline) useOwnUser() {
	p.t.Helper()
	p.User = p.Name
	p.Password = rand.Text()
	p.Exec(fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", p.User, p.Password))
	p.t.Cleanup(func() {
		_, err := p.DB.ExecContext(context.Background(), "DROP USER "+p.Name)
		must(p.t, err)
	})
}

// throughProxy makes the job reach its database through a proxy.
func (p *pipeline) throughProxy() *faults.Proxy {
	proxy := faults.NewProxy(p.t, p.Address)
	p.Address = proxy.Address()
	return proxy
}

// hold runs statements in a transaction that stays open until release is called.
func (p *pipeline) hold(statements ...string) (more func(string), release func()) {
	p.t.Helper()
	tx, err := p.DB.BeginTx(p.t.Context(), nil)
	must(p.t, err)
	more = func(statement string) {
		_, err := tx.ExecContext(p.t.Context(), statement)
		must(p.t, err)
	}
	for _, statement := range statements {
		more(statement)
	}
	return more, func() { must(p.t, tx.Rollback()) }
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
