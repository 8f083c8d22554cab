package avro

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// annotations are loosely typed, because Avro says to ignore one that makes no sense.
type annotations struct {
	LogicalType       any
	Precision, Scale  any
	ConnectName       any             `json:"connect.name"`
	ConnectParameters json.RawMessage `json:"connect.parameters"`
}

// meaning is a node's logical type, if it has one.
type meaning struct {
	logical logical.Type
	// clock has a Unit if the node counts time.
	clock logical.Clock
	// readOnly marks a logical type that Writer cannot undo, unless it is text or a UUID.
	readOnly bool
}

var clocks = map[string]logical.Clock{
	"date":                   {Kind: row.Date, Unit: logical.Day},
	"time-millis":            {Kind: row.Time, Unit: time.Millisecond},
	"time-micros":            {Kind: row.Time, Unit: time.Microsecond},
	"timestamp-millis":       {Kind: row.Instant, Unit: time.Millisecond},
	"timestamp-micros":       {Kind: row.Instant, Unit: time.Microsecond},
	"timestamp-nanos":        {Kind: row.Instant, Unit: time.Nanosecond},
	"local-timestamp-millis": {Kind: row.Timestamp, Unit: time.Millisecond},
	"local-timestamp-micros": {Kind: row.Timestamp, Unit: time.Microsecond},
	"local-timestamp-nanos":  {Kind: row.Timestamp, Unit: time.Nanosecond},
}

func (n *node) annotate(a *annotations) {
	name, _ := a.LogicalType.(string)
	n.hasLogicalType = name != ""
	connectName, _ := a.ConnectName.(string)
	precision, _ := a.Precision.(float64)
	scale, _ := a.Scale.(float64)
	var parameters map[string]string
	_ = json.Unmarshal(a.ConnectParameters, &parameters) // a type that needs one says so
	n.column = parameters[logical.SourceColumn]
	n.source = logical.DescribeSource(connectName, parameters)
	if name == "uuid" || name == "decimal" {
		n.source.Type = cmp.Or(n.source.Type, name)
	}
	clock, isClock := clocks[name]
	if !isClock {
		clock, isClock = logical.ConnectClock(connectName)
	}
	switch {
	case isClock && (n.kind == intKind || n.kind == longKind):
		n.meaning = meaning{logical: logical.Counted(clock), clock: clock}
		if connectName != "" {
			n.logical = logical.DebeziumCounted(clock)
		}
	case name == "decimal" && (n.kind == bytesKind || n.kind == fixedKind):
		n.logical = logical.Scaled(int(int32(precision)), int(int32(scale)))
	case name == "uuid" && n.kind == fixedKind && n.size == 16:
		n.meaning = meaning{logical: logical.Type{Row: row.Type{Kind: row.String}, Convert: uuidText}, readOnly: true}
	case name == "duration" && n.kind == fixedKind && n.size == 12:
		n.meaning = meaning{logical: logical.Type{Row: row.Type{Kind: row.String}, Convert: durationText}, readOnly: true}
	default:
		if connect, ok := logical.Connect(connectName, parameters); ok {
			n.meaning = meaning{logical: connect, readOnly: connect.Convert != nil}
		}
	}
}

func uuidText(raw row.Value) (row.Value, *row.Rejection) {
	b := raw.Text()
	if len(b) != 16 { // only a default can be
		return row.Value{}, row.Reject(row.BadValue, "", "is not a UUID")
	}
	return row.StringValue(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])), nil
}

// durationText spells months, days and milliseconds as ISO 8601 does.
func durationText(raw row.Value) (row.Value, *row.Rejection) {
	b := []byte(raw.Text())
	if len(b) != 12 { // only a default can be
		return row.Value{}, row.Reject(row.BadValue, "", "is not a duration")
	}
	number := binary.LittleEndian.Uint32
	return row.StringValue(fmt.Sprintf("P%dM%dDT%d.%03dS", number(b), number(b[4:]), number(b[8:])/1000,
		number(b[8:])%1000)), nil
}

var rowTypes = [...]row.Type{
	booleanKind: {Kind: row.Bool},
	intKind:     {Kind: row.Int, Bits: 32},
	longKind:    {Kind: row.Int, Bits: 64},
	floatKind:   {Kind: row.Float, Bits: 32},
	doubleKind:  {Kind: row.Float, Bits: 64},
	bytesKind:   {Kind: row.Bytes},
	stringKind:  {Kind: row.String},
	recordKind:  {Kind: row.Object},
	enumKind:    {Kind: row.String},
	arrayKind:   {Kind: row.Array},
	mapKind:     {Kind: row.Object},
	fixedKind:   {Kind: row.Bytes},
	unionKind:   {},
}

// rowType is "any" for a union of several types besides null.
func (n *node) rowType() row.Type {
	switch {
	case n.logical.Convert != nil, n.kind == stringKind && n.logical.Row.Kind == row.String:
		return n.logical.Row
	case n.kind == arrayKind:
		element := n.element.rowType()
		element.Source = &n.element.withoutNull().source
		return row.Type{Kind: row.Array, Element: &element}
	case len(n.branches) == 1, len(n.branches) == 2 && n.branches[1].kind == nullKind:
		return n.branches[0].rowType()
	case len(n.branches) == 2 && n.branches[0].kind == nullKind:
		return n.branches[1].rowType()
	default:
		return rowTypes[n.kind]
	}
}

// withoutNull looks through the union that makes a type optional.
func (n *node) withoutNull() *node {
	others := slices.DeleteFunc(slices.Clone(n.branches), func(branch *node) bool { return branch.kind == nullKind })
	if len(others) != 1 {
		return n
	}
	return others[0]
}

func (f *field) rowField() row.Field {
	n := f.node.withoutNull()
	source := n.source
	source.Name = f.name
	source.Optional = slices.ContainsFunc(f.node.branches, func(branch *node) bool { return branch.kind == nullKind })
	source.Required = !source.Optional
	if preset, err := row.ParseJSON(string(f.fallback)); err == nil && n.kind != unionKind {
		source.Default, _ = n.logical.Apply(n.rawDefault(preset)) // one that cannot be read is none
	}
	described := row.Field{Name: f.name, Type: f.node.rowType(), Alias: n.column}
	described.Type.Source = &source
	return described
}

// rawDefault reads a default of this type. Its bytes are written as one character each.
func (n *node) rawDefault(preset row.Value) row.Value {
	if n.kind != bytesKind && n.kind != fixedKind || preset.Kind() != row.String {
		return preset
	}
	var bytes []byte
	for _, char := range preset.Text() {
		bytes = append(bytes, byte(char))
	}
	return row.BytesValue(bytes)
}
