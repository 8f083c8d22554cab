package format

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// jdbcTextTypes are JDBC's CHAR, VARCHAR, LONGVARCHAR and CLOB.
var jdbcTextTypes = []row.Value{row.IntValue(1), row.IntValue(12), row.IntValue(-1), row.IntValue(2005)}

// typesOf picks out the columns whose text is not simply their value.
func (f *canalFormat) typesOf(e *canalEvent) *connectSchema {
	if e.mysqlTypes.Kind() != row.Object {
		return nil
	}
	key := [2]string{e.mysqlTypes.Text(), e.sqlTypes.Text()}
	if types, known := f.types.get(key); known {
		return types
	}
	key = [2]string{strings.Clone(key[0]), strings.Clone(key[1])}
	codes := map[string]row.Value{}
	for name, code := range logical.Members(e.sqlTypes) {
		codes[name] = code
	}
	types := &connectSchema{fields: map[string]*connectSchema{}}
	for name, written := range logical.Members(row.ObjectValue(key[0])) {
		types.fields[name] = &connectSchema{
			Type:   canalType(textOf(written), codes[name]),
			source: logical.ParseSourceType(textOf(written)),
		}
	}
	f.types.put(key, types, compiledBytes*(len(key[0])+len(key[1])))
	return types
}

// canalType takes a column's mysqlType and its sqlType, which may be Absent.
func canalType(mysqlType string, sqlType row.Value) logical.Type {
	base, arguments, _ := strings.Cut(mysqlType, "(")
	base, _, _ = strings.Cut(strings.ToLower(base), " ")
	isText := slices.Contains(jdbcTextTypes, sqlType)
	namedBinary := strings.HasSuffix(base, "blob") || strings.HasSuffix(base, "binary")
	switch {
	case namedBinary && !isText: // the binary log calls a TEXT a blob
		return logical.Type{Row: row.Type{Kind: row.Bytes}, Convert: latin1Bytes}
	case base == "bit":
		return logical.Type{Convert: wholeNumber}
	case (base == "enum" || base == "set") && arguments != "":
		column := canalMembers{
			isSet:    base == "set",
			labels:   labelsOf(arguments),
			isText:   isText,
			isNumber: !isText && !sqlType.IsMissing(),
		}
		return logical.Type{Convert: column.convert}
	case (base == "enum" || base == "set") && !isText:
		return logical.Type{Row: row.Type{Reader: unlabelledReader{}}, Convert: wholeNumber}
	case slices.Contains([]string{"decimal", "numeric", "datetime", "timestamp", "time"}, base):
		return logical.Type{Row: row.Type{Reader: logical.Exact{}}}
	default:
		return logical.Type{}
	}
}

// latin1Bytes reads bytes that are written as one character each.
func latin1Bytes(raw row.Value) (row.Value, *row.Rejection) {
	bytes := make([]byte, 0, len(raw.Text()))
	for _, char := range raw.Text() {
		if char > 0xff || raw.Kind() != row.String {
			return row.Value{}, row.Reject(row.BadValue, "", "is not bytes written as ISO 8859-1 text")
		}
		bytes = append(bytes, byte(char))
	}
	return row.BytesValue(bytes), nil
}

// unsignedOf reads digits. Java may have written the 64th bit as a sign.
func unsignedOf(raw row.Value) (uint64, bool) {
	if signed, err := strconv.ParseInt(raw.Text(), 10, 64); err == nil {
		return uint64(signed), true
	}
	unsigned, err := strconv.ParseUint(raw.Text(), 10, 64)
	return unsigned, err == nil
}

// wholeNumber makes a number of digits, so that 10 is not taken for two bits.
func wholeNumber(raw row.Value) (row.Value, *row.Rejection) {
	unsigned, isNumber := unsignedOf(raw)
	if !isNumber {
		return raw, nil
	}
	number, _ := row.ParseJSON(strconv.FormatUint(unsigned, 10))
	return number, nil
}

var (
	quotedLabel  = regexp.MustCompile(`(?s)'((?:[^'\\]|''|\\.)*)'`)
	labelEscapes = strings.NewReplacer(`''`, `'`, `\'`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
)

func labelsOf(list string) []string {
	var labels []string
	for _, match := range quotedLabel.FindAllStringSubmatch(list, -1) {
		labels = append(labels, labelEscapes.Replace(match[1]))
	}
	return labels
}

// canalMembers is an ENUM or a SET. Canal sends a position or a mask, and other producers of its format send labels.
type canalMembers struct {
	isSet  bool
	labels []string
	// isText and isNumber are what sqlType says is sent.
	isText, isNumber bool
}

func (m canalMembers) convert(raw row.Value) (row.Value, *row.Rejection) {
	number, isDigits := unsignedOf(raw)
	if !isDigits {
		return raw, nil
	}
	isLabel := raw.Kind() == row.String && slices.Contains(m.labels, raw.Text())
	numbered, inRange := m.numbered(number)
	switch {
	case isLabel && (m.isText || !inRange):
		return raw, nil
	case !inRange:
		return row.Value{}, row.Reject(row.BadValue, "", "is a number that stands for no member of its mysqlType")
	case isLabel && !m.isNumber && numbered != raw.Text():
		return twoReadings("could be a label or a member's number, and the message has no sqlType to say which")
	default:
		return row.StringValue(numbered), nil
	}
}

func (m canalMembers) numbered(number uint64) (string, bool) {
	if number == 0 {
		return "", true
	}
	if !m.isSet {
		if number > uint64(len(m.labels)) {
			return "", false
		}
		return m.labels[number-1], true
	}
	var members []string
	for bit, label := range m.labels {
		if number>>bit&1 == 1 {
			members = append(members, label)
		}
	}
	return strings.Join(members, ","), number>>len(m.labels) == 0
}

// unlabelledReader reads an ENUM or a SET whose mysqlType lists no members, so that only a column can name them.
type unlabelledReader struct{}

func (r unlabelledReader) Read(v row.Value, as row.Type) (row.Value, *row.Rejection) {
	return r.ReadFor(v, logical.Declared(as))
}

func (unlabelledReader) ReadFor(v row.Value, to logical.Destination) (row.Value, *row.Rejection) {
	if v.Kind() == row.String || to.Kind != row.String {
		return v, nil
	}
	number, _ := unsignedOf(v)
	label, inRange := canalMembers{isSet: to.Form == logical.Set, labels: to.Members}.numbered(number)
	if !inRange {
		return twoReadings(
			"is a member's number, and mysqlType lists no members; give its column the source's ENUM or SET type, or a " +
				"numeric type",
		)
	}
	return row.StringValue(label), nil
}
