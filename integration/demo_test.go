//go:build integration

package integration_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

// Under the race detector SQLite is too slow for the default.
const demoOrders = 2000

// startDemo also checks, when the test ends, that the demo has left no file behind.
func startDemo(t *testing.T, flags ...string) *e2e.Process {
	t.Helper()
	folder := t.TempDir()
	t.Cleanup(func() {
		if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
			t.Errorf("the demo has left %v (%v)", left, err)
		}
	})
	return e2e.Start(
		t,
		e2e.Command{
			Args: append([]string{"demo", "--orders", fmt.Sprint(demoOrders)}, flags...),
			Dir:  folder,
			Env:  []string{"TMPDIR=" + folder},
		},
	)
}

func TestDemoEndsWithTheLedgerAndWhatToTry(t *testing.T) {
	t.Parallel()
	result := startDemo(t).Wait().Expect(0)
	e2e.Contains(t, "the progress", result.Stderr, "100%")
	e2e.Contains(t, "the summary", result.Stdout, "2,000 consumed = ", "MALFORMED", "RULE_ERROR", "DUPLICATE_KEY",
		"rows checked: all agree", "demo --keep", "init --help")
}

func TestDemoInJSONAccountsForEveryOrder(t *testing.T) {
	t.Parallel()
	var summary struct {
		e2e.Status
		Causes []struct {
			Letters int
			Stage   string
		}
		Verify struct{ Checked, Missing, Different, Extra int }
	}
	startDemo(t, "--json").Wait().Expect(0).Decode(&summary)
	e2e.Equal(t, "consumed", summary.Consumed, demoOrders)
	e2e.Equal(t, "the rows' outcomes", summary.Written+summary.Filtered+summary.Rejected, demoOrders)
	e2e.Equal(t, "pending letters", summary.PendingLetters, summary.Rejected)
	e2e.Equal(t, "rows checked", summary.Verify.Checked, summary.Written)
	e2e.Equal(t, "findings", summary.Verify.Missing+summary.Verify.Different+summary.Verify.Extra, 0)
	e2e.Equal(t, "verified tables", len(summary.Verifications), 1)
	letters := map[string]int{}
	for _, cause := range summary.Causes {
		letters[cause.Stage] += cause.Letters
	}
	e2e.Equal(t, "stages with letters", len(letters), 3)
	e2e.Equal(t, "letters by cause", letters["SOURCE"]+letters["TRANSFORM"]+letters["SINK"], summary.Rejected)
}

func TestTheMirrorDemoMakesAndChangesItsTables(t *testing.T) {
	t.Parallel()
	result := startDemo(t, "--mirror", "--orders", "100").Wait().Expect(0, "+ 1 rejected", "BAD_VALUE", "--pattern")
	expectShown(t, result, "customers 11 id id, email, country", "products 6 sku sku, price",
		"orders 95 id id, customer_id, status, total, ordered_at, coupon", "order_lines 95 order_id, line",
		"Table orders was made.", "Column coupon of orders was added", "rows checked: all agree")
}

func TestAKeptDemoServesOtherCommandsAndClients(t *testing.T) {
	t.Parallel()
	demo := startDemo(t, "--keep")
	var found []string
	places := regexp.MustCompile(`Job file +(.+)\n +Broker +(.+)\n +Database +(.+)\n(?s:.*) (trace .+)\n`)
	e2e.Eventually(t, "the demo to say where it is", func() bool {
		found = places.FindStringSubmatch(demo.Stdout())
		return found != nil || demo.Exited()
	})
	if found == nil {
		t.Fatalf("the demo has ended:\n%s", demo.Stdout())
	}
	t.Run("from outside", func(t *testing.T) {
		jobFile := found[1]
		broker := e2e.NewBroker(t, found[2])
		db := e2e.OpenSQLite(t, found[3])
		e2e.Run(t, "check", jobFile).Expect(0)
		e2e.Run(t, strings.Fields(found[4])...).Expect(0, "written to orders", "That agrees with the topic.")
		var status e2e.Status
		e2e.Run(t, "status", jobFile, "--json").Expect(0).Decode(&status)
		e2e.Equal(t, "the state", status.State, "running")
		e2e.Equal(t, "orders", db.Count("orders"), status.Written)
		e2e.Equal(t, "letters", len(broker.ReadLetters("orders.dlq")), status.Rejected)

		broker.Send(&kgo.Record{Topic: "orders", Value: []byte(`{"id": 1, "quantity": 0}`)})
		e2e.Eventually(t, "a letter for our own order",
			func() bool { return len(broker.ReadLetters("orders.dlq")) == status.Rejected+1 })
		e2e.Equal(t, "letters in the table", db.Count("orders_error"), status.Rejected+1)
	})
	demo.Stop(syscall.SIGINT).Expect(0)
}
