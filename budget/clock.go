package budget

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/spillway/spillway/internal/sqldb"
)

// clock carries on from the last time that a server told, so that a member's own clock never matters.
type clock struct {
	told int64
	at   time.Time
}

func (c *clock) set(now int64) { c.told, c.at = now, time.Now() }

func (c *clock) isSet() bool { return !c.at.IsZero() }

func (c *clock) now() int64 {
	if !c.isSet() {
		return time.Now().UnixMilli()
	}
	return c.told + time.Since(c.at).Milliseconds()
}

func databaseTime(ctx context.Context, q sqldb.Querier) (now int64, err error) {
	err = sqldb.Select(ctx, q, sqldb.Into(&now), "SELECT "+q.Dialect().Syntax().NowMillis)
	return now, err
}

// windowsEnd returns Redis's time, or the database's while Redis is down.
func windowsEnd(ctx context.Context, q sqldb.Querier, settings *redis.Options, limits *Limits) (int64, error) {
	if settings == nil || !limits.hasWindow() {
		return time.Now().UnixMilli(), nil
	}
	client := newRedisClient(settings, func() {})
	defer func() { _ = client.Close() }()
	if now, err := client.Time(ctx).Result(); err == nil {
		return now.UnixMilli(), nil
	}
	return databaseTime(ctx, q)
}
