package avro

import (
	"slices"

	"github.com/linkedin/goavro/v2"
)

const (
	singleObjectMarker      = "\xc3\x01"
	singleObjectHeaderBytes = 10
)

// CutSingleObject returns a message without the header of the single-object encoding, if it has this
// schema's. foreign means that it seems to have another schema's, though a bare record can start so too.
func (s *Schema) CutSingleObject(message string) (body string, foreign bool) {
	// goavro would allocate an error for each bare record.
	if len(message) < singleObjectHeaderBytes || message[:len(singleObjectMarker)] != singleObjectMarker {
		return message, false
	}
	fingerprint, _, err := goavro.FingerprintFromSOE([]byte(message[:singleObjectHeaderBytes]))
	if err != nil || !slices.Contains(s.fingerprints(), fingerprint) {
		return message, true
	}
	return message[singleObjectHeaderBytes:], false
}

// fingerprints has none for a schema whose own names goavro refuses.
func (n *node) fingerprints() []uint64 {
	var fingerprints []uint64
	for _, keepsBraces := range []bool{false, true} {
		if codec, err := newCodec(namedForm{map[*node]bool{}, keepsBraces}.of(n)); err == nil {
			fingerprints = append(fingerprints, codec.Rabin)
		}
	}
	return fingerprints
}

// namedForm spells a schema for goavro to fingerprint. Names are full, as goavro's canonical form gets
// nested namespaces wrong.
type namedForm struct {
	spelled map[*node]bool
	// keepsBraces leaves a primitive with a logical type as {"type":"int"}. That is against the
	// specification, but Apache's Python library does it.
	keepsBraces bool
}

func (form namedForm) of(n *node) any {
	switch {
	case n.kind <= stringKind && n.hasLogicalType && form.keepsBraces:
		return object{"type": kindNames[n.kind], "doc": ""} // goavro keeps the braces around two keys
	case n.kind <= stringKind:
		return kindNames[n.kind]
	case form.spelled[n]:
		return n.name
	case n.kind == unionKind:
		return each(n.branches, form.of)
	case n.kind == arrayKind:
		return object{"type": "array", "items": form.of(n.element)}
	case n.kind == mapKind:
		return object{"type": "map", "values": form.of(n.element)}
	}
	form.spelled[n] = true
	return n.definition(n.name, n.symbols, func(f field) object { return fieldOf(f.name, form.of(f.node)) })
}
