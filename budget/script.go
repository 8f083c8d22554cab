package budget

import (
	"strconv"
	"time"

	"github.com/spillway/spillway/row"
)

// keyLifetime lets the keys of closed budgets and abandoned jobs go. One that goes early is rebuilt.
const keyLifetime = 7 * 24 * time.Hour

// The first number of the script's reply.
const (
	replyUnbuilt = iota
	replyFenced
	replyGranted
	replyRefused
)

// scriptCall is a call as reserve.lua reads it. No list is nil, as Lua cannot walk a null.
type scriptCall struct {
	Rebuild  bool              `json:"rebuild"`
	Lifetime int               `json:"lifetime"`
	Windows  [row.Stages]int64 `json:"windows"`
	Reports  []scriptPartition `json:"reports"`
	// Partitions have what the request adds to each partition, and Scopes what it adds to each scope with a rule.
	Partitions []scriptPartition `json:"shares"`
	Scopes     []scriptScope     `json:"demands"`
}

type scriptPartition struct {
	Partition string       `json:"partition"`
	Epoch     int64        `json:"epoch"`
	Consumed  int64        `json:"consumed"`
	Cells     []scriptCell `json:"cells"`
}

type scriptCell struct {
	Scope   string `json:"scope"`
	SlotEnd int64  `json:"slot_end"`
	Count
}

type scriptScope struct {
	Scope      string  `json:"scope"`
	Rules      []rule  `json:"rules"`
	Entered    int64   `json:"entered"`
	Rejections []int64 `json:"rejections"`

	scope Scope
}

func (s Scope) forScript() string { return strconv.Itoa(int(s.Stage)) + s.Table }

func (s PartitionCounts) forScript() scriptPartition {
	return scriptPartition{Partition: s.Partition.String(), Epoch: s.Epoch, Consumed: s.Consumed, Cells: []scriptCell{}}
}

func (c *call) forScript() scriptCall {
	encoded := scriptCall{
		Rebuild: c.rebuild, Lifetime: int(keyLifetime.Seconds()), Windows: c.policy.counterKey().windows,
		Reports: []scriptPartition{}, Partitions: []scriptPartition{}, Scopes: []scriptScope{},
	}
	for _, report := range c.reports {
		p := report.forScript()
		for at, count := range report.Counts {
			p.Cells = append(p.Cells, scriptCell{Scope: at.forScript(), SlotEnd: at.SlotEnd, Count: count})
		}
		encoded.Reports = append(encoded.Reports, p)
	}
	if c.request == nil {
		return encoded
	}
	for i, added := range c.request.additions() {
		p := c.request.partitions[i].forScript()
		for scope, count := range added {
			p.Cells = append(p.Cells, scriptCell{Scope: scope.forScript(), Count: count})
		}
		encoded.Partitions = append(encoded.Partitions, p)
	}
	for _, d := range c.request.scriptScopes() {
		if len(d.Rules) > 0 {
			encoded.Scopes = append(encoded.Scopes, d)
		}
	}
	return encoded
}

// scriptScopes leaves clean rows out but for their number, so that the script's work follows the rejections.
func (r *Request) scriptScopes() []scriptScope {
	scopeRequests := make([]scriptScope, len(r.scopeRequests))
	for i, d := range r.scopeRequests {
		scopeRequests[i] = scriptScope{Scope: d.scope.forScript(), Rules: d.rules, Rejections: []int64{}, scope: d.scope}
	}
	for _, next := range r.runs {
		k := &r.kinds[next.kind]
		for _, i := range k.scopeRequests {
			d := &scopeRequests[i]
			for place := range k.count(d.scope, next.rows).Rejected {
				d.Rejections = append(d.Rejections, d.Entered+place+1)
			}
			d.Entered += next.rows
		}
	}
	return scopeRequests
}
