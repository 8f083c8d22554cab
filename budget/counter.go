package budget

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
)

// counter holds each partition's committed counts, and at most one reservation on top of them.
//
// A reservation ends when its partition asks again, or when a later commit or a new owner of the partition is reported.
// So a call that is repeated after a lost answer charges nothing twice. If a member dies between reserving and
// committing, the next owner's claim cancels its reservation. If it was only frozen, its epoch is then too old to
// reserve again.
type counter interface {
	// apply does all of a call atomically. It fails with errUnbuilt if counts may have been lost since
	// the last call that rebuilt them, and with offsets.ErrFenced for a request from a stale owner.
	apply(ctx context.Context, c call) (outcome, error)
	close()
}

type call struct {
	policy Policy
	// rebuild says that reports are all that SQL holds.
	rebuild bool
	// reports are committed counts.
	reports []PartitionCounts
	// request, unless nil, is reserved whole or not at all.
	request *Request
}

type outcome struct {
	// now is the counter's clock, in milliseconds since 1970.
	now int64
	// totals are those of the request's scopes that have rules, without the request.
	totals  Totals
	refused bool
}

var errUnbuilt = errors.New("the counter must be rebuilt")

// localCounter serves a job's only member. reserve.lua is its twin for Redis.
type localCounter struct {
	now func() time.Time

	mu         sync.Mutex
	counterKey counterKey
	accounts   map[kafka.Partition]*account
}

type account struct {
	PartitionCounts
	reserved Totals
}

func (*localCounter) close() {}

func (l *localCounter) apply(_ context.Context, c call) (outcome, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.accounts == nil || l.counterKey != c.policy.counterKey() {
		if !c.rebuild {
			return outcome{}, errUnbuilt
		}
		l.counterKey = c.policy.counterKey()
		l.accounts = map[kafka.Partition]*account{}
	}
	result := outcome{now: l.now().UnixMilli(), totals: Totals{}}
	for _, report := range c.reports {
		l.advance(report).Counts.raise(report.Counts)
	}
	if c.request != nil {
		for _, p := range c.request.partitions {
			if l.advance(p).isLaterThan(p) {
				return outcome{}, offsets.ErrFenced
			}
		}
		for _, p := range c.request.partitions {
			l.accounts[p.Partition].reserved = nil
		}
	}
	all := l.totals(&c.policy.Limits, result.now)
	if c.request == nil {
		return result, nil
	}
	for _, d := range c.request.scopeRequests {
		if len(d.rules) > 0 {
			result.totals[d.scope] = all[d.scope]
		}
	}
	result.refused = c.request.judge(result.totals) != nil
	if !result.refused {
		for i, added := range c.request.additions() {
			l.accounts[c.request.partitions[i].Partition].reserved = added
		}
	}
	return result, nil
}

// advance returns a partition's account, without a reservation that a later commit or owner has outdated.
func (l *localCounter) advance(p PartitionCounts) *account {
	held := l.accounts[p.Partition]
	if held == nil {
		held = &account{PartitionCounts: PartitionCounts{Counts: Counts{}}}
		l.accounts[p.Partition] = held
	}
	if p.isLaterThan(held.PartitionCounts) {
		held.Epoch = p.Epoch
		held.Consumed = p.Consumed
		held.reserved = nil
	}
	return held
}

// totals also drops what has expired.
func (l *localCounter) totals(limits *Limits, now int64) Totals {
	totals := Totals{}
	for _, held := range l.accounts {
		held.Counts.expire(limits, now)
		for at, count := range held.Counts {
			totals[at.Scope] = totals[at.Scope].plus(count)
		}
		for scope, count := range held.reserved {
			totals[scope] = totals[scope].plus(count)
		}
	}
	return totals
}
