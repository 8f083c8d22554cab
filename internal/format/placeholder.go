package format

import (
	"cmp"
	"crypto/md5" //nolint:gosec // Debezium derives a UUID with it
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// defaultPlaceholder is what Debezium sends for a large value that an update has left as it was.
const defaultPlaceholder = "__debezium_unavailable_value"

// placeholder knows that text in the shape that each type of column gives it.
type placeholder struct {
	text string
	// texts are its spellings in a string, and nested those in an array or a map, as compact JSON.
	texts, nested map[string]bool
	// traces are such that a JSON message with the placeholder has one of them.
	traces []string
	// A value that is shorter or longer than these needs no look.
	shortest, longest int
}

func newPlaceholder(custom string) *placeholder {
	text := cmp.Or(custom, defaultPlaceholder)
	quoted := string(jsonscan.AppendQuoted(nil, text))
	inBase64 := base64.StdEncoding.EncodeToString([]byte(text))
	var numbers []string
	for _, b := range []byte(text) {
		numbers = append(numbers, strconv.Itoa(int(int8(b))))
	}
	hstore := "{" + quoted + ":" + quoted + "}"
	p := &placeholder{
		text:     text,
		texts:    map[string]bool{text: true, inBase64: true, hex.EncodeToString([]byte(text)): true, hstore: true},
		nested:   map[string]bool{hstore: true},
		traces:   []string{quoted[1 : len(quoted)-1], inBase64},
		shortest: len(text),
		longest:  64 + 8*len(quoted),
	}
	spellings := []string{
		quoted,
		`"` + inBase64 + `"`,
		`"` + uuidOf(text) + `"`,
		strings.Join(numbers, ","),
		strings.Join(numbers, ".0,") + ".0",
	}
	for _, elements := range spellings {
		p.nested["["+elements+"]"] = true
	}
	return p
}

// uuidOf follows Java's UUID.nameUUIDFromBytes.
func uuidOf(text string) string {
	sum := md5.Sum([]byte(text)) //nolint:gosec // it protects nothing
	sum[6] = sum[6]&0x0f | 0x30
	sum[8] = sum[8]&0x3f | 0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:])
}

// matches takes a value that no logical type has converted yet.
func (p *placeholder) matches(v row.Value) bool {
	kind := v.Kind()
	if kind != row.String && kind != row.Bytes && kind != row.Array && kind != row.Object {
		return false
	}
	text := v.Text()
	switch {
	case len(text) < p.shortest || len(text) > p.longest:
		return false
	case kind == row.String:
		return p.texts[text]
	case kind == row.Bytes:
		return text == p.text
	default:
		return p.nested[jsonscan.Compact(text)]
	}
}

// replaceIn makes each placeholder among the values unavailable.
func (p *placeholder) replaceIn(values []row.Value) {
	for i, v := range values {
		if p.matches(v) {
			values[i] = row.UnavailableValue()
		}
	}
}
