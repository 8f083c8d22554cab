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
)

// redisTimeout is well below sqldb.IdleTimeout, since a transaction waits for the answer.
const redisTimeout = 2 * time.Second

//go:embed reserve.lua
var reserveSource string

var reserveScript = redis.NewScript(reserveSource)

type redisCounter struct {
	client *redis.Client
	script *redis.Script
	prefix string
	// A new connection may lead to a server that restarted from an old snapshot, or to a replica that
	// lagged, so counts are trusted only on the connection that rebuilt them.
	connections, builtOn atomic.Int64
}

func newRedisCounter(settings *redis.Options, j books.Job) *redisCounter {
	// The braces put all of a job's keys in one slot of a cluster.
	c := &redisCounter{script: reserveScript, prefix: fmt.Sprintf("spillway:v1:{%s}:%s:budget:%d:", j.UID, j.Name, j.Generation)}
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

func (c *redisCounter) key(e edition) string {
	return fmt.Sprintf("%s%d:%d-%d-%d", c.prefix, e.generation, e.windows[0], e.windows[1], e.windows[2])
}

func (c *redisCounter) apply(ctx context.Context, in call) (outcome, error) {
	encoded := in.forScript()
	argument, err := json.Marshal(encoded)
	if err != nil {
		return outcome{}, err
	}
	reply, err := c.script.Run(ctx, c.client, []string{c.key(in.policy.edition())}, argument).Int64Slice()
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
	result := outcome{now: reply[1], totals: Totals{}, refused: reply[0] == replyRefused}
	for i, d := range encoded.Demands {
		result.totals[d.scope] = Count{Entered: reply[2+2*i], Rejected: reply[3+2*i]}
	}
	return result, nil
}
