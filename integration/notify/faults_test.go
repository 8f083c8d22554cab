//go:build integration

package notify

import (
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

const alertAtOnce = "sink_error_handler { alerts = [{ records = 1 }] }"

func TestMessagesAreRetriedInOrderAndOutliveTheirRun(t *testing.T) {
	t.Parallel()
	g := newGroup(t, e2e.Options{}, 2)
	g.refusing.Store(true)
	g.start(e2e.Job{Env: alertAtOnce})
	g.Produce(bad)
	e2e.Eventually(t, "a retry", func() bool { return g.turnedAway.Load() >= 2 })
	g.Run("pause").Expect(0)
	e2e.Eventually(t, "a second message", func() bool { return g.Count("spillway_deliveries") == 2 })
	for _, member := range g.members {
		if log := member.Stop(syscall.SIGTERM).Expect(0).Output(); strings.Contains(log, hookSecret) {
			t.Errorf("the log has the webhook's URL:\n%s", log)
		}
	}
	e2e.EqualList(t, "the errors", g.Rows("SELECT error FROM spillway_deliveries ORDER BY notification_id"),
		"HTTP 503 Service Unavailable", "")

	g.refusing.Store(false)
	g.start(e2e.Job{Env: alertAtOnce})
	g.await(2, "paused")
	g.stop("alert", "paused")
}

func TestAHangingReceiverHoldsUpNoRowAndAKilledSenderLosesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("-short: this test waits out a killed sender's lease")
	}
	t.Parallel()
	g := newGroup(t, e2e.Embedded(t), 1)
	g.hanging.Store(true)
	g.start(e2e.Job{Env: alertAtOnce})
	g.Produce(bad)
	e2e.Eventually(t, "an attempt", func() bool { return g.turnedAway.Load() > 0 })
	g.Produce(times(100, good)...)
	g.awaitCaughtUp()
	g.members[0].Kill()
	g.hanging.Store(false)
	g.start(e2e.Job{Env: alertAtOnce})
	g.await(1, "alert")
	g.stop("alert")
}

func TestAStallOfTheSinkIsToldOnce(t *testing.T) {
	t.Parallel()
	g := newGroup(t, e2e.Options{}, 2)
	g.start(e2e.Job{})
	g.Exec("CREATE TRIGGER broken BEFORE INSERT ON t FOR EACH ROW INSERT INTO missing VALUES (1)")
	g.Produce(good, good)
	e2e.Contains(t, "the summary", g.await(1, "stalled").Summary, "write a batch")
	g.Exec("DROP TRIGGER broken")
	g.await(2, "unstalled")
	g.stop("stalled", "unstalled")
}

// startBehindProxy returns once the members know who speaks for them, which they do by their first message.
func startBehindProxy(t *testing.T, env string) (*group, *faults.Proxy) {
	g := newGroup(t, e2e.Options{}, 2)
	proxy := faults.NewProxy(t, g.Address)
	g.Address = proxy.Address()
	g.start(e2e.Job{Env: alertAtOnce + "\n" + env})
	g.Produce(bad)
	g.await(1, "alert")
	e2e.Eventually(t, "the delivery to be stored",
		func() bool { return len(g.Rows("SELECT 1 FROM spillway_deliveries WHERE state = 'delivered'")) == 1 })
	return g, proxy
}

func TestAStallOfTheBookkeepingIsToldOnceAndStoredAfterwards(t *testing.T) {
	t.Parallel()
	g, proxy := startBehindProxy(t, "")
	proxy.Refuse(true)
	proxy.Cut()
	e2e.Contains(t, "the summary", g.await(2, "stalled").Summary, "reach the bookkeeping")
	proxy.Refuse(false)
	g.await(3, "unstalled")
	g.stop("alert", "stalled", "unstalled")
}

func TestAnOutageThatEndsTheJobIsToldFirst(t *testing.T) {
	t.Parallel()
	g, proxy := startBehindProxy(t, "outage_timeout = 1s")
	proxy.Refuse(true)
	proxy.Cut()
	for _, member := range g.members {
		member.Wait().Expect(1, "outage_timeout")
	}
	e2e.EqualList(t, "the events", g.events(), "alert", "stalled")
}

func TestAStallThatRedisCausesNamesIt(t *testing.T) {
	t.Parallel()
	g := newGroup(t, e2e.Options{}, 1)
	address, err := url.Parse(g.Redis)
	if err != nil {
		t.Fatal(err)
	}
	proxy := faults.NewProxy(t, address.Host)
	proxy.Refuse(true)
	address.Host = proxy.Address()
	g.Redis = address.String()
	g.start(e2e.Job{Env: "sink_error_handler { max_error_records = 5 }"})
	g.Produce(bad)
	e2e.Contains(t, "the summary", g.await(1, "stalled").Summary, "Redis")
	proxy.Refuse(false)
	g.awaitCaughtUp()
}

func TestAlertsAndRowsDoNotWaitForOneConnection(t *testing.T) {
	t.Parallel()
	g := newGroup(t, e2e.Options{SQL: testenv.PostgresServer(t)}, 1)
	g.Exec("CREATE TABLE released (id int)",
		`CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			WHILE NOT EXISTS (SELECT FROM released) LOOP PERFORM pg_sleep(0.05); END LOOP; RETURN NEW; END $$`,
		"CREATE TRIGGER hold BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION hold()")
	g.start(e2e.Job{Env: alertAtOnce + "\nparallelism = 1"})
	g.Produce(good)
	e2e.Eventually(t, "the row to hold a connection", func() bool {
		return len(g.Rows("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'")) > 0
	})
	g.Run("pause").Expect(0)
	g.await(1, "paused")
	g.Exec("INSERT INTO released VALUES (1)")
	g.awaitCaughtUp()
	g.stop("paused")
}
