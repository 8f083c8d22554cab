package format

import (
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/jsonscan"
	"github.com/spillway/spillway/row"
)

// unavailable is what Debezium sends for a large value that an update has left as it was.
const unavailable = "__debezium_unavailable_value"

var unavailableBase64 = base64.StdEncoding.EncodeToString([]byte(unavailable))

// nestedUnavailable is the placeholder in an array of text, of bytes, of UUIDs and of numbers, and in an hstore.
var nestedUnavailable = func() map[string]bool {
	var numbers []string
	for _, b := range []byte(unavailable) {
		numbers = append(numbers, strconv.Itoa(int(b)))
	}
	return map[string]bool{
		`["` + unavailable + `"]`:                       true,
		`["` + unavailableBase64 + `"]`:                 true,
		`["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`:      true,
		"[" + strings.Join(numbers, ",") + "]":          true,
		"[" + strings.Join(numbers, ".0,") + ".0]":      true,
		`{"` + unavailable + `":"` + unavailable + `"}`: true,
	}
}()

func isUnavailable(v row.Value) bool {
	const longestNested = 512
	switch v.Kind() {
	case row.String:
		text := v.Text()
		return text == unavailable || text == unavailableBase64 || strings.HasPrefix(text, `{"__debezium`) && nestedUnavailable[text]
	case row.Bytes:
		return v.Text() == unavailable
	case row.Array, row.Object:
		return len(v.Text()) < longestNested && nestedUnavailable[jsonscan.Compact(v.Text())]
	default:
		return false
	}
}
