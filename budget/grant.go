package budget

// Grant is a request that the gate has let through. The transaction stores it, and reports it once it has committed.
type Grant struct {
	// Partitions follow those of the request.
	Partitions []GrantedCounts
	Policy     Policy
	// Now is when the windows ended, in milliseconds since 1970.
	Now int64
}

// GrantedCounts has the new values of those of a partition's cells that a grant changes.
type GrantedCounts struct {
	PartitionCounts
	// OpensSlot is set if one of the cells is in a new slot of time. That is when expired slots are dropped.
	OpensSlot bool
}

func (r *Request) grant(now int64) *Grant {
	g := &Grant{Partitions: make([]GrantedCounts, len(r.partitions)), Policy: r.policy, Now: now}
	for i, added := range r.additions() {
		granted := &g.Partitions[i]
		granted.PartitionCounts = r.partitions[i]
		granted.Counts = make(Counts, len(added))
		for scope, count := range added {
			at := Cell{Scope: scope, SlotEnd: r.policy.Stages[scope.Stage].slotEnd(now)}
			before, known := r.partitions[i].Counts[at]
			granted.Counts[at] = before.plus(count)
			if !known && at.SlotEnd > 0 {
				granted.OpensSlot = true
			}
		}
	}
	for _, k := range r.kinds {
		g.Partitions[k.partition].Consumed += k.rows
	}
	return g
}

// AddTo brings the counts of one of the request's partitions up to date, once the grant is committed.
// It changes them in place unless they are nil.
func (g *Grant) AddTo(partition int, counts Counts) Counts {
	if counts == nil {
		counts = Counts{}
	}
	counts.raise(g.Partitions[partition].Counts)
	if g.Partitions[partition].OpensSlot {
		counts.expire(&g.Policy.Limits, g.Now)
	}
	return counts
}
