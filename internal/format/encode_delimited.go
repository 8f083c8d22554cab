package format

import (
	"bytes"
	"encoding/base64"
	"strings"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// textWriter is the delimiter.
type textWriter string

func (delimiter textWriter) appendRow(dst []byte, r row.Row) ([]byte, *row.Rejection) {
	var rejections *row.Rejection
	for i, value := range r.Values {
		field := r.Schema.Field(i)
		start := len(dst)
		var sound bool
		dst, sound = appendTextValue(dst, value, field.Type, 0)
		end := len(dst)
		// The end of a value and the start of a long delimiter can spell that delimiter too.
		dst = append(dst, delimiter...)
		if !sound || start+bytes.Index(dst[start:], []byte(delimiter)) != end {
			rejections = rejections.And(
				row.Reject(row.BadValue, "", "holds a delimiter, which text cannot quote; use csv").About(field.Name),
			)
		}
		if i == len(r.Values)-1 {
			dst = dst[:end]
		}
	}
	return dst, rejections
}

// appendTextValue reports whether the value can be read back. One with no declared parts is JSON.
func appendTextValue(dst []byte, v row.Value, t row.Type, level int) (_ []byte, sound bool) {
	if level > 0 && t.Kind == row.Bytes {
		v, _ = row.Coercer{}.To(v, t)
	}
	isNested := v.Kind() == row.Array || v.Kind() == row.Object
	declaresParts := t.Element != nil || len(t.Fields) > 0
	if !isNested || !declaresParts {
		start := len(dst)
		dst = v.AppendText(dst)
		return dst, level == 0 || !bytes.ContainsAny(dst[start:], levelSeparators)
	}
	sound = level+1 < len(levelSeparators)
	if !sound {
		return dst, false
	}
	position := 0
	appendPart := func(key string, part row.Value) {
		if position > 0 {
			dst = append(dst, levelSeparators[level])
		}
		if t.Key != nil {
			dst = append(append(dst, key...), levelSeparators[level+1])
			sound = sound && !strings.ContainsAny(key, levelSeparators)
		}
		var partIsSound bool
		dst, partIsSound = appendTextValue(dst, part, partTypeOf(t, position), level+1)
		position++
		sound = sound && partIsSound
	}
	for _, element := range logical.Elements(v) {
		appendPart("", element)
	}
	for key, member := range logical.Members(v) {
		appendPart(key, member)
	}
	return dst, sound
}

// csvWriter is the delimiter.
type csvWriter string

func (delimiter csvWriter) appendRow(dst []byte, r row.Row) ([]byte, *row.Rejection) {
	for i, value := range r.Values {
		if i > 0 {
			dst = append(dst, delimiter...)
		}
		if value.IsMissing() {
			continue
		}
		start := len(dst)
		if value.Kind() == row.Bytes {
			dst = base64.StdEncoding.AppendEncode(dst, []byte(value.Text()))
		} else {
			dst = value.AppendText(dst)
		}
		text := dst[start:]
		if len(text) == 0 || bytes.ContainsAny(text, "\"\r\n"+byteOrderMark) || bytes.ContainsAny(text, string(delimiter)) {
			escaped := bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))
			dst = append(append(append(dst[:start], '"'), escaped...), '"')
		}
	}
	return dst, nil
}
