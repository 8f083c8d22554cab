package dlq

import (
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/linkedin/goavro/v2"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// record is a letter as a topic holds it.
type record struct {
	// values follows columns.
	values    []row.Value
	original  *Original
	truncated bool
	rows      int32
	// target is only in JSON. Bare Avro cannot gain a field without breaking the readers of its schema.
	target string
}

// whole is the cut that keeps everything.
const whole = 0

// newRecord returns a letter whole, or without its original bytes and with its long texts cut to a
// number of characters.
func newRecord(l *Letter, dataChars, cut int) record {
	r := record{values: make([]row.Value, len(columns)), original: l.Original, rows: l.SourceRows, target: l.TargetTable}
	if cut != whole {
		dataChars = min(dataChars, cut)
	}
	if cut != whole || l.Brief {
		r.original = nil
		r.truncated = true
	}
	for i, c := range columns {
		v := c.value(l)
		hasNoLimit := c.kind.Class == db.Text && c.kind.MaxChars == 0
		mayBeLong := hasNoLimit || c.name == "error_field"
		if c.name == originalDataColumn {
			if data, present := l.originalData(dataChars, nil); present {
				v = row.StringValue(data)
			}
		} else if cut != whole && v.Kind() == row.String && mayBeLong {
			v = row.StringValue(db.CutChars(v.Text(), cut))
		}
		r.values[i] = v
	}
	return r
}

func (r record) json() ([]byte, error) {
	text := make([]byte, 0, 1024+r.original.size()*2)
	for i, c := range columns {
		text = append(append(append(text, `,"`...), c.name...), `":`...)
		text = r.values[i].AppendJSON(text)
	}
	text[0] = '{'
	var o Original
	if r.original != nil {
		o = *r.original
	}
	text = appendBase64(append(text, `,"original_key":`...), o.Key)
	text = appendBase64(append(text, `,"original_value":`...), o.Value)
	headers, err := json.Marshal(o.Headers)
	text = append(append(text, `,"original_headers":`...), headers...)
	text = strconv.AppendBool(append(text, `,"truncated":`...), r.truncated)
	text = strconv.AppendInt(append(text, `,"source_rows":`...), int64(r.rows), 10)
	text = optional(r.target).AppendJSON(append(text, `,"target_table":`...))
	return append(text, '}'), err
}

func appendBase64(dst, content []byte) []byte {
	if content == nil {
		return append(dst, "null"...)
	}
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), content), '"')
}

//go:embed letter.avsc
var avroSchema string

var avroCodec = sync.OnceValues(func() (*goavro.Codec, error) { return goavro.NewCodec(avroSchema) })

// nullableInAvro are the columns whose type in letter.avsc is a union with null.
var nullableInAvro = []string{"stacktrace", originalDataColumn, "error_field", "native_code", "source_timestamp"}

// avro returns the record in Avro's bare binary encoding.
func (r record) avro() ([]byte, error) {
	codec, err := avroCodec()
	if err != nil {
		return nil, err
	}
	native := map[string]any{"truncated": r.truncated, "source_rows": r.rows}
	for i, c := range columns {
		var branch string
		switch v := r.values[i]; v.Kind() {
		case row.Null:
			continue
		case row.Int:
			native[c.name] = v.Int()
		case row.Instant:
			native[c.name] = v.Time()
			branch = "long.timestamp-millis"
		default:
			native[c.name] = v.Text()
			branch = "string"
		}
		if slices.Contains(nullableInAvro, c.name) {
			native[c.name] = goavro.Union(branch, native[c.name])
		}
	}
	if o := r.original; o != nil {
		headers := make([]any, len(o.Headers))
		for i, h := range o.Headers {
			headers[i] = map[string]any{"key": strings.ToValidUTF8(h.Key, "\uFFFD"), "value": avroBytes(h.Value)}
		}
		native["original_key"] = avroBytes(o.Key)
		native["original_value"] = avroBytes(o.Value)
		native["original_headers"] = goavro.Union("array", headers)
	}
	return codec.BinaryFromNative(nil, native)
}

func avroBytes(content []byte) any {
	if content == nil {
		return nil
	}
	return goavro.Union("bytes", content)
}
