//go:build integration

package state

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
)

func TestMain(m *testing.M) { e2e.Main(m, faults.MindTraps) }

const (
	// amountsAreNotStored is the source for the table of balances.
	amountsAreNotStored = "schema = auto, ignore_fields = [amount, at]"
	runningTotal        = "RunningTotal { key_field = account, field = amount, output_field = balance }"
	window              = `Window { key_field = account, time_field = at, size = 1m, allowed_lateness = 10s, start_field = began
		aggregates = [{ function = COUNT, as = payments }, { function = SUM, field = amount, as = total }]`
	// No balance may be negative, so what the sink rejects depends on what it rejected before.
	balances = "CREATE TABLE t (id int NOT NULL, account int NOT NULL, balance int NOT NULL, " +
		"CONSTRAINT covered CHECK (balance >= 0))"
	sums = "CREATE TABLE sums (account int NOT NULL, began varchar(40) NOT NULL, window_end varchar(40), " +
		"payments int NOT NULL, total int NOT NULL)"
)

var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// payment is made some seconds after the epoch.
type payment struct{ id, account, amount, second int }

func (p payment) record(partitions int) *kgo.Record {
	return &kgo.Record{Partition: int32(p.account % partitions), Key: fmt.Append(nil, p.account), Value: fmt.Appendf(
		nil, `{"id":%d,"account":%d,"amount":%d,"at":%q}`, p.id, p.account, p.amount,
		epoch.Add(time.Duration(p.second)*time.Second).Format(time.RFC3339),
	)}
}

func pay(s *e2e.Sandbox, payments ...payment) {
	records := make([]*kgo.Record, len(payments))
	partitions := len(s.Ends(s.Name))
	for i, p := range payments {
		records[i] = p.record(partitions)
	}
	s.ProduceRecords(records...)
}

func newJob(t *testing.T, o e2e.Options, j e2e.Job, statements ...string) *e2e.Sandbox {
	t.Helper()
	s := e2e.New(t, o)
	s.Exec(statements...)
	s.WriteJob(j)
	return s
}

func awaitCaughtUp(t *testing.T, s *e2e.Sandbox) {
	t.Helper()
	e2e.Eventually(t, "the job to catch up", func() bool { return slices.Equal(s.Committed(), s.Ends(s.Name)) })
}

func briefs(s *e2e.Sandbox) (briefs []string) {
	for _, letter := range s.Letters() {
		briefs = append(briefs, letter.Brief())
	}
	return briefs
}
