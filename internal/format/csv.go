package format

import (
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/format/csvscan"
	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// csvFormat reads a row from each line of a message.
type csvFormat struct {
	fitter    *fitter
	delimiter string
	cutExtra  bool
	maxRows   int
}

func (f *csvFormat) decode(message string, out []Decoded) []Decoded {
	schema := f.fitter.declared
	first := len(out)
	scanner := csvscan.Scanner{Rest: strings.TrimPrefix(message, byteOrderMark), Delimiter: f.delimiter}
	for {
		scanner.Rest = strings.TrimLeft(scanner.Rest, "\r\n")
		if scanner.Rest == "" {
			break
		}
		if len(out)-first == f.maxRows {
			return replace(out, first, tooManyRows(f.maxRows))
		}
		image := logical.Image{Shape: schema, Values: f.fitter.slab.take(schema.Len())}
		for i := range image.Values {
			image.Values[i] = row.NullValue()
		}
		fields := 0
		for more := true; more; fields++ {
			offset := len(message) - len(scanner.Rest)
			var field csvscan.Field
			var err error
			field, more, err = scanner.Next()
			if err != nil {
				problem := fmt.Sprintf("the message is not valid CSV: %v at byte %d", err, offset)
				return replace(out, first, rejected(row.Malformed, problem))
			}
			isNull := field.Text == "" && !field.Quoted
			if !isNull && fields < len(image.Values) {
				value, rejection := logical.Text(field.Text)
				image.Set(fields, value, rejection)
			}
		}
		if fields > schema.Len() && !f.cutExtra {
			out = append(out, extraFields(fields, schema))
		} else {
			out = append(out, f.fitter.whole(image))
		}
	}
	if len(out) == first {
		return append(out, Decoded{Filtered: true})
	}
	return out
}
