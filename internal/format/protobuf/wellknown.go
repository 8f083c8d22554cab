package protobuf

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// wellKnown is a type of message that stands for one value.
type wellKnown struct {
	row row.Type
	// kinds are those of its fields, which a schema of the same name might not have.
	kinds []protoreflect.Kind
	join  func(fields []row.Value) (row.Value, *row.Rejection)
	split func(v row.Value) ([]row.Value, *row.Rejection)
}

const int32Kind = protoreflect.Int32Kind

var wellKnowns = map[protoreflect.FullName]*wellKnown{
	"google.protobuf.Timestamp": {
		row:   row.Type{Kind: row.Instant},
		kinds: []protoreflect.Kind{protoreflect.Int64Kind, int32Kind},
		join: func(f []row.Value) (row.Value, *row.Rejection) {
			return logical.Moment(row.Instant, f[0].Int(), f[1].Int())
		},
		split: func(v row.Value) ([]row.Value, *row.Rejection) {
			return []row.Value{row.IntValue(v.Time().Unix()), row.IntValue(int64(v.Time().Nanosecond()))}, nil
		},
	},
	"google.protobuf.Duration": {
		row:   row.Type{Kind: row.String},
		kinds: []protoreflect.Kind{protoreflect.Int64Kind, int32Kind},
		join:  joinDuration,
		split: splitDuration,
	},
	"google.type.Decimal": {
		row:   row.Type{Kind: row.Decimal},
		kinds: []protoreflect.Kind{protoreflect.StringKind},
		join: func(f []row.Value) (row.Value, *row.Rejection) {
			// Its definition says that no digits are zero.
			return row.Coercer{}.To(row.StringValue(cmp.Or(f[0].Text(), "0")), row.Type{Kind: row.Decimal})
		},
		split: func(v row.Value) ([]row.Value, *row.Rejection) { return []row.Value{v}, nil },
	},
	"google.type.Date": {
		row:   row.Type{Kind: row.Date},
		kinds: []protoreflect.Kind{int32Kind, int32Kind, int32Kind},
		join: func(f []row.Value) (row.Value, *row.Rejection) {
			t := time.Date(int(f[0].Int()), time.Month(f[1].Int()), int(f[2].Int()), 0, 0, 0, 0, time.UTC)
			if !slices.Equal(f, integers(t.Year(), int(t.Month()), t.Day())) {
				return row.Value{}, row.Reject(row.BadValue, "", "is not a real date")
			}
			return logical.Moment(row.Date, t.Unix(), 0)
		},
		split: func(v row.Value) ([]row.Value, *row.Rejection) {
			return integers(v.Time().Year(), int(v.Time().Month()), v.Time().Day()), nil
		},
	},
	"google.type.TimeOfDay": {
		row:   row.Type{Kind: row.Time},
		kinds: []protoreflect.Kind{int32Kind, int32Kind, int32Kind, int32Kind},
		join: func(f []row.Value) (row.Value, *row.Rejection) {
			t := time.Date(1970, 1, 1, int(f[0].Int()), int(f[1].Int()), int(f[2].Int()), int(f[3].Int()), time.UTC)
			if !slices.Equal(f, integers(t.Hour(), t.Minute(), t.Second(), t.Nanosecond())) {
				return row.Value{}, row.Reject(row.BadValue, "", "is not a time of day")
			}
			return row.TimeValue(t), nil
		},
		split: func(v row.Value) ([]row.Value, *row.Rejection) {
			t := v.Time()
			return integers(t.Hour(), t.Minute(), t.Second(), t.Nanosecond()), nil
		},
	},
	"confluent.type.Decimal": {
		row:   row.Type{Kind: row.Decimal},
		kinds: []protoreflect.Kind{protoreflect.BytesKind, protoreflect.Uint32Kind, int32Kind},
		join: func(f []row.Value) (row.Value, *row.Rejection) {
			return logical.Decimal(f[0].Text(), f[2].Int())
		},
		split: func(v row.Value) ([]row.Value, *row.Rejection) {
			scale, rejection := logical.ScaleOf(v)
			if rejection != nil {
				return nil, rejection
			}
			unscaled, rejection := logical.Unscaled(v, 0, scale)
			return []row.Value{row.BytesValue(unscaled), {}, row.IntValue(int64(scale))}, rejection
		},
	},
}

func joinDuration(f []row.Value) (row.Value, *row.Rejection) {
	const longest = 315_576_000_000
	span := logical.Span{Seconds: f[0].Int(), Nanos: f[1].Int()}
	inRange := span.Seconds >= -longest && span.Seconds <= longest && time.Duration(span.Nanos).Abs() < time.Second
	signsDiffer := span.Seconds < 0 && span.Nanos > 0 || span.Seconds > 0 && span.Nanos < 0
	if !inRange || signsDiffer {
		return row.Value{}, row.Reject(row.BadValue, "", "is not a valid duration")
	}
	return row.StringValue(span.String()), nil
}

func splitDuration(v row.Value) ([]row.Value, *row.Rejection) {
	span, ok := logical.Elapsed(v.Text())
	if !ok {
		return nil, row.Reject(row.BadValue, "", "is not a duration such as 25:01:01.5")
	}
	return []row.Value{row.IntValue(span.Seconds), row.IntValue(span.Nanos)}, nil
}

// wrapperOf returns the type of a message that stands for its one field.
func wrapperOf(t row.Type, kind protoreflect.Kind) *wellKnown {
	return &wellKnown{
		row:   t,
		kinds: []protoreflect.Kind{kind},
		join:  func(f []row.Value) (row.Value, *row.Rejection) { return f[0], nil },
		split: func(v row.Value) ([]row.Value, *row.Rejection) { return []row.Value{v}, nil },
	}
}

func wellKnownOf(message protoreflect.MessageDescriptor) *wellKnown {
	var fieldKinds []protoreflect.Kind
	isFlat := true
	for i := range message.Fields().Len() {
		f := message.Fields().Get(i)
		isFlat = isFlat && !f.IsList() && !f.HasPresence() && f.Message() == nil
		fieldKinds = append(fieldKinds, f.Kind())
	}
	name := message.FullName()
	known := dynamicTypes[name]
	switch {
	case known != nil:
	case !isFlat:
		return nil
	case name.Parent() == "google.protobuf" && strings.HasSuffix(string(name), "Value") && len(fieldKinds) == 1:
		return wrapperOf(kinds[fieldKinds[0]].row, fieldKinds[0])
	default:
		known = wellKnowns[name]
	}
	if known == nil || !slices.Equal(known.kinds, fieldKinds) {
		return nil
	}
	return known
}

func integers(numbers ...int) []row.Value {
	values := make([]row.Value, len(numbers))
	for i, n := range numbers {
		values[i] = row.IntValue(int64(n))
	}
	return values
}
