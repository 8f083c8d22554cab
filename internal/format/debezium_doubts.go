package format

import (
	"strings"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/internal/format/registry"
	"github.com/spillway/spillway/row"
)

// Doubts is what a message's own schema shows of the values that Debezium and Kafka Connect change on the way.
type Doubts struct {
	// Defaults are the optional fields that hold their schema's default, for which the converter sends a null too.
	Defaults []string
	// KeepsNulls is set if such a field is null, so the converter replaces none.
	KeepsNulls bool
	// Wrapped are the fields of a BIGINT UNSIGNED that are negative.
	Wrapped []string
}

// FindDoubts looks at an event or a flattened row in Connect's JSON wrapper. Other messages show nothing.
func FindDoubts(value []byte) Doubts {
	_, text, _ := registry.CutHeader(view(value))
	message, _ := row.ParseJSON(text)
	wrapped := readWrapper(message)
	schema := wrapped.schema
	image := wrapped.payload
	for _, field := range logical.Elements(logical.Member(schema, "fields")) {
		if textOf(logical.Member(field, "field")) == "after" && textOf(logical.Member(field, "type")) == "struct" {
			schema = field
			image = logical.Member(image, "after")
			break
		}
	}
	values := map[string]row.Value{}
	for name, value := range logical.Members(image) {
		values[name] = value
	}
	var doubts Doubts
	for _, field := range logical.Elements(logical.Member(schema, "fields")) {
		name := textOf(logical.Member(field, "field"))
		doubts.add(name, field, values[name])
	}
	return doubts
}

func (d *Doubts) add(name string, schema, value row.Value) {
	sourceType := textOf(logical.Member(logical.Member(schema, "parameters"), "__debezium.source.column.type"))
	if value.Kind() == row.Int && value.Int() < 0 &&
		(strings.HasPrefix(sourceType, "BIGINT UNSIGNED") || sourceType == "SERIAL") {
		d.Wrapped = append(d.Wrapped, name)
	}
	preset := logical.Member(schema, "default")
	switch {
	case preset.IsMissing() || logical.Member(schema, "optional") != row.BoolValue(true):
	case value.Kind() == row.Null:
		d.KeepsNulls = true
	case value == preset:
		d.Defaults = append(d.Defaults, name)
	}
}
