package kafkaconnect

import (
	"cmp"
	"slices"
	"time"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

type maskField struct {
	plain
	Fields      []string `key:"fields" required:"true"`
	Replacement string   `key:"replacement"`
}

var epoch = time.Unix(0, 0).UTC()

var blanks = map[row.Kind]row.Value{
	row.Bool: row.BoolValue(false), row.Int: row.IntValue(0), row.Float: row.FloatValue(0),
	row.Decimal: row.DecimalValue("0"), row.String: row.StringValue(""), row.Bytes: row.BytesValue(nil),
	row.Date: row.DateValue(epoch), row.Time: row.TimeValue(epoch), row.Timestamp: row.TimestampValue(epoch),
	row.Instant: row.InstantValue(epoch), row.Array: row.ArrayValue("[]"), row.Object: row.ObjectValue("{}"),
}

func (m *maskField) apply(r *Record, s side) (bool, *row.Rejection) {
	whole, rejection := s.structIn(r)
	if whole == nil {
		return true, orTombstone(rejection)
	}
	for i, member := range whole.Members {
		if !member.IsNull() && slices.Contains(m.Fields, member.Name) {
			rejection = rejection.And(m.mask(&whole.Members[i]).About(member.Name))
		}
	}
	return true, rejection
}

func (m *maskField) mask(d *datum) (rejection *row.Rejection) {
	t := d.Type()
	t.Kind = cmp.Or(t.Kind, d.Value.Kind(), row.String)
	*d = datum{Name: d.Name, Field: d.Field, Value: blanks[t.Kind]}
	switch {
	case m.Replacement == "":
		return nil
	case t.Kind != row.String && (t.Kind < row.Int || t.Kind > row.Decimal):
		return row.Reject(row.BadValue, "", "is neither a number nor a string, so it cannot take the replacement")
	default:
		d.Value, rejection = row.Coercer{}.To(row.StringValue(m.Replacement), t)
		return logical.Within("a replacement", rejection)
	}
}
