package budget

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/spillway/spillway/internal/books"
	"github.com/spillway/spillway/internal/outage"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

const (
	// keyLifetime lets the keys of closed budgets and abandoned jobs go. One that goes early is rebuilt.
	keyLifetime = 7 * 24 * time.Hour
	// redisTimeout is well below sqldb.IdleTimeout, since a transaction waits for the answer.
	redisTimeout = 2 * time.Second
)

//go:embed reserve.lua
var reserveSource string

var reserveScript = redis.NewScript(reserveSource)

type redisCounter struct {
	client *redis.Client
	prefix string
	// A new connection may lead to a server that restarted from an old snapshot, or to a replica that
	// lagged, so counts are trusted only on the connection that rebuilt them.
	connections, builtOn atomic.Int64
}

func newRedisCounter(settings *redis.Options, j books.Job) *redisCounter {
	// The braces put all of a job's keys in one slot of a cluster.
	c := &redisCounter{prefix: "spillway:v1:{" + j.UID + "}:" + j.Name + ":budget:"}
	c.builtOn.Store(-1)
	c.client = newRedisClient(settings, func() { c.connections.Add(1) })
	return c
}

func newRedisClient(settings *redis.Options, onConnect func()) *redis.Client {
	silenceRedis()
	options := *settings
	options.PoolSize, options.MinIdleConns, options.MaxRetries, options.DialerRetries = 1, 0, 1, 1
	options.DialTimeout = cmp.Or(options.DialTimeout, redisTimeout)
	options.ReadTimeout = cmp.Or(options.ReadTimeout, redisTimeout)
	options.ContextTimeoutEnabled = true
	options.OnConnect = func(context.Context, *redis.Conn) error {
		onConnect()
		return nil
	}
	return redis.NewClient(&options)
}

// silenceRedis stops the client printing errors that it also returns.
var silenceRedis = sync.OnceFunc(logging.Disable)

// Ping checks that Redis answers and runs scripts. Refused credentials are a permanent error.
func Ping(ctx context.Context, settings *redis.Options) error {
	client := newRedisClient(settings, func() {})
	defer func() { _ = client.Close() }()
	err := client.Eval(ctx, "return 1", nil).Err()
	if err == nil {
		return nil
	}
	err = fmt.Errorf("redis at %s: %w", settings.Addr, err)
	if redis.IsAuthError(err) || redis.IsPermissionError(err) {
		return outage.Permanent(err)
	}
	return err
}

func (c *redisCounter) close() { _ = c.client.Close() }

// scriptCall is a call as reserve.lua reads it.
type scriptCall struct {
	Rebuild  bool          `json:"rebuild"`
	Lifetime int           `json:"lifetime"`
	Limits   Limits        `json:"limits"`
	Reports  []scriptShare `json:"reports"`
	Shares   []scriptShare `json:"shares"`
	Runs     [][4]int64    `json:"runs"`
}

type scriptShare struct {
	Field string                  `json:"field"`
	Share [1 + 2*row.Stages]int64 `json:"share"`
}

func toScript(shares []Share) []scriptShare {
	encoded := make([]scriptShare, len(shares))
	for i, share := range shares {
		encoded[i].Field, encoded[i].Share[0] = share.Partition.String(), share.Epoch
		for stage, count := range share.Counts {
			encoded[i].Share[1+2*stage], encoded[i].Share[2+2*stage] = count.Entered, count.Rejected
		}
	}
	return encoded
}

// The first number of the script's reply.
const (
	replyUnbuilt = iota
	replyFenced
	replyGranted
	replyRefused
)

func (c *redisCounter) apply(ctx context.Context, in call) (outcome, error) {
	encoded := scriptCall{
		Rebuild: in.rebuild, Lifetime: int(keyLifetime.Seconds()), Limits: in.policy.Limits,
		Reports: toScript(in.reports), Shares: toScript(in.request.Shares), Runs: make([][4]int64, len(in.request.runs)),
	}
	for i, r := range in.request.runs {
		encoded.Runs[i] = [4]int64{int64(r.share), int64(r.last), 0, r.rows}
		if r.rejected {
			encoded.Runs[i][2] = 1
		}
	}
	argument, err := json.Marshal(encoded)
	if err != nil {
		return outcome{}, err
	}
	reply, err := reserveScript.Run(ctx, c.client, []string{fmt.Sprint(c.prefix, in.policy.Generation)}, argument).Int64Slice()
	if err != nil {
		return outcome{}, fmt.Errorf("redis at %s: %w", c.client.Options().Addr, err)
	}
	if in.rebuild {
		c.builtOn.Store(c.connections.Load())
	}
	switch {
	case reply[0] == replyUnbuilt, c.builtOn.Load() != c.connections.Load():
		return outcome{}, errUnbuilt
	case reply[0] == replyFenced:
		return outcome{}, offsets.ErrFenced
	}
	var result outcome
	for stage := range result.totals {
		result.totals[stage] = Count{Entered: reply[1+2*stage], Rejected: reply[2+2*stage]}
	}
	if refusal := reply[1+2*row.Stages:]; reply[0] == replyRefused {
		result.refusal = &Refusal{
			Row: refusal[0], stage: row.Stage(refusal[1]), byRatio: refusal[2] == 1,
			count: Count{Entered: refusal[3], Rejected: refusal[4]}, limit: in.policy.Limits[refusal[1]],
		}
	}
	return result, nil
}
