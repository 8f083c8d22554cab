package sqlsink

import (
	"hash/maphash"
	"math"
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
	// changed is written by hashes that are sharpened.
	changed map[uint64]int
	targets []*target
}

// statementOrder is the groups that touch one table.
type statementOrder struct {
	// floor is the last group that no op on this table may come before.
	floor, last int
	// blind is the last group that may refer to any row of the table.
	blind int
}

// plan takes ops that the server would take in their order, or else refuses some statement of the plan.
func plan(ops []*op, targets []*target) []*group {
	if first := ops[0]; first.action == insert && first.to.version < 0 && !slices.ContainsFunc(ops, func(o *op) bool { return signatureOf(o) != signatureOf(first) }) {
		return []*group{{signature: signatureOf(first), ops: ops}}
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

func signatureOf(o *op) signature { return signature{to: o.to, action: o.action, omitted: o.omitted} }

func (p *planner) lane(table string) *statementOrder {
	name := strings.ToLower(table)
	if p.tables[name] == nil {
		p.tables[name] = &statementOrder{}
	}
	return p.tables[name]
}

func (p *planner) add(o *op) {
	t := o.to
	own := p.lane(o.to.Table.Name)
	several := len(p.targets) > 1
	earliest := max(p.floor, own.floor)
	key := uint64(0)
	sure := false
	if o.action != insert {
		key, sure = hashKey(t, t.key, t.Table.Name, t.table.Names(t.key), o.values)
	}
	ownKey := t.sharpen(key, o.values)
	if at, repeated := p.changed[ownKey]; sure && repeated {
		earliest = max(earliest, at)
		if !t.takesRepeats(o) {
			earliest = max(earliest, at+1)
		}
	}
	// An op that may meet other rows than its key's keeps its place in its table, and one that may
	// reach other tables keeps its place among all.
	isShared := several && slices.ContainsFunc(p.targets, func(other *target) bool { return other != t && other.isSameTable(t) })
	keepsOrder := !sure || t.entangled || isShared || t.generatesID(o)
	isBarrier := several && (t.isOpaque() || o.action == remove && p.hasForeignKeys())
	if keepsOrder {
		earliest = max(earliest, own.last)
	}
	if isBarrier {
		earliest = max(earliest, len(p.groups)-1)
	} else if several {
		earliest = max(earliest, p.afterRelatives(o))
	}

	// A key that may come twice could hide an older version, or a missing parent that is judged at the statement's end.
	hidesRepeats := t.version >= 0 || !t.takesRepeats(o) && len(t.table.ForeignKeys) > 0
	at := p.join(o, earliest, !sure && o.action != insert && hidesRepeats)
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

func (p *planner) hasForeignKeys() bool {
	return slices.ContainsFunc(p.targets, func(t *target) bool { return len(t.table.ForeignKeys) > 0 })
}

// afterRelatives keeps a child behind the earlier rows that may be its parent, and a parent behind the
// earlier children that refer to it, which must not find it.
func (p *planner) afterRelatives(o *op) (earliest int) {
	t := o.to
	for i := range t.table.ForeignKeys {
		key := &t.table.ForeignKeys[i]
		parent := p.lane(key.Parent.Name)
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
	earliest = max(earliest, p.lane(t.Table.Name).blind)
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
				earliest = max(earliest, p.lane(child.Table.Name).last)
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
			parent := p.lane(key.Parent.Name)
			parent.blind = max(parent.blind, at)
		}
	}
}

// join puts an op in the first group from earliest on that can take it, or in a new one.
func (p *planner) join(o *op, earliest int, apart bool) int {
	t := o.to
	id := signatureOf(o)
	apart = apart || (o.action == patch || o.action == update || o.action == remove) && t.isOrderSensitive() || t.updatesUniqueKey(o)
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
	if o.action == patch || o.action == update || t.version >= 0 || o.action == remove && len(t.key) > 1 {
		// The key is written again for each column.
		for _, column := range t.key {
			g.size += (sizeOf(o.values[column]) + len(t.table.Columns[column].Name)) * len(o.values)
		}
		g.closed = len(g.ops) == maxCases || g.size > db.StatementSize(t.dialect)/4
	}
	return at
}

// takesRepeats reports whether the op's statement may hold its key twice.
func (t *target) takesRepeats(o *op) bool {
	return t.version < 0 && (o.action == remove || o.action == upsert && t.dialect.Syntax().UpsertsInOrder)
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
	return (o.action == patch || o.action == update) && slices.ContainsFunc(t.table.UniqueKeys, func(index db.Key) bool {
		return slices.ContainsFunc(index.Columns, func(column int) bool {
			return t.table.Columns[column].Generated || o.values[column].Kind() != row.Absent && !slices.Contains(t.key, column)
		})
	})
}

var hashSeed = maphash.MakeSeed()

// hashKey hashes some columns of a row as a key of a table. If it is sure, any value that the server
// takes for equal has the same hash or is not sure. Different keys may share one, which costs only speed.
func hashKey(t *target, columns []int, table string, names []string, values []row.Value) (hash uint64, sure bool) {
	hash = maphash.String(hashSeed, strings.ToLower(table))
	for i, column := range columns {
		if column < 0 {
			return 0, false
		}
		part, sure := hashValue(values[column], &t.table.Columns[column])
		if !sure {
			return 0, false
		}
		hash += maphash.Comparable(hashSeed, part^maphash.String(hashSeed, strings.ToLower(names[i])))
	}
	return hash, true
}

// sharpen makes a key's hash tell apart more of what its own table does, though a table that refers to it may not.
// A key that is mistaken for a repeat goes in a later statement, and so is locked out of order.
func (t *target) sharpen(hash uint64, values []row.Value) uint64 {
	for _, position := range t.key {
		column := &t.table.Columns[position]
		switch v := values[position]; {
		case column.Class == db.Integer:
			hash = maphash.Comparable(hashSeed, hash+uint64(v.Int()))
		case column.Class == db.Text && column.Canonical == "":
			hash = maphash.Comparable(hashSeed, hash+maphash.String(hashSeed, strings.TrimRight(v.Text(), " ")))
		case column.RoundsTime:
			hash = maphash.Comparable(hashSeed, hash+uint64(v.Time().Nanosecond()))
		}
	}
	return hash
}

func hashValue(v row.Value, column *db.Column) (hash uint64, sure bool) {
	switch {
	case v.IsMissing():
		return 0, false
	case column.Class == db.Integer, column.Class == db.Decimal, column.Class == db.Boolean:
		if v.Kind() == row.Int || v.Kind() == row.Bool {
			return math.Float64bits(float64(v.Int())), true
		}
		number, rejection := row.Coercer{}.To(v, row.Type{Kind: row.Float, Bits: 64})
		return math.Float64bits(number.Float() + 0), rejection == nil // adding zero makes -0 positive
	case column.Class == db.Date, column.Class == db.DateTime, column.Class == db.Instant:
		// A value that the server would round may become any neighbour's.
		return uint64(v.Time().Unix()), v.Time().Nanosecond()%int(math.Pow10(9-min(column.Scale, 9))) == 0
	case column.Class == db.Binary:
		return maphash.String(hashSeed, strings.TrimRight(v.Text(), "\x00")), true
	case column.Class == db.Text, column.Class == db.UUID:
		text := strings.TrimRight(v.Text(), " ")
		isPlain := column.Class == db.UUID || column.PlainASCII && db.IsPrintableASCII(text)
		return maphash.String(hashSeed, strings.ToLower(text)), !column.IsSet && (column.ExactText || isPlain)
	default:
		return 0, false
	}
}
