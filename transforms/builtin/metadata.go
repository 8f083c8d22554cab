package builtin

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
	"github.com/spillway/spillway/transforms"
)

var metadataSpec = transforms.Spec[metadataOptions]{
	Name:    "Metadata",
	Summary: "Adds fields that say where a row came from.",
	New:     newMetadata,
	Examples: []transforms.Example{{
		Summary: "A fact that the message does not have is null",
		Options: `metadata_fields { RowKind = kind, Offset = kafka_offset, Key = kafka_key, "Header:trace" = trace }`,
		Input:   `{"id":1}`,
		Output:  []string{`{"id":1,"kind":"+I","kafka_offset":0,"kafka_key":null,"trace":null}`},
	}},
}

type metadataOptions struct {
	Fields []struct{ Fact, Name string } `key:"metadata_fields" entries:"true" required:"true" help:"the facts to add, each as Fact = new_field in a block"`
}

// fact is something that is known of a row.
type fact struct {
	name string
	kind row.Kind
	read func(row.Row, *transforms.Message) row.Value
}

const headerPrefix = "Header:"

var facts = []fact{
	{"Database", row.String, func(in row.Row, m *transforms.Message) row.Value {
		return orNull(row.ParseTablePath(in.Table, m.Topic).Database)
	}},
	{"Table", row.String, func(in row.Row, m *transforms.Message) row.Value {
		return orNull(row.ParseTablePath(in.Table, m.Topic).Name)
	}},
	{
		"RowKind",
		row.String,
		func(in row.Row, _ *transforms.Message) row.Value { return row.StringValue(in.Change.String()) },
	},
	{"EventTime", row.Int, changeTime},
	{"Delay", row.Int, delay},
	{"Topic", row.String, func(_ row.Row, m *transforms.Message) row.Value { return row.StringValue(m.Topic) }},
	{"Partition", row.Int, func(_ row.Row, m *transforms.Message) row.Value { return row.IntValue(int64(m.Partition)) }},
	{"Offset", row.Int, func(_ row.Row, m *transforms.Message) row.Value { return row.IntValue(m.Offset) }},
	{"Key", row.String, func(_ row.Row, m *transforms.Message) row.Value { return readable(m.Key) }},
	{"Headers", row.String, func(_ row.Row, m *transforms.Message) row.Value { return headersObject(m.Headers) }},
}

func changeTime(_ row.Row, m *transforms.Message) row.Value {
	if m.EventTime.IsZero() {
		return row.IntValue(m.Timestamp.UnixMilli())
	}
	return row.IntValue(m.EventTime.UnixMilli())
}

// delay does not read the clock, so that a row that comes again gets the same.
func delay(_ row.Row, m *transforms.Message) row.Value {
	if m.EventTime.IsZero() {
		return row.NullValue()
	}
	return row.IntValue(m.Timestamp.UnixMilli() - m.EventTime.UnixMilli())
}

func orNull(text string) row.Value {
	if text == "" {
		return row.NullValue()
	}
	return row.StringValue(text)
}

// readable returns bytes as text, which is in base64 unless any database could store them.
func readable(content []byte) row.Value {
	switch {
	case content == nil:
		return row.NullValue()
	case utf8.Valid(content) && !slices.Contains(content, 0):
		return row.StringValue(string(content))
	}
	return row.StringValue(base64.StdEncoding.EncodeToString(content))
}

// lastHeaders has the last value of each name, as Kafka's clients take it.
func lastHeaders(headers []transforms.Header) map[string][]byte {
	last := make(map[string][]byte, len(headers))
	for _, header := range headers {
		last[header.Key] = header.Value
	}
	return last
}

func headersObject(headers []transforms.Header) row.Value {
	object := []byte{'{'}
	left := lastHeaders(headers)
	for _, header := range headers {
		if value, isNew := left[header.Key]; isNew {
			delete(left, header.Key)
			if len(object) > 1 {
				object = append(object, ',')
			}
			object = jsonscan.AppendQuoted(object, strings.ToValidUTF8(header.Key, "\uFFFD"))
			object = readable(value).AppendJSON(append(object, ':'))
		}
	}
	return row.StringValue(string(append(object, '}')))
}

func findFact(name string) (fact, bool) {
	if len(name) > len(headerPrefix) && strings.EqualFold(name[:len(headerPrefix)], headerPrefix) {
		return fact{kind: row.String, read: func(_ row.Row, m *transforms.Message) row.Value {
			return readable(lastHeaders(m.Headers)[name[len(headerPrefix):]])
		}}, true
	}
	if i := slices.IndexFunc(facts, func(f fact) bool { return strings.EqualFold(f.name, name) }); i >= 0 {
		return facts[i], true
	}
	return fact{}, false
}

type metadata struct {
	facts  []fact
	fields []row.Field
}

func newMetadata(options metadataOptions, _ transforms.Env) (transforms.Transform, error) {
	var m metadata
	var outputs []fieldName
	for _, entry := range options.Fields {
		key := "metadata_fields." + entry.Fact
		found, known := findFact(entry.Fact)
		if !known {
			var names []string
			for _, f := range facts {
				names = append(names, f.name)
			}
			return nil, badOption(key, `is none of %s, or "%sNAME"`, strings.Join(names, ", "), headerPrefix)
		}
		m.facts = append(m.facts, found)
		m.fields = append(m.fields, row.Field{Name: entry.Name, Type: row.Type{Kind: found.kind}})
		outputs = append(outputs, fieldName{key, entry.Name})
	}
	return m, checkOutputs(outputs)
}

func (m metadata) Bind(in *row.Schema) (transforms.Step, error) {
	output, positions := extend(in, m.fields)
	message := new(transforms.Message)
	return transforms.Step{Output: output, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		*message = out.Message()
		values := addCopy(in, out)
		for i, position := range positions {
			values[position] = m.facts[i].read(in, message)
		}
		return nil
	}}, nil
}
