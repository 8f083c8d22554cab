package format

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/spillway/spillway/row"
)

// BareKey is the shape of a tombstone whose key is one value with no name. It is for the sink's one
// key column, so no transform sees it.
var BareKey = row.NewOpenSchema(row.Field{})

// tombstone makes a Delete of a message's key.
func (d *decoder) tombstone(key []byte) Decoded {
	text := bytes.TrimSpace(bytes.TrimPrefix(key, []byte(byteOrderMark)))
	if len(text) == 0 || string(text) == "null" {
		return rejected(row.MissingKey, "the tombstone has no key to delete by")
	}
	if text[0] == '{' {
		rows := d.keys.decode(string(text), nil)
		if len(rows) != 1 || rows[0].Rejection != nil {
			return rejected(row.Malformed, "the tombstone's key is not one JSON object of key fields")
		}
		rows[0].Row.Change, rows[0].Tombstone = row.Delete, true
		return rows[0]
	}
	value := row.StringValue(string(key))
	if !utf8.Valid(key) {
		value = row.BytesValue(key)
	} else if quoted, err := row.ParseJSON(string(text)); err == nil && strings.HasPrefix(string(text), `"`) {
		value = quoted
	}
	return Decoded{Row: row.Row{Schema: BareKey, Values: []row.Value{value}, Change: row.Delete}, Tombstone: true}
}
