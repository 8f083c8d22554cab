package budget

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/spillway/spillway/internal/redisdb"
	"github.com/spillway/spillway/offsets"
)

const presenceLifetime = time.Minute

// Presence keeps a member's name in its Redis, so that another can tell whether they count in the same one.
// Their URLs cannot: one server has many addresses, and "localhost" is many servers.
type Presence struct {
	client     redis.UniversalClient
	prefix     string
	stop       context.CancelFunc
	announcing sync.WaitGroup
}

// Announce renews a member's name at every heartbeat, as Redis may lose it, until Close.
func Announce(settings *redisdb.Settings, j offsets.Job, member string) *Presence {
	ctx, stop := context.WithCancel(context.Background())
	p := &Presence{client: settings.Connect(2, nil), prefix: "spillway:v1:member:" + j.UID + ":", stop: stop}
	p.announcing.Go(func() {
		for ctx.Err() == nil {
			p.renew(ctx, member)
			select {
			case <-time.After(offsets.Heartbeat):
			case <-ctx.Done():
			}
		}
	})
	return p
}

// renew passes over errors: the gate reports a Redis that is down.
func (p *Presence) renew(ctx context.Context, member string) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_ = p.client.Eval(ctx, "redis.call('HSET', KEYS[1], 'here', 1) return redis.call('EXPIRE', KEYS[1], ARGV[1])",
		[]string{p.prefix + member}, int(presenceLifetime.Seconds())).Err()
}

// Lacks reports whether Redis answers, and does not know a member.
func (p *Presence) Lacks(ctx context.Context, member string) bool {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	found, err := p.client.Eval(ctx, "return redis.call('EXISTS', KEYS[1])", []string{p.prefix + member}).Int()
	return err == nil && found == 0
}

// Close leaves the name to expire.
func (p *Presence) Close() {
	p.stop()
	_ = p.client.Close()
	p.announcing.Wait()
}
