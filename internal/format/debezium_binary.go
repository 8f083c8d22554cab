package format

import (
	"encoding/base64"
	"encoding/hex"
	"math/big"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// BinaryText follows Debezium's binary.handling.mode.
type BinaryText string

// The modes. The last two are not Debezium's: they say that a source's column is a BIT, or text.
const (
	BytesBinary   BinaryText = "bytes"
	Base64Binary  BinaryText = "base64"
	URLSafeBinary BinaryText = "base64-url-safe"
	HexBinary     BinaryText = "hex"
	BitsBinary    BinaryText = "bits"
	TextBinary    BinaryText = "text"
)

// readBytes reads text that has no schema. JSON carries the mode bytes as base64.
func readBytes(v row.Value, mode BinaryText) (row.Value, *row.Rejection) {
	switch mode {
	case TextBinary:
		return logical.Bytes(v.Text()), nil
	case HexBinary:
		return decodeBytes(v, hex.DecodeString, "is not the hex that debezium_binary_mode says it is")
	case URLSafeBinary:
		return decodeBytes(v, base64.URLEncoding.DecodeString,
			"is not the URL-safe base64 that debezium_binary_mode says it is")
	case BytesBinary, Base64Binary, BitsBinary:
		return decodeBytes(v, base64.StdEncoding.DecodeString, "is not the base64 that debezium_binary_mode says it is")
	}
	if isHex(v.Text()) {
		return twoReadings("could be hex or base64; set debezium_binary_mode")
	}
	bytes, err := base64.StdEncoding.DecodeString(v.Text())
	if err != nil {
		return twoReadings("is not base64; set debezium_binary_mode to say what it is")
	}
	return row.BytesValue(bytes), nil
}

func decodeBytes(v row.Value, decode func(string) ([]byte, error), otherwise string) (row.Value, *row.Rejection) {
	bytes, err := decode(v.Text())
	if err != nil {
		return row.Value{}, row.Reject(row.BadValue, "", otherwise)
	}
	return row.BytesValue(bytes), nil
}

// isHex goes by Debezium's spelling, which has no capitals.
func isHex(text string) bool {
	return text != "" && len(text)%2 == 0 && strings.Trim(text, "0123456789abcdef") == ""
}

// readLiteral reads a value of a type that Debezium may not know, and then sends as the bytes of its text.
// Text in brackets, as of a composite type, is never base64 itself.
func readLiteral(v row.Value, mode setting[BinaryText]) (row.Value, *row.Rejection) {
	bytes, rejection := readBytes(v, mode.value)
	switch text := bytes.Text(); {
	case rejection != nil && mode.scope == oneColumn:
		return row.Value{}, rejection
	case rejection == nil && (mode.scope == oneColumn || strings.HasPrefix(text, "(") && strings.HasSuffix(text, ")")):
		return logical.Text(text)
	default:
		return v, nil
	}
}

// readBits reads a BIT, which is base64 of its lowest byte first whatever binary.handling.mode is.
func readBits(v row.Value, to logical.Destination) (row.Value, *row.Rejection) {
	bytes, err := base64.StdEncoding.DecodeString(v.Text())
	if err != nil {
		return v, nil //nolint:nilerr // other text is its column's to judge
	}
	slices.Reverse(bytes)
	if to.Kind == row.Bytes {
		return row.BytesValue(bytes), nil
	}
	if to.Kind != row.Absent {
		return logical.Decimal("\x00"+view(bytes), 0)
	}
	// Debezium has dropped the leading zeros, which only a column of a fixed length can tell.
	digits := new(big.Int).SetBytes(bytes).Text(2)
	if len(bytes) == 0 {
		digits = ""
	}
	return row.StringValue(strings.Repeat("0", max(to.Length-len(digits), 0)) + digits), nil
}

// textReader reads a field that its schema calls a string, as binary.handling.mode does a binary column.
type textReader struct{ mode BinaryText }

func (r textReader) Read(v row.Value, as row.Type) (row.Value, *row.Rejection) {
	return r.ReadFor(v, logical.Declared(as))
}

func (r textReader) ReadFor(v row.Value, to logical.Destination) (row.Value, *row.Rejection) {
	if to.Element != nil && to.Element.Kind != row.String && to.Element.Form != logical.Document && v.Kind() == row.Array {
		return readElements(v, *to.Element, r)
	}
	if v.Kind() != row.String {
		return v, nil
	}
	switch {
	case to.Kind == row.Decimal || to.Kind == row.Float: // decimal.handling.mode = string
		return readDecimal(v, to, setting[DecimalText]{value: StringDecimals})
	case to.Form == logical.Literal:
		return readLiteral(v, setting[BinaryText]{value: r.mode})
	case to.Kind != row.Bytes:
		return v, nil
	case r.mode == BytesBinary:
		return readBytes(v, TextBinary)
	case r.mode != "":
		return readBytes(v, r.mode)
	case mayBeEncoded(v.Text()):
		return twoReadings("could be text, or bytes in hex or base64; set debezium_binary_mode")
	default:
		return readBytes(v, TextBinary)
	}
}

func mayBeEncoded(text string) bool {
	_, notStandard := base64.StdEncoding.DecodeString(text)
	_, notURLSafe := base64.URLEncoding.DecodeString(text)
	return text != "" && (isHex(text) || notStandard == nil || notURLSafe == nil)
}
