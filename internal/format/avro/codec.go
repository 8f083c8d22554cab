package avro

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/linkedin/goavro/v2"
)

// goavro's own maps lose their order, so it is given a map as a record that holds an array of entries,
// which has the same bytes.
const (
	entriesLabel = "entries"
	keyLabel     = "key"
	valueLabel   = "value"
)

// wireForm spells a schema for goavro to validate and encode with: under labels, with references inlined, and
// without logical types, which goavro would round. It holds the named types that are spelled already.
type wireForm map[*node]bool

func (spelled wireForm) of(n *node) any {
	if n.kind <= stringKind || spelled[n] {
		return n.label
	}
	switch n.kind {
	case unionKind:
		return each(n.branches, spelled.of)
	case arrayKind:
		return object{"type": "array", "items": spelled.of(n.element)}
	case mapKind:
		entry := recordOf(n.entryLabel, fieldOf(keyLabel, "string"), fieldOf(valueLabel, spelled.of(n.element)))
		return recordOf(n.label, fieldOf(entriesLabel, object{"type": "array", "items": entry}))
	}
	spelled[n] = true
	return n.definition(n.label, each(n.symbols, labelOf),
		func(f field) object { return fieldOf(f.label, spelled.of(f.node)) })
}

// definition spells a record, an enum or a fixed. What the schema lacks stays out, for goavro to miss.
func (n *node) definition(name string, symbols []string, spellField func(field) object) object {
	definition := object{"type": kindNames[n.kind], "name": name}
	switch {
	case n.kind == enumKind:
		definition["symbols"] = symbols
	case n.kind == fixedKind && n.size != noSize:
		definition["size"] = strconv.Itoa(n.size) // only as text does goavro take 0
	case n.fields != nil:
		definition["fields"] = each(n.fields, spellField)
	}
	return definition
}

func recordOf(name string, fields ...object) object {
	return object{"type": "record", "name": name, "fields": fields}
}

func fieldOf(name string, fieldType any) object { return object{"name": name, "type": fieldType} }

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

var (
	// enclosingTypes matches what goavro repeats for each level around a mistake.
	enclosingTypes = regexp.MustCompile(`^.*ought to be valid Avro (named )?type: `)
	plainWords     = strings.NewReplacer(
		"ought to have size key", "has no size",
		"ought to have fields key", "must have a list of fields",
		"ought to have unique name:", "is one of two with the same name,",
		"ought to", "must",
	)
)

func newCodec(schema any) (*goavro.Codec, error) {
	text, err := json.Marshal(schema)
	if err != nil {
		return nil, err
	}
	codec, err := goavro.NewCodec(string(text))
	if err != nil {
		return nil, fmt.Errorf("%.200s", plainWords.Replace(enclosingTypes.ReplaceAllString(err.Error(), "")))
	}
	return codec, nil
}
