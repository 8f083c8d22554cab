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
	body, found := strings.CutPrefix(message, s.singleObject)
	return body, !found && len(message) >= len(s.singleObject) && strings.HasPrefix(message, singleObjectMarker)
}

// singleObjectHeader is the marker and the CRC-64-AVRO of the Parsing Canonical Form. goavro's form
// differs from the specification's where a primitive has a logical type.
func singleObjectHeader(root *node) string {
	const empty = 0xc15d213aa4d7a795
	sum := uint64(empty)
	for _, b := range root.appendCanonical(nil, map[*node]bool{}) {
		sum ^= uint64(b)
		for range 8 {
			sum = sum>>1 ^ empty&-(sum&1)
		}
	}
	return string(binary.LittleEndian.AppendUint64([]byte(singleObjectMarker), sum))
}

func (n *node) appendCanonical(dst []byte, written map[*node]bool) []byte {
	switch {
	case n.kind <= stringKind:
		return jsonscan.AppendQuoted(dst, kindNames[n.kind])
	case written[n]:
		return jsonscan.AppendQuoted(dst, n.name)
	case n.name != "":
		written[n] = true
		dst = fmt.Appendf(jsonscan.AppendQuoted(append(dst, `{"name":`...), n.name), `,"type":%q,`, kindNames[n.kind])
	}
	switch n.kind {
	case recordKind:
		dst = append(dst, `"fields":[`...)
		for i, f := range n.fields {
			dst = jsonscan.AppendQuoted(append(appendComma(dst, i), `{"name":`...), f.name)
			dst = append(f.node.appendCanonical(append(dst, `,"type":`...), written), '}')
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
		return append(n.element.appendCanonical(append(dst, `{"type":"array","items":`...), written), '}')
	case mapKind:
		return append(n.element.appendCanonical(append(dst, `{"type":"map","values":`...), written), '}')
	default:
		dst = append(dst, '[')
		for i, branch := range n.branches {
			dst = branch.appendCanonical(appendComma(dst, i), written)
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
