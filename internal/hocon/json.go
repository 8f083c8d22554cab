package hocon

import (
	"encoding/json"

	"github.com/spillway/spillway/row/jsonscan"
)

// AppendJSON appends the node as JSON, with its numbers' digits as they are written.
func (n *Node) AppendJSON(dst []byte) []byte {
	switch {
	case n.Kind == Null:
		return append(dst, "null"...)
	case n.IsScalar() && (n.Kind == String || !json.Valid([]byte(n.Text))):
		return jsonscan.AppendQuoted(dst, n.Text)
	case n.IsScalar():
		return append(dst, n.Text...)
	}
	brackets := "[]"
	if n.Kind == Object {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i, child := range n.Children {
		if i > 0 {
			dst = append(dst, ',')
		}
		if n.Kind == Object {
			dst = append(jsonscan.AppendQuoted(dst, child.Key), ':')
		}
		dst = child.AppendJSON(dst)
	}
	return append(dst, brackets[1])
}
