package sqlsink

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// maxCases bounds a statement that the server holds each row against each of its ops.
const maxCases = 200

// signature is what the ops of one statement agree on.
type signature struct {
	to      *target
	action  action
	omitted uint64
}

// group is the ops of one statement, in their order.
type group struct {
	signature
	ops    []*op
	size   int
	closed bool
}

// planner gathers ops into few statements. It lets an op join an earlier statement than its
// predecessor's only where neither can affect the other, so the result is that of their own order.
type planner struct {
	groups []*group
	// open lists, in order, the groups of each signature.
	open   map[signature][]int
	tables map[string]*statementOrder
	// floor is the last group that no op may come before.
	floor int
	// written and referred hold the last group that wrote, or referred to, a key with some hash.
	written, referred map[uint64]int
	// changed is like written, by the finer hash from refineHash. It finds the repeats of a key within its own table.
	changed map[uint64]int
	targets []*target
}

// statementOrder is the groups that touch one table.
type statementOrder struct {
	// floor is the last group that no op on this table may come before.
	floor, last int
	// blind is the last group with a foreign key whose parent row in this table is not known, so that it may be any.
	blind int
}

// plan gathers ops into statements. If the server would take the ops one by one, it takes the statements with the same
// result. If it would refuse one of the ops, it refuses one of the statements.
func plan(ops []*op, targets []*target) []*group {
	if areLikeInserts(ops) {
		return []*group{{signature: signatureOf(ops[0]), ops: ops}}
	}
	p := planner{
		open: map[signature][]int{}, tables: map[string]*statementOrder{}, targets: targets,
		changed: make(map[uint64]int, len(ops)), written: map[uint64]int{}, referred: map[uint64]int{},
	}
	for _, o := range ops {
		p.add(o)
	}
	return p.groups
}

// areLikeInserts reports whether the ops are plain inserts of the same columns of one table, the commonest batch.
func areLikeInserts(ops []*op) bool {
	first := signatureOf(ops[0])
	isPlainInsert := first.action == insert && first.to.version < 0
	return isPlainInsert && !slices.ContainsFunc(ops, func(o *op) bool { return signatureOf(o) != first })
}

func signatureOf(o *op) signature { return signature{to: o.to, action: o.action, omitted: o.omitted} }

func (p *planner) orderOf(table string) *statementOrder {
	name := strings.ToLower(table)
	if p.tables[name] == nil {
		p.tables[name] = &statementOrder{}
	}
	return p.tables[name]
}

func (p *planner) add(o *op) {
	t := o.to
	own := p.orderOf(o.to.Table.Name)
	several := len(p.targets) > 1
	earliest := max(p.floor, own.floor)
	key := uint64(0)
	sure := false
	if o.action != insert {
		key, sure = hashKey(t, t.key, t.Table.Name, t.table.Names(t.key), o.values)
	}
	ownKey := t.refineHash(key, o.values)
	if at, repeated := p.changed[ownKey]; sure && repeated {
		earliest = max(earliest, at)
		if !t.takesRepeats(o) {
			earliest = max(earliest, at+1)
		}
	}
	// An op that may affect rows other than the one with its key keeps its place among the ops of its table. One
	// that may reach other tables, by a trigger or a cascade, keeps its place among all ops.
	isShared := several && p.sharesTable(t)
	keepsOrder := !sure || t.rowsInteract || isShared || t.generatesID(o)
	mayCascade := several && o.action == remove && p.hasForeignKeys()
	isBarrier := mayCascade || several && t.isOpaque()
	if keepsOrder {
		earliest = max(earliest, own.last)
	}
	if isBarrier {
		earliest = max(earliest, len(p.groups)-1)
	} else if several {
		earliest = max(earliest, p.afterRelatives(o))
	}

	mayRepeatUnseen := !sure && o.action != insert
	at := p.join(o, earliest, mayRepeatUnseen && t.isHarmedByRepeats(o))
	own.last = max(own.last, at)
	if keepsOrder {
		own.floor = at
	}
	if isBarrier {
		p.floor = at
	}
	if sure {
		p.changed[ownKey] = at
	}
	if sure && several {
		p.written[key] = max(p.written[key], at)
	}
	if several && !t.templated() {
		p.noteReferences(o, at)
	}
}

// sharesTable reports whether another target writes to the same table.
func (p *planner) sharesTable(t *target) bool {
	return slices.ContainsFunc(p.targets, func(other *target) bool { return other != t && other.isSameTable(t) })
}

func (p *planner) hasForeignKeys() bool {
	return slices.ContainsFunc(p.targets, func(t *target) bool { return len(t.table.ForeignKeys) > 0 })
}

// afterRelatives keeps a child behind the earlier rows that may be its parent, and a parent behind the
// earlier children that refer to it, which must not find it.
func (p *planner) afterRelatives(o *op) (earliest int) {
	t := o.to
	for i := range t.table.ForeignKeys {
		key := &t.table.ForeignKeys[i]
		parent := p.orderOf(key.Parent.Name)
		hash, sure := hashKey(t, key.Columns, key.Parent.Name, key.ParentColumns, o.values)
		keyedOtherwise := slices.ContainsFunc(p.targets, func(other *target) bool {
			return other.isParentOf(key) && !slices.Equal(other.table.Names(other.key), key.ParentColumns)
		})
		switch {
		case o.hasNull(key.Columns):
		case sure && !keyedOtherwise:
			earliest = max(earliest, parent.floor, p.written[hash])
		default:
			earliest = max(earliest, parent.last)
		}
	}
	earliest = max(earliest, p.orderOf(t.Table.Name).blind)
	for _, child := range p.targets {
		for i := range child.table.ForeignKeys {
			key := &child.table.ForeignKeys[i]
			if !t.isParentOf(key) {
				continue
			}
			columns := make([]int, len(key.ParentColumns))
			for k, name := range key.ParentColumns {
				columns[k] = t.table.Find(name)
			}
			// An update of any column but the key may also take away a value that a child refers to.
			hash, sure := hashKey(t, columns, t.Table.Name, key.ParentColumns, o.values)
			if sure && (o.action == insert || slices.Equal(columns, t.key)) {
				earliest = max(earliest, p.referred[hash])
			} else {
				earliest = max(earliest, p.orderOf(child.Table.Name).last)
			}
		}
	}
	return earliest
}

func (p *planner) noteReferences(o *op, at int) {
	for i := range o.to.table.ForeignKeys {
		key := &o.to.table.ForeignKeys[i]
		if o.hasNull(key.Columns) {
			continue
		}
		if hash, sure := hashKey(o.to, key.Columns, key.Parent.Name, key.ParentColumns, o.values); sure {
			p.referred[hash] = max(p.referred[hash], at)
		} else {
			parent := p.orderOf(key.Parent.Name)
			parent.blind = max(parent.blind, at)
		}
	}
}

// join puts an op in the first group from earliest on that can take it, or in a new one. An op that must stay
// apart always gets a new group, which no other op joins.
func (p *planner) join(o *op, earliest int, apart bool) int {
	t := o.to
	id := signatureOf(o)
	apart = apart || t.dependsOnRowOrder(o)
	candidates := p.open[id]
	place, _ := slices.BinarySearch(candidates, earliest)
	for place < len(candidates) && p.groups[candidates[place]].closed {
		place++
	}
	at := len(p.groups)
	if apart || place == len(candidates) {
		p.groups = append(p.groups, &group{signature: id})
		if !apart {
			p.open[id] = append(candidates, at)
		}
	} else {
		at = candidates[place]
	}
	g := p.groups[at]
	g.ops = append(g.ops, o)
	if t.spellsOutKey(o) {
		// The key is written again for each column.
		for _, column := range t.key {
			g.size += (sizeOf(o.values[column]) + len(t.table.Columns[column].Name)) * len(o.values)
		}
		g.closed = len(g.ops) == maxCases || g.size > db.StatementSize(t.dialect)/4
	}
	return at
}

// dependsOnRowOrder reports whether the result could depend on the order in which the server visits the rows of one
// UPDATE or DELETE. That order is its own choice, while it takes the rows of an INSERT as they come.
func (t *target) dependsOnRowOrder(o *op) bool {
	searchesRows := o.action.updates() || o.action == remove
	return searchesRows && t.isOrderSensitive() || t.updatesUniqueKey(o)
}

// spellsOutKey reports whether the op's statement, or the query for stored versions, has a condition for each row.
func (t *target) spellsOutKey(o *op) bool {
	deletesByLongKey := o.action == remove && (len(t.key) > 1 || t.deletedAt >= 0)
	return o.action.updates() || t.version >= 0 || deletesByLongKey
}

// isHarmedByRepeats reports whether a key that came twice in the op's statement could hide something: that the later
// row has an older version, or that the earlier lacks its parent, which the server checks at the statement's end.
func (t *target) isHarmedByRepeats(o *op) bool {
	hasParents := len(t.table.ForeignKeys) > 0
	return t.version >= 0 || hasParents && !t.takesRepeats(o)
}

// takesRepeats reports whether the op's statement may hold its key twice.
func (t *target) takesRepeats(o *op) bool {
	upsertsInOrder := o.action == upsert && t.dialect.Syntax().UpsertsInOrder
	return t.version < 0 && (o.action == remove || upsertsInOrder)
}

// generatesID reports whether the server may number the row, which it must do in the rows' order.
func (t *target) generatesID(o *op) bool {
	for i := range t.table.Columns {
		if (o.action == upsert || o.action == insert) && t.table.Columns[i].Identity && o.values[i].IsMissing() {
			return true
		}
	}
	return false
}

// updatesUniqueKey reports whether an UPDATE of several such ops would depend on the server's order of rows.
func (t *target) updatesUniqueKey(o *op) bool {
	mayChange := func(column int) bool {
		isAssigned := o.values[column].Kind() != row.Absent && !slices.Contains(t.key, column)
		return isAssigned || t.table.Columns[column].Generated
	}
	return o.action.updates() && slices.ContainsFunc(t.table.UniqueKeys, func(index db.Key) bool {
		return slices.ContainsFunc(index.Columns, mayChange)
	})
}
