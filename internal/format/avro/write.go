package avro

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/linkedin/goavro/v2"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// Writer writes rows as bare records. It may be shared among goroutines.
type Writer struct {
	// Schema must be a record.
	Schema  *Schema
	Coercer row.Coercer
	// misses counts the union branches that one row has not fitted.
	misses *int
}

// maxMisses bounds the search in unions of recursive records, which doubles with each level.
const maxMisses = 100_000

// Append takes the schema's fields from a row by name. One that the row lacks takes its default, or null.
func (w Writer) Append(dst []byte, r row.Row) ([]byte, *row.Rejection) {
	record := w.Schema.root
	w.misses = new(int)
	if record.kind == unionKind {
		record = record.branches[slices.IndexFunc(record.branches, func(n *node) bool { return n.kind == recordKind })]
	}
	var rejections *row.Rejection
	members := make(object, len(record.fields))
	for i := range record.fields {
		f := &record.fields[i]
		value, from := logical.Find(r, f.name, i)
		member, rejection := w.field(f, value, from, 0)
		if rejection != nil {
			rejections = rejections.And(rejection.About(f.name))
		}
		members[f.label] = member
	}
	if rejections != nil {
		return dst, rejections
	}
	var native any = members
	if record != w.Schema.root {
		native = goavro.Union(record.label, members)
	}
	dst, err := w.Schema.codec.BinaryFromNative(dst, native)
	if err != nil {
		return dst, &row.Rejection{Code: row.BadValue, Message: "the row does not match its Avro schema", Cause: err}
	}
	return dst, nil
}

func (w Writer) field(f *field, v row.Value, from row.Type, depth int) (any, *row.Rejection) {
	if v.Kind() != row.Absent || f.fallback == nil {
		return w.value(f.node, v, from, depth)
	}
	fallback, _ := row.ParseJSON(string(f.fallback))
	if n := f.node; n.kind == unionKind && !fallback.IsMissing() && n.branches[0].kind != nullKind {
		native, rejection := w.fallback(n.branches[0], fallback, depth)
		return goavro.Union(n.branches[0].label, native), rejection
	}
	return w.fallback(f.node, fallback, depth)
}

func (w Writer) fallback(n *node, fallback row.Value, depth int) (any, *row.Rejection) {
	fallback = n.rawDefault(fallback)
	if n.logical.Convert != nil {
		return w.raw(n, fallback, row.Type{}, depth)
	}
	return w.value(n, fallback, row.Type{}, depth)
}

// value returns what goavro encodes for v.
func (w Writer) value(n *node, v row.Value, from row.Type, depth int) (any, *row.Rejection) {
	switch {
	case depth > logical.MaxDepth:
		return nil, row.Reject(row.TooLarge, "", "is nested too deeply")
	case n.kind == unionKind:
		return w.union(n, v, from, depth)
	case v.IsMissing() && n.kind == nullKind:
		return nil, nil
	case v.IsMissing():
		return nil, nullNotAllowed()
	}
	raw, rejection := w.toRaw(n, v)
	if rejection != nil {
		return nil, rejection
	}
	return w.raw(n, raw, from, depth)
}

func nullNotAllowed() *row.Rejection {
	return row.Reject(row.NullNotAllowed, "", "is null, which its Avro type does not allow")
}

// union takes the first branch that fits among those of the value's own kind, else among the rest.
func (w Writer) union(union *node, v row.Value, from row.Type, depth int) (any, *row.Rejection) {
	var first *row.Rejection
	for _, ownKind := range []bool{true, false} {
		for _, branch := range union.branches {
			kind := rowTypes[branch.kind].Kind
			if branch.logical.Convert != nil {
				kind = branch.logical.Row.Kind
			}
			alike := kind == v.Kind() || kind == row.Float && v.Kind() == row.Decimal
			if (branch.kind == nullKind) != v.IsMissing() || alike != ownKind {
				continue
			}
			native, rejection := w.value(branch, v, from, depth)
			if rejection == nil {
				return goavro.Union(branch.label, native), nil
			}
			*w.misses++
			if *w.misses > maxMisses {
				return nil, row.Reject(row.TooLarge, "", "takes too long to match to its Avro unions")
			}
			if first == nil {
				first = rejection
			}
		}
	}
	switch {
	case first != nil:
		return nil, first
	case v.IsMissing():
		return nil, nullNotAllowed()
	default:
		return nil, row.Reject(row.BadValue, "", "is not null")
	}
}

// toRaw undoes a logical type.
func (w Writer) toRaw(n *node, v row.Value) (row.Value, *row.Rejection) {
	switch target := n.logical.Row; {
	case n.clock.Unit != 0:
		moment, rejection := w.Coercer.To(v, target)
		if rejection != nil {
			return v, rejection
		}
		count, rejection := n.clock.Count(moment)
		return row.IntValue(count), rejection
	case n.readOnly && n.kind == fixedKind && n.size == 16 && v.Kind() == row.String:
		if uuid, err := hex.DecodeString(strings.ReplaceAll(v.Text(), "-", "")); err == nil {
			return row.BytesValue(uuid), nil
		}
		return v, row.Reject(row.BadValue, "", "is not a UUID")
	case target.Kind == row.Decimal && !n.readOnly:
		unscaled, rejection := logical.Unscaled(v, target.Precision, target.Scale)
		if rejection == nil && n.kind == fixedKind && len(unscaled) < n.size {
			sign := byte(int8(unscaled[0]) >> 7)
			unscaled = append(slices.Repeat([]byte{sign}, n.size-len(unscaled)), unscaled...)
		}
		return row.BytesValue(unscaled), rejection
	case n.readOnly && n.kind != stringKind:
		return v, row.Reject(row.BadValue, "", "has an Avro logical type that can only be read")
	default:
		return v, nil
	}
}

func (w Writer) raw(n *node, v row.Value, from row.Type, depth int) (any, *row.Rejection) {
	if n.kind == nullKind {
		return nil, row.Reject(row.BadValue, "", "is not null")
	}
	v, rejection := logical.Convert(v, from, rowTypes[n.kind], w.Coercer)
	if rejection != nil {
		return nil, rejection
	}
	switch n.kind {
	case booleanKind:
		return v.Int() != 0, nil
	case intKind, longKind:
		return v.Int(), nil
	case floatKind:
		return float32(v.Float()), nil
	case doubleKind:
		return v.Float(), nil
	case bytesKind, stringKind:
		return v.Text(), nil
	case fixedKind:
		// A misfit must show before goavro encodes, for a union to try its next branch.
		if len(v.Text()) != n.size {
			return nil, row.Reject(row.BadValue, "", "does not have the size of its Avro type")
		}
		return v.Text(), nil
	case enumKind:
		if !slices.Contains(n.symbols, v.Text()) {
			return nil, row.Reject(row.BadValue, "", "is not a symbol of its Avro enum")
		}
		return labelOf(v.Text()), nil
	case recordKind:
		return w.members(n, v, depth)
	case arrayKind:
		return w.items(n, v, depth)
	default:
		return w.entries(n, v, depth)
	}
}

func (w Writer) members(n *node, v row.Value, depth int) (any, *row.Rejection) {
	members := make(object, len(n.fields))
	for i := range n.fields {
		f := &n.fields[i]
		member, rejection := w.field(f, logical.Member(v, f.name), row.Type{}, depth+1)
		if rejection != nil {
			return nil, logical.Within("a field "+f.name, rejection)
		}
		members[f.label] = member
	}
	return members, nil
}

func (w Writer) items(n *node, v row.Value, depth int) (any, *row.Rejection) {
	var items []any
	for _, element := range logical.Elements(v) {
		item, rejection := w.value(n.element, element, row.Type{}, depth+1)
		if rejection != nil {
			return nil, logical.Within("an element", rejection)
		}
		items = append(items, item)
	}
	return items, nil
}

func (w Writer) entries(n *node, v row.Value, depth int) (any, *row.Rejection) {
	var entries []any
	for key, member := range logical.Members(v) {
		value, rejection := w.value(n.element, member, row.Type{}, depth+1)
		if rejection != nil {
			return nil, logical.Within("a value", rejection)
		}
		entries = append(entries, object{keyLabel: key, valueLabel: value})
	}
	return object{entriesLabel: entries}, nil
}
