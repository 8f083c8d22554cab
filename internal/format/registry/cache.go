package registry

import (
	"sync"
	"time"
)

const (
	maxCached      = 4096
	maxCachedBytes = 32 << 20
	// unknownFor is short, because the id may be one that a lagging replica is about to learn.
	unknownFor = 5 * time.Second
	// An id that is asked for again within this time has had its wait.
	waitedFor = time.Minute
)

// cache holds schemas for good, since an id never changes its meaning, and unknown ids for a moment.
// The two are apart so that a flood of unknown ids evicts no schema. Each starts afresh when full.
type cache struct {
	now func() time.Time

	mu           sync.Mutex
	schemas      map[ID]*Schema
	bytes        int
	unknownUntil map[ID]time.Time
}

// get returns a nil schema for an id that is known to be unknown.
func (c *cache) get(id ID) (schema *Schema, cached bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	schema = c.schemas[id]
	return schema, schema != nil || c.now().Before(c.unknownUntil[id])
}

// wasUnknown reports whether an id was found to be unknown a short time ago.
func (c *cache) wasUnknown(id ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now().Before(c.unknownUntil[id].Add(waitedFor))
}

func (c *cache) put(id ID, schema *Schema) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if schema == nil {
		if c.unknownUntil == nil || len(c.unknownUntil) >= maxCached {
			c.unknownUntil = map[ID]time.Time{}
		}
		c.unknownUntil[id] = c.now().Add(unknownFor)
		return
	}
	if c.schemas == nil || len(c.schemas) >= maxCached || c.bytes+schema.Size() > maxCachedBytes {
		c.schemas = map[ID]*Schema{}
		c.bytes = 0
	}
	c.schemas[id] = schema
	c.bytes += schema.Size()
}
