package avro

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strings"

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
		index := slices.IndexFunc(record.branches, func(n *node) bool { return n.kind == recordKind })
		dst, record = binary.AppendVarint(dst, int64(index)), record.branches[index]
	}
	var faults *row.Rejection
	for i := range record.fields {
		f := &record.fields[i]
		value, from := logical.Find(r, f.name, i)
		if grown, problem := w.appendField(dst, f, value, from, 0); problem != nil {
			faults = faults.And(problem.About(f.name))
		} else {
			dst = grown
		}
	}
	return dst, faults
}

func (w Writer) appendField(dst []byte, f *field, v row.Value, from row.Type, depth int) ([]byte, *row.Rejection) {
	if v.Kind() != row.Absent || f.fallback == nil {
		return w.appendValue(dst, f.node, v, from, depth)
	}
	fallback, _ := row.ParseJSON(string(f.fallback))
	n := f.node
	if n.kind == unionKind && len(n.branches) > 0 && !fallback.IsMissing() && n.branches[0].kind != nullKind {
		dst, n = append(dst, 0), n.branches[0]
	}
	// A default is of the raw type, and its bytes are one character each.
	if (n.kind == bytesKind || n.kind == fixedKind) && fallback.Kind() == row.String {
		var bytes []byte
		for _, char := range fallback.Text() {
			bytes = append(bytes, byte(char))
		}
		fallback = row.BytesValue(bytes)
	}
	if n.logical.Convert != nil {
		return w.appendRaw(dst, n, fallback, row.Type{}, depth)
	}
	return w.appendValue(dst, n, fallback, row.Type{}, depth)
}

func (w Writer) appendValue(dst []byte, n *node, v row.Value, from row.Type, depth int) ([]byte, *row.Rejection) {
	switch {
	case depth > logical.MaxDepth:
		return nil, row.Reject(row.TooLarge, "", "is nested too deeply")
	case n.kind == unionKind:
		return w.appendUnion(dst, n, v, from, depth)
	case v.IsMissing() && n.kind == nullKind:
		return dst, nil
	case v.IsMissing():
		return nil, nullNotAllowed()
	}
	raw, problem := w.toRaw(n, v)
	if problem != nil {
		return nil, problem
	}
	return w.appendRaw(dst, n, raw, from, depth)
}

func nullNotAllowed() *row.Rejection {
	return row.Reject(row.NullNotAllowed, "", "is null, which its Avro type does not allow")
}

// appendUnion takes the first branch that fits among those of the value's own kind, else among the rest.
func (w Writer) appendUnion(dst []byte, union *node, v row.Value, from row.Type, depth int) ([]byte, *row.Rejection) {
	var first *row.Rejection
	for _, ownKind := range []bool{true, false} {
		for i, branch := range union.branches {
			kind := rowTypes[branch.kind].Kind
			if branch.logical.Convert != nil {
				kind = branch.logical.Row.Kind
			}
			alike := kind == v.Kind() || kind == row.Float && v.Kind() == row.Decimal
			if (branch.kind == nullKind) != v.IsMissing() || alike != ownKind {
				continue
			}
			grown, problem := w.appendValue(binary.AppendVarint(dst, int64(i)), branch, v, from, depth)
			if problem == nil {
				return grown, nil
			}
			if *w.misses++; *w.misses > maxMisses {
				return nil, row.Reject(row.TooLarge, "", "takes too long to match to its Avro unions")
			}
			if first == nil {
				first = problem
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
		moment, problem := w.Coercer.To(v, target)
		if problem != nil {
			return v, problem
		}
		count, problem := n.clock.Count(moment)
		return row.IntValue(count), problem
	case n.readOnly && n.kind == fixedKind && n.size == 16 && v.Kind() == row.String:
		if uuid, err := hex.DecodeString(strings.ReplaceAll(v.Text(), "-", "")); err == nil {
			return row.BytesValue(uuid), nil
		}
		return v, row.Reject(row.BadValue, "", "is not a UUID")
	case target.Kind == row.Decimal && !n.readOnly:
		unscaled, problem := logical.Unscaled(v, target.Precision, target.Scale)
		if problem == nil && n.kind == fixedKind && len(unscaled) < n.size {
			sign := byte(int8(unscaled[0]) >> 7)
			unscaled = append(slices.Repeat([]byte{sign}, n.size-len(unscaled)), unscaled...)
		}
		return row.BytesValue(unscaled), problem
	case n.readOnly && n.kind != stringKind:
		return v, row.Reject(row.BadValue, "", "has an Avro logical type that can only be read")
	default:
		return v, nil
	}
}

func (w Writer) appendRaw(dst []byte, n *node, v row.Value, from row.Type, depth int) ([]byte, *row.Rejection) {
	if n.kind == nullKind {
		return nil, row.Reject(row.BadValue, "", "is not null")
	}
	v, problem := logical.Convert(v, from, rowTypes[n.kind], w.Coercer)
	if problem != nil {
		return nil, problem
	}
	switch n.kind {
	case booleanKind:
		return append(dst, byte(v.Int())), nil
	case intKind, longKind:
		return binary.AppendVarint(dst, v.Int()), nil
	case floatKind:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Float()))), nil
	case doubleKind:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float())), nil
	case bytesKind, stringKind:
		return appendString(dst, v.Text()), nil
	case fixedKind:
		if len(v.Text()) != n.size {
			return nil, row.Reject(row.BadValue, "", "does not have the size of its Avro type")
		}
		return append(dst, v.Text()...), nil
	case enumKind:
		if index := slices.Index(n.symbols, v.Text()); index >= 0 {
			return binary.AppendVarint(dst, int64(index)), nil
		}
		return nil, row.Reject(row.BadValue, "", "is not a symbol of its Avro enum")
	case recordKind:
		for i := range n.fields {
			f := &n.fields[i]
			if dst, problem = w.appendField(dst, f, logical.Member(v, f.name), row.Type{}, depth+1); problem != nil {
				return nil, logical.Within("a field "+f.name, problem)
			}
		}
		return dst, nil
	default:
		return w.appendItems(dst, n, v, depth)
	}
}

// appendItems writes an array or a map as one block, whose count is known only at its end.
func (w Writer) appendItems(dst []byte, n *node, v row.Value, depth int) ([]byte, *row.Rejection) {
	start, count := len(dst), int64(0)
	var problem *row.Rejection
	for _, element := range logical.Elements(v) {
		if dst, problem = w.appendValue(dst, n.element, element, row.Type{}, depth+1); problem != nil {
			return nil, logical.Within("an element", problem)
		}
		count++
	}
	for key, value := range logical.Members(v) {
		if dst, problem = w.appendValue(appendString(dst, key), n.element, value, row.Type{}, depth+1); problem != nil {
			return nil, logical.Within("a value", problem)
		}
		count++
	}
	if count > 0 {
		var buf [binary.MaxVarintLen64]byte
		dst = slices.Insert(dst, start, binary.AppendVarint(buf[:0], count)...)
	}
	return append(dst, 0), nil
}

func appendString(dst []byte, text string) []byte {
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}
