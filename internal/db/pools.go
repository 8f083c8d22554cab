package db

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"sync"
	"time"
)

const (
	// sharedConnections is how many connections all the users of a shared pool have for quick work, unless one of them
	// asks for more.
	sharedConnections = 8
	// slowWork is when a connection stops counting. So a job that waits for a lock keeps no other job waiting.
	slowWork = time.Second
	// mostSlots is above any job's number of connections.
	mostSlots = 2048
)

// Pools shares connections among all who open a database in the same way. Its zero value is ready.
type Pools struct {
	mu    sync.Mutex
	byKey map[poolKey]*sharedPool
}

type poolKey struct {
	digest          [sha256.Size]byte
	name, ownSchema string
	pipelines       bool
}

type sharedPool struct {
	pool  *Pool
	users int
	// slots has a value for each connection that may be taken now, and size is their number when none is in use.
	slots chan struct{}
	size  int
}

// open returns a Pool of the caller's own, over the shared connections.
func (p *Pools) open(settings Settings, connections int) (*Pool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := poolKey{settings.Digest, settings.Name, settings.OwnSchema, settings.Pipelines}
	shared := p.byKey[key]
	if shared == nil {
		pool, err := settings.Driver.Open(settings, mostSlots, false)
		if err != nil {
			return nil, err
		}
		shared = &sharedPool{pool: pool, slots: make(chan struct{}, mostSlots)}
		if p.byKey == nil {
			p.byKey = map[poolKey]*sharedPool{}
		}
		p.byKey[key] = shared
	}
	for ; shared.size < max(sharedConnections, connections); shared.size++ {
		shared.slots <- struct{}{}
	}
	shared.users++
	return &Pool{
		Settings:    shared.pool.Settings,
		conns:       shared.pool.conns,
		dialect:     shared.pool.dialect,
		connections: mostSlots,
		slots:       shared.slots,
		release:     sync.OnceFunc(func() { p.release(key) }),
	}, nil
}

func (p *Pools) release(key poolKey) {
	p.mu.Lock()
	shared := p.byKey[key]
	shared.users--
	isLast := shared.users == 0
	if isLast {
		delete(p.byKey, key)
	}
	p.mu.Unlock()
	if isLast {
		shared.pool.Close()
	}
}

// takeSlot waits until a shared pool has a connection to spare. The caller calls free when it is done.
func (pool *Pool) takeSlot(ctx context.Context) (free func(), err error) {
	if pool.slots == nil {
		return func() {}, nil
	}
	select {
	case <-pool.slots:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	giveBack := func() { pool.slots <- struct{}{} }
	timer := time.AfterFunc(slowWork, giveBack)
	return func() {
		if timer.Stop() {
			giveBack()
		}
	}, nil
}

// PoolID is equal for pools that share their connections.
type PoolID struct{ conns *sql.DB }

// ID returns the pool's PoolID.
func (pool *Pool) ID() PoolID { return PoolID{pool.conns} }
