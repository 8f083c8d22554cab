package budget

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/offsets"
)

// counter holds each partition's committed counts, and at most one reservation on top of them. That lasts until
// the partition asks again, or a later commit or a new owner is reported. So a repeated call charges nothing
// twice, a new owner cancels a dead one's reservation, and a stale owner cannot reserve.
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
	// reports are committed shares.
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
		for _, share := range c.request.shares {
			if l.advance(share).isLaterThan(share) {
				return outcome{}, offsets.ErrFenced
			}
		}
		for _, share := range c.request.shares {
			l.accounts[share.Partition].reserved = nil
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
			l.accounts[c.request.shares[i].Partition].reserved = added
		}
	}
	return result, nil
}

// advance returns a partition's account, without a reservation that the share has outdated.
func (l *localCounter) advance(share PartitionCounts) *account {
	held := l.accounts[share.Partition]
	if held == nil {
		held = &account{PartitionCounts: PartitionCounts{Counts: Counts{}}}
		l.accounts[share.Partition] = held
	}
	if share.isLaterThan(held.PartitionCounts) {
		held.Epoch = share.Epoch
		held.Consumed = share.Consumed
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
