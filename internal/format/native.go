package format

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

var nativeShape = row.NewSchema(
	row.Field{
		Name: "headers",
		Type: row.Type{Kind: row.Object, Key: &row.Type{Kind: row.String}, Element: &row.Type{Kind: row.String}},
	},
	row.Field{Name: "key", Type: row.Type{Kind: row.Bytes}},
	row.Field{Name: "offset", Type: row.Type{Kind: row.Int, Bits: 64}},
	row.Field{Name: "partition", Type: row.Type{Kind: row.Int, Bits: 32}},
	row.Field{Name: "timestamp", Type: row.Type{Kind: row.Int, Bits: 64}},
	row.Field{Name: "timestampType", Type: row.Type{Kind: row.String}},
	row.Field{Name: "value", Type: row.Type{Kind: row.Bytes}},
)

// native makes a row of any record, a tombstone or an empty one too.
func (d *decoder) native(record *kgo.Record) Decoded {
	if len(record.Value) > d.maxBytes {
		return d.tooLarge(len(record.Value))
	}
	if len(record.Headers) > jsonscan.MaxMembers {
		return rejected(row.TooLarge, "the message has too many headers")
	}
	millis := record.Timestamp.UnixMilli()
	clock := "CreateTime"
	if record.Attrs.TimestampType() < 0 || record.Timestamp.IsZero() {
		millis = -1
		clock = "NoTimestampType"
	} else if record.Attrs.TimestampType() > 0 {
		clock = "LogAppendTime"
	}
	values := d.slab.take(nativeShape.Len())
	copy(values, []row.Value{
		headersValue(record.Headers),
		nullableBytes(record.Key),
		row.IntValue(record.Offset),
		row.IntValue(int64(record.Partition)),
		row.IntValue(millis),
		row.StringValue(clock),
		nullableBytes(record.Value),
	})
	d.slab.pin(len(record.Key) + len(record.Value))
	return Decoded{Row: row.Row{Schema: nativeShape, Values: values}}
}

// headersValue keeps the last header of each name.
func headersValue(headers []kgo.RecordHeader) row.Value {
	if len(headers) == 0 {
		return row.ObjectValue("{}")
	}
	last := map[string]int{}
	for i, header := range headers {
		last[header.Key] = i
	}
	json := []byte{'{'}
	for i, header := range headers {
		if last[header.Key] != i {
			continue
		}
		value := row.NullValue()
		if header.Value != nil {
			value = row.StringValue(view(header.Value))
		}
		json = value.AppendJSON(appendName(json, header.Key))
	}
	return row.ObjectValue(string(append(json, '}')))
}

func nullableBytes(bytes []byte) row.Value {
	if bytes == nil {
		return row.NullValue()
	}
	return row.BytesValue(bytes)
}

// appendName starts a member of the JSON object that dst ends inside.
func appendName(dst []byte, name string) []byte {
	return append(jsonscan.AppendQuoted(appendSeparator(dst), name), ':')
}

// appendSeparator appends a comma, unless dst ends with the start of a JSON object or array.
func appendSeparator(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}
