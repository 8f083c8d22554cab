package registry

import (
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	maxCached      = 4096
	maxCachedBytes = 32 << 20
	// unknownFor is short, because the id may be one that a lagging replica is about to learn.
	unknownFor = 5 * time.Second
	// An id that was unknown within this time is asked for only once, with no second wait for a lagging replica.
	waitedFor = time.Minute
)

// cache holds schemas without expiry, since an id never changes its meaning, and when each unknown id was last looked
// for. The two are apart so that a flood of unknown ids evicts no schema.
type cache struct {
	now       func() time.Time
	schemas   *otter.Cache[ID, *Schema]
	unknownAt *otter.Cache[ID, time.Time]
}

func newCache() cache {
	// Eviction runs in the caller, so a Client has no goroutine that would need closing.
	inCaller := func(evict func()) { evict() }
	return cache{
		now: time.Now,
		schemas: otter.Must(&otter.Options[ID, *Schema]{
			MaximumWeight: maxCachedBytes,
			Weigher:       weigh,
			Executor:      inCaller,
		}),
		unknownAt: otter.Must(&otter.Options[ID, time.Time]{MaximumSize: maxCached, Executor: inCaller}),
	}
}

// weigh gives even a tiny schema some weight, so that the bound on bytes bounds their number too.
func weigh(_ ID, schema *Schema) uint32 {
	return uint32(min(max(schema.Size(), maxCachedBytes/maxCached), maxCachedBytes))
}

// get returns a nil schema for an id that the registry has just said it does not know.
func (c *cache) get(id ID) (schema *Schema, cached bool) {
	if schema, cached = c.schemas.GetIfPresent(id); cached {
		return schema, true
	}
	return nil, c.unknownWithin(id, unknownFor)
}

// wasUnknown reports whether an id was found to be unknown a short time ago.
func (c *cache) wasUnknown(id ID) bool { return c.unknownWithin(id, unknownFor+waitedFor) }

func (c *cache) unknownWithin(id ID, period time.Duration) bool {
	at, found := c.unknownAt.GetIfPresent(id)
	return found && c.now().Sub(at) < period
}

// put takes a nil schema for an unknown id.
func (c *cache) put(id ID, schema *Schema) {
	if schema == nil {
		c.unknownAt.Set(id, c.now())
		return
	}
	c.schemas.Set(id, schema)
}
