package budget

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/spillway/spillway/integration/testkit/testenv"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/redisdb"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

func newTestRedisCounter(t *testing.T) *redisCounter {
	t.Helper()
	settings, err := redis.ParseURL(testenv.Redis(t))
	if err != nil {
		t.Fatal(err)
	}
	c := newRedisCounter(&redisdb.Settings{Options: *settings}, offsets.Job{Name: t.Name(), UID: rand.Text()})
	t.Cleanup(c.close)
	return c
}

// fakeTime is a clock for both kinds of counter.
type fakeTime struct {
	millis int64
	remote *redisCounter
}

func (f *fakeTime) now() time.Time { return time.UnixMilli(f.millis) }

func (f *fakeTime) set(millis int64) {
	f.millis = millis
	if f.remote != nil {
		f.remote.script = redis.NewScript(
			strings.Replace(reserveSource, "redis.call('TIME')", fmt.Sprintf("{ %d, %d }", millis/1000, millis%1000*1000), 1),
		)
	}
}

func onEachCounter(t *testing.T, test func(*testing.T, counter, *fakeTime)) {
	t.Run("local", func(t *testing.T) {
		clock := &fakeTime{}
		test(t, &localCounter{now: clock.now}, clock)
	})
	t.Run("redis", func(t *testing.T) {
		c := newTestRedisCounter(t)
		test(t, c, &fakeTime{remote: c})
	})
}

var sink = Scope{Stage: row.Sink}

// share has committed some rows, and rejected them all.
func share(partition int32, epoch, rejected int64) PartitionCounts {
	return PartitionCounts{
		Partition: kafka.Partition{Topic: "in", Number: partition}, Epoch: epoch, Consumed: rejected,
		Counts: Counts{{Scope: sink}: {Entered: rejected, Rejected: rejected}},
	}
}

func TestCounterRules(t *testing.T) {
	policy := Policy{Generation: 1}
	policy.Stages[row.Sink] = Limit{MaxRecords: 10, MinRecords: 1}
	rejecting := func(from PartitionCounts, rows int) call {
		request := NewRequest(policy, []PartitionCounts{from})
		for range rows {
			request.Add(0, "t", row.Sink, true)
		}
		return call{request: request}
	}
	onEachCounter(t, func(t *testing.T, c counter, _ *fakeTime) {
		for _, step := range []struct {
			rule    string
			call    call
			err     error
			refused bool
			spent   int64
		}{
			{rule: "nothing is granted before a rebuild", call: rejecting(share(0, 1, 0), 1), err: errUnbuilt},
			{rule: "a rebuild brings the stored counts", call: call{rebuild: true, reports: []PartitionCounts{share(0, 1, 2)}},
				spent: 2},
			{rule: "a request reserves", call: rejecting(share(0, 1, 2), 4), spent: 6},
			{rule: "a redelivery charges nothing twice", call: rejecting(share(0, 1, 2), 4), spent: 6},
			{rule: "a late report keeps the reservation", call: call{reports: []PartitionCounts{share(0, 1, 2)}}, spent: 6},
			{rule: "partitions share the limit", call: rejecting(share(1, 1, 0), 5), refused: true, spent: 6},
			{rule: "what fits is granted", call: rejecting(share(1, 1, 0), 4), spent: 10},
			{rule: "a commit takes the place of its reservation", call: call{reports: []PartitionCounts{share(1, 1, 4)}},
				spent: 10},
			{rule: "a new owner cancels a dead one's reservation", call: call{reports: []PartitionCounts{share(0, 2, 2)}},
				spent: 6},
			{rule: "a stale owner cannot reserve", call: rejecting(share(0, 1, 2), 1), err: offsets.ErrFenced, spent: 6},
		} {
			step.call.policy = policy
			got, err := c.apply(t.Context(), step.call)
			// A request that is refused changes nothing, and tells the totals.
			probe := rejecting(share(9, 1, 0), 11)
			probe.policy = policy
			after, _ := c.apply(t.Context(), probe)
			if !errors.Is(err, step.err) || got.refused != step.refused || after.totals[sink].Rejected != step.spent {
				t.Fatalf("%s: refused %t, spent %d, error %v", step.rule, got.refused, after.totals[sink].Rejected, err)
			}
		}
		if _, err := c.apply(t.Context(), call{policy: Policy{Generation: 2}}); !errors.Is(err, errUnbuilt) {
			t.Errorf("a new generation starts with the old one's counts: %v", err)
		}
	})
}

func TestTheGateKeepsTheCountersTime(t *testing.T) {
	onEachCounter(t, func(t *testing.T, c counter, clock *fakeTime) {
		clock.set(start)
		g := newGate(nil, nil, c, slog.New(slog.DiscardHandler))
		if _, err := g.apply(t.Context(), call{policy: Policy{Generation: 1}, rebuild: true}); err != nil {
			t.Fatal(err)
		}
		if off := time.UnixMilli(g.Now()).Sub(clock.now()); off < 0 || off > time.Hour {
			t.Errorf("the gate's time is %s from the counter's", off)
		}
	})
}

func TestSpell(t *testing.T) {
	for window, want := range map[time.Duration]string{
		10 * time.Minute: "10m", 30 * time.Second: "30s", 2 * time.Hour: "2h", 90 * time.Minute: "1h30m",
		70 * time.Second: "1m10s",
	} {
		if got := Spell(window); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestANewRedisConnectionIsNotTrusted(t *testing.T) {
	c := newTestRedisCounter(t)
	policy := Policy{Generation: 1}
	if _, err := c.apply(t.Context(), call{policy: policy, rebuild: true}); err != nil {
		t.Fatal(err)
	}
	if err := c.client.Do(t.Context(), "QUIT").Err(); err != nil {
		t.Fatal(err)
	}
	if _, err := c.apply(t.Context(), call{policy: policy}); !errors.Is(err, errUnbuilt) {
		t.Errorf("got %v, want a demand to rebuild", err)
	}
}
