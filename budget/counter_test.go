package budget

import (
	"crypto/rand"
	"errors"
	"flag"
	"log"
	"os"
	"testing"

	"github.com/redis/go-redis/v9"
	"pgregory.net/rapid"

	"github.com/spillway/spillway/integration/testenv"
	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// TestMain seeds the property test, so that a run is repeatable. -rapid.seed=0 picks a new seed.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

func newTestRedisCounter(t *testing.T) *redisCounter {
	t.Helper()
	settings, err := redis.ParseURL(testenv.Redis(t))
	if err != nil {
		t.Fatal(err)
	}
	c := newRedisCounter(settings, books.Job{Name: t.Name(), UID: rand.Text()})
	t.Cleanup(c.close)
	return c
}

func onEachCounter(t *testing.T, test func(*testing.T, counter)) {
	t.Run("local", func(t *testing.T) { test(t, &localCounter{}) })
	t.Run("redis", func(t *testing.T) { test(t, newTestRedisCounter(t)) })
}

func share(partition int32, epoch, rejected int64) Share {
	s := Share{Partition: job.Partition{Topic: "in", Number: partition}, Epoch: epoch}
	s.Counts.Add(row.Sink, true, rejected)
	return s
}

func rejecting(from Share, rows int) Request {
	request := Request{Shares: []Share{from}}
	for range rows {
		request.Add(0, row.Sink, true)
	}
	return request
}

func TestCounterRules(t *testing.T) {
	const all = -1
	policy := Policy{Generation: 1, Limits: Limits{row.Sink: {MaxRecords: 10, MinRecords: 1}}}
	onEachCounter(t, func(t *testing.T, c counter) {
		for _, step := range []struct {
			rule           string
			call           call
			err            error
			granted, spent int64
		}{
			{rule: "nothing is granted before a rebuild", call: call{request: rejecting(share(0, 1, 0), 1)}, err: errUnbuilt},
			{"a rebuild brings the stored counts", call{rebuild: true, reports: []Share{share(0, 1, 2)}}, nil, all, 2},
			{"a request reserves", call{request: rejecting(share(0, 1, 2), 4)}, nil, all, 6},
			{"a redelivery charges nothing twice", call{request: rejecting(share(0, 1, 2), 4)}, nil, all, 6},
			{"a late report keeps the reservation", call{reports: []Share{share(0, 1, 2)}}, nil, all, 6},
			{"partitions share the limit", call{request: rejecting(share(1, 1, 0), 7)}, nil, 4, 10},
			{"a new owner cancels a dead one's reservation", call{reports: []Share{share(0, 2, 2)}}, nil, all, 6},
			{rule: "a stale owner cannot reserve", call: call{request: rejecting(share(0, 1, 2), 1)}, err: offsets.ErrFenced},
			{"nor can it report", call{reports: []Share{share(0, 1, 9)}}, nil, all, 6},
		} {
			step.call.policy = policy
			got, err := c.apply(t.Context(), step.call)
			granted := int64(all)
			if got.refusal != nil {
				granted = got.refusal.Row
			}
			if !errors.Is(err, step.err) || err == nil && (granted != step.granted || got.totals[row.Sink].Rejected != step.spent) {
				t.Fatalf("%s: granted %d, spent %d, error %v", step.rule, granted, got.totals[row.Sink].Rejected, err)
			}
		}
		if _, err := c.apply(t.Context(), call{policy: Policy{Generation: 2}}); !errors.Is(err, errUnbuilt) {
			t.Errorf("a new generation starts with the old one's counts: %v", err)
		}
	})
}

func TestANewRedisConnectionIsNotTrusted(t *testing.T) {
	c, policy := newTestRedisCounter(t), Policy{Generation: 1}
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

// The local counter judges row by row, and the script by arithmetic on runs of rows.
func TestTheScriptAgreesWithTheLocalCounter(t *testing.T) {
	remote, generation := newTestRedisCounter(t), int64(0)
	refusals := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		generation++
		local, policy := &localCounter{}, Policy{Generation: generation}
		for stage := range policy.Limits {
			policy.Limits[stage] = Limit{
				MaxRecords: rapid.Int64Range(0, 30).Draw(t, "records"), MinRecords: rapid.Int64Range(1, 60).Draw(t, "warm-up"),
				MaxRatio: rapid.SampledFrom([]float64{0, 0.1, 1.0 / 3, 0.9}).Draw(t, "ratio"),
			}
		}
		for i := range 8 {
			c := drawCall(t)
			c.policy, c.rebuild = policy, i == 0
			want, wantErr := local.apply(t.Context(), c)
			got, err := remote.apply(t.Context(), c)
			if !errors.Is(err, wantErr) || got.totals != want.totals || (got.refusal == nil) != (want.refusal == nil) ||
				got.refusal != nil && *got.refusal != *want.refusal {
				t.Fatalf("Redis: %v %v %v\nlocal: %v %v %v", got.totals, got.refusal, err, want.totals, want.refusal, wantErr)
			}
			if got.refusal != nil {
				refusals[got.refusal.byRatio]++
			}
		}
	})
	if refusals[true] == 0 || refusals[false] == 0 {
		t.Errorf("the cases did not reach both kinds of limit: %v", refusals)
	}
}

func drawCall(t *rapid.T) call {
	drawShare := func(partition int32) Share {
		return share(partition, rapid.Int64Range(1, 3).Draw(t, "epoch"), rapid.Int64Range(0, 3).Draw(t, "rejected"))
	}
	c := call{reports: []Share{drawShare(2)}, request: Request{Shares: []Share{drawShare(0), drawShare(1)}}}
	for range rapid.IntRange(0, 6).Draw(t, "runs") {
		place, last := rapid.IntRange(0, 1).Draw(t, "share"), row.Stage(rapid.IntRange(0, 2).Draw(t, "stage"))
		rejected := rapid.Bool().Draw(t, "bad")
		for range rapid.IntRange(1, 25).Draw(t, "rows") {
			c.request.Add(place, last, rejected)
		}
	}
	return c
}
