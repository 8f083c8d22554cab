package budget

import (
	"context"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/redisdb"
	"github.com/spillway/spillway/offsets"
)

// clock carries on from the last time that a server told, so that a member's own clock never matters.
type clock struct {
	told int64
	at   time.Time
}

func (c *clock) set(now int64) {
	c.told = now
	c.at = time.Now()
}

func (c *clock) isSet() bool { return !c.at.IsZero() }

func (c *clock) now() int64 {
	if !c.isSet() {
		return time.Now().UnixMilli()
	}
	return c.told + time.Since(c.at).Milliseconds()
}

// windowsEnd returns the time of the Redis server that has a job's keys, or the database's while that is down.
func windowsEnd(
	ctx context.Context, q db.Querier, store Store, j offsets.Job, shared *redisdb.Settings, limits *Limits,
) (int64, error) {
	if shared == nil || !limits.hasWindow() {
		return time.Now().UnixMilli(), nil
	}
	if now, err := redisTime(ctx, shared, keyPrefix(j)); err == nil {
		return now, nil
	}
	now, err := store.Now(ctx, q)
	return now.UnixMilli(), err
}

// redisTime uses a script, which a cluster sends to the node of its key.
func redisTime(ctx context.Context, settings *redisdb.Settings, key string) (int64, error) {
	client := settings.Connect(1, nil)
	defer func() { _ = client.Close() }()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return client.Eval(ctx, "local time = redis.call('TIME') return time[1] * 1000 + "+
		"math.floor(time[2] / 1000)", []string{key}).
		Int64()
}
