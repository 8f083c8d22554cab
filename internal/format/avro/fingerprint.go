package avro

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/jsonscan"
)

const singleObjectMarker = "\xc3\x01"

// CutSingleObject returns a message without the header of the single-object encoding, if it has this
// schema's. foreign means that it seems to have another schema's, though a bare record can start so too.
func (s *Schema) CutSingleObject(message string) (body string, foreign bool) {
	for _, header := range s.singleObject {
		if body, found := strings.CutPrefix(message, header); found {
			return body, false
		}
	}
	return message, len(message) >= len(s.singleObject[0]) && strings.HasPrefix(message, singleObjectMarker)
}

// canonical writes the Parsing Canonical Form.
type canonical struct {
	written map[*node]bool
	// keepsBraces writes a primitive with a logical type as {"type":"int"}. That is against the
	// specification, but Apache's Python library does it.
	keepsBraces bool
}

// singleObjectHeader is the marker and the CRC-64-AVRO of the canonical form.
func singleObjectHeader(root *node, keepsBraces bool) string {
	const empty = 0xc15d213aa4d7a795
	sum := uint64(empty)
	for _, b := range root.appendCanonical(nil, canonical{map[*node]bool{}, keepsBraces}) {
		sum ^= uint64(b)
		for range 8 {
			sum = sum>>1 ^ empty&-(sum&1)
		}
	}
	return string(binary.LittleEndian.AppendUint64([]byte(singleObjectMarker), sum))
}

func (n *node) appendCanonical(dst []byte, form canonical) []byte {
	switch {
	case n.kind <= stringKind && n.hasLogicalType && form.keepsBraces:
		return fmt.Appendf(dst, `{"type":%q}`, kindNames[n.kind])
	case n.kind <= stringKind:
		return jsonscan.AppendQuoted(dst, kindNames[n.kind])
	case form.written[n]:
		return jsonscan.AppendQuoted(dst, n.name)
	case n.name != "":
		form.written[n] = true
		dst = fmt.Appendf(jsonscan.AppendQuoted(append(dst, `{"name":`...), n.name), `,"type":%q,`, kindNames[n.kind])
	}
	switch n.kind {
	case recordKind:
		dst = append(dst, `"fields":[`...)
		for i, f := range n.fields {
			dst = jsonscan.AppendQuoted(append(appendComma(dst, i), `{"name":`...), f.name)
			dst = append(f.node.appendCanonical(append(dst, `,"type":`...), form), '}')
		}
		return append(dst, "]}"...)
	case enumKind:
		dst = append(dst, `"symbols":[`...)
		for i, symbol := range n.symbols {
			dst = jsonscan.AppendQuoted(appendComma(dst, i), symbol)
		}
		return append(dst, "]}"...)
	case fixedKind:
		return fmt.Appendf(dst, `"size":%d}`, n.size)
	case arrayKind:
		return append(n.element.appendCanonical(append(dst, `{"type":"array","items":`...), form), '}')
	case mapKind:
		return append(n.element.appendCanonical(append(dst, `{"type":"map","values":`...), form), '}')
	default:
		dst = append(dst, '[')
		for i, branch := range n.branches {
			dst = branch.appendCanonical(appendComma(dst, i), form)
		}
		return append(dst, ']')
	}
}

func appendComma(dst []byte, index int) []byte {
	if index == 0 {
		return dst
	}
	return append(dst, ',')
}
