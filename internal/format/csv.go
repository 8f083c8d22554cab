package format

import (
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// csvFormat reads a row from each line of RFC 4180. Unlike encoding/csv it tells "" from nothing, keeps
// a CRLF inside quotes, and copies only the fields that have a doubled quote.
type csvFormat struct {
	fitter    *fitter
	delimiter string
	cutExtra  bool
	maxRows   int
}

func (f *csvFormat) decode(message string, out []Decoded) []Decoded {
	schema := f.fitter.declared
	first := len(out)
	rest := strings.TrimPrefix(message, byteOrderMark)
	for rest = strings.TrimLeft(rest, "\r\n"); rest != ""; rest = strings.TrimLeft(rest, "\r\n") {
		if len(out)-first == f.maxRows {
			return replace(out, first, tooManyRows(f.maxRows))
		}
		image := logical.Image{Shape: schema, Values: f.fitter.slab.take(schema.Len())}
		for i := range image.Values {
			image.Values[i] = row.NullValue()
		}
		fields := 0
		for more := true; more; fields++ {
			text, after, fault := f.cutField(rest)
			if fault != "" {
				return replace(out, first, rejected(row.Malformed, fmt.Sprintf("the message is not valid CSV: %s at byte %d", fault, len(message)-len(rest))))
			}
			if written := len(after) < len(rest); written && fields < len(image.Values) {
				value, rejection := logical.Text(text)
				image.Set(fields, value, rejection)
			}
			rest, more = strings.CutPrefix(after, f.delimiter)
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

// cutField leaves rest at the delimiter or the line's end.
func (f *csvFormat) cutField(line string) (text, rest, fault string) {
	if !strings.HasPrefix(line, `"`) {
		end := 0
		for !f.endsField(line[end:]) {
			end++
		}
		return line[:end], line[end:], ""
	}
	for end := 1; ; end += 2 {
		quote := strings.IndexByte(line[end:], '"')
		if quote < 0 {
			return "", "", "a quote that is never closed"
		}
		end += quote
		rest = line[end+1:]
		switch {
		case f.endsField(rest):
			return strings.ReplaceAll(line[1:end], `""`, `"`), rest, ""
		case rest[0] != '"':
			return "", "", "a quoted field with more text after it"
		}
	}
}

func (f *csvFormat) endsField(rest string) bool {
	return rest == "" || rest[0] == '\n' || rest[0] == '\r' || rest[0] == f.delimiter[0] && strings.HasPrefix(rest, f.delimiter)
}
