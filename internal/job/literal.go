package job

import (
	"encoding/json"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/jsonscan"
)

// appendJSON appends a value of the job file, with its numbers' digits as they are written.
func appendJSON(dst []byte, node *hocon.Node) []byte {
	switch {
	case node.Kind == hocon.Null:
		return append(dst, "null"...)
	case node.IsScalar() && (node.Kind == hocon.String || !json.Valid([]byte(node.Text))):
		return jsonscan.AppendQuoted(dst, node.Text)
	case node.IsScalar():
		return append(dst, node.Text...)
	}
	brackets := "[]"
	if node.Kind == hocon.Object {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i, child := range node.Children {
		if i > 0 {
			dst = append(dst, ',')
		}
		if node.Kind == hocon.Object {
			dst = append(jsonscan.AppendQuoted(dst, child.Key), ':')
		}
		dst = appendJSON(dst, child)
	}
	return append(dst, brackets[1])
}
