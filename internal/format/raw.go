package format

import (
	"strings"
	"unicode/utf8"

	"github.com/spillway/spillway/row"
)

var rawShape = row.NewSchema(row.Field{Name: "content", Alias: "value", Type: row.Type{Kind: row.String}})

type rawFormat struct {
	slab *slab
}

func (f rawFormat) decode(message string, out []Decoded) []Decoded {
	if message == byteOrderMark {
		return append(out, Decoded{Filtered: true})
	}
	values := f.slab.take(1)
	if utf8.ValidString(message) {
		values[0] = row.StringValue(strings.TrimPrefix(message, byteOrderMark))
	} else {
		values[0] = row.BytesValue([]byte(message))
	}
	return append(out, Decoded{Row: row.Row{Schema: rawShape, Values: values}})
}
