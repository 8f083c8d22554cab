package budget

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/semaphore"

	"github.com/spillway/spillway/internal/redisdb"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/offsets"
)

// callTimeout covers a call's retries and redirections. It is well below db.IdleTimeout, since a
// transaction waits for the answer.
const callTimeout = 3 * redisdb.Timeout

//go:embed reserve.lua
var reserveSource string

//go:embed ping.lua
var pingSource string

// withHistory ends a script's reply with 52 bits of the server's replication id, which is new after every
// restart and promotion.
func withHistory(source string) string {
	return "local function run()\n" + source + `
end
local reply = run()
local id = string.match(redis.call('INFO', 'replication'), 'master_replid:(%x+)')
if not id then
  return redis.error_reply('ERR INFO tells no master_replid')
end
table.insert(reply, tonumber(string.sub(id, 1, 13), 16))
return reply`
}

// redisCounter must notice when Redis has gone back in time, as a server does that restarts from an old snapshot, or
// a lagging replica that is promoted. Its keys then exist, but with counts that are too low. So it trusts counts only
// while the server's history is the one in which it rebuilt them.
//
// Behind a single address there may be a proxy, so there every new connection counts as a new history. A client of
// many servers opens connections for reasons of its own, and keeps them through a change of master. So there the
// script returns the server's replication id.
type redisCounter struct {
	settings *redisdb.Settings
	client   redis.UniversalClient
	script   *redis.Script
	prefix   string

	connections atomic.Int64
	// turn lets one call run at a time, so that none misses a reconnect by another, which needs a rebuild of the
	// counts. It guards builtIn.
	turn    *semaphore.Weighted
	builtIn int64
}

// keyPrefix has braces, which put all of a job's keys in one slot of a cluster.
func keyPrefix(j offsets.Job) string {
	return fmt.Sprintf("spillway:v1:{%s}:%s:budget:%s:", j.UID, j.Name, j.History())
}

func newRedisCounter(settings *redisdb.Settings, j offsets.Job) *redisCounter {
	source := reserveSource
	if settings.HasManyServers() {
		source = withHistory(source)
	}
	c := &redisCounter{
		settings: settings,
		script:   redis.NewScript(source),
		prefix:   keyPrefix(j),
		turn:     semaphore.NewWeighted(1),
		builtIn:  -1,
	}
	c.client = settings.Connect(1, func() { c.connections.Add(1) })
	return c
}

// Ping checks that Redis answers and lets its user keep a budget. A refusal is a permanent error.
func Ping(ctx context.Context, settings *redisdb.Settings) error {
	return retry.Ask(ctx, serverName(settings), func() error { return ping(ctx, settings) })
}

func serverName(settings *redisdb.Settings) string { return "Redis at " + settings.String() }

func ping(ctx context.Context, settings *redisdb.Settings) error {
	client := settings.Connect(1, nil)
	defer func() { _ = client.Close() }()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := client.Eval(ctx, pingSource, []string{keyPrefix(offsets.Job{UID: "ping"})}, settings.HasManyServers()).Err()
	if err == nil {
		return nil
	} else if settings.Refused(err) {
		return retry.Permanent(settings.Explain(err))
	}
	return settings.Explain(err)
}

func (c *redisCounter) close() { _ = c.client.Close() }

func (c *redisCounter) key(e counterKey) string {
	return fmt.Sprintf("%s%d:%d-%d-%d", c.prefix, e.generation, e.windows[0], e.windows[1], e.windows[2])
}

func (c *redisCounter) apply(ctx context.Context, in call) (outcome, error) {
	encoded := in.forScript()
	argument, err := json.Marshal(encoded)
	if err != nil {
		return outcome{}, err
	}
	var reply []int64
	var trusted bool
	err = retry.Ask(ctx, serverName(c.settings), func() error {
		if reply, trusted, err = c.run(ctx, in, argument); err != nil {
			return c.settings.Explain(err)
		}
		return nil
	})
	switch {
	case err != nil:
		return outcome{}, err
	case reply[0] == replyUnbuilt, !trusted:
		return outcome{}, errUnbuilt
	case reply[0] == replyFenced:
		return outcome{}, offsets.ErrFenced
	}
	result := outcome{now: reply[1], totals: Totals{}, refused: reply[0] == replyRefused}
	for i, d := range encoded.Scopes {
		result.totals[d.scope] = Count{Entered: reply[2+2*i], Rejected: reply[3+2*i]}
	}
	return result, nil
}

func (c *redisCounter) run(ctx context.Context, in call, argument []byte) (reply []int64, trusted bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return nil, false, err
	}
	defer c.turn.Release(1)
	reply, err = c.script.Run(ctx, c.client, []string{c.key(in.policy.counterKey())}, argument).Int64Slice()
	if err != nil {
		return nil, false, err
	}
	history := c.connections.Load()
	if c.settings.HasManyServers() {
		history = reply[len(reply)-1]
	}
	if in.rebuild {
		c.builtIn = history
	}
	return reply, c.builtIn == history, nil
}
