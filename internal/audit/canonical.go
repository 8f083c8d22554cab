package audit

import (
	"encoding/hex"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"

	"github.com/cockroachdb/apd/v3"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// Two values of a column are the same if their canonical texts are. One side is a value as the sink converts it, and
// the other the text that the server gives back.

// column is a table's column, and how its values are compared.
type column struct {
	*db.Column
	// wasRetyped is text that the job has made of another type, so that its older values are in the server's spelling.
	wasRetyped bool
	// unknownCells counts the rows that were checked without it.
	unknownCells int64
}

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d{1,4})?$`)

// canonical takes a value that is not missing.
func (c *column) canonical(v row.Value) string {
	switch v.Kind() {
	case row.Bool:
		return row.IntValue(v.Int()).Text()
	case row.Date, row.Time, row.Timestamp, row.Instant:
		if c.RoundsTime && v.Kind() != row.Time && db.HasMoreDigits(v, c.Column) {
			v = row.TimestampValue(v.Time().Round(time.Second / time.Duration(math.Pow10(c.Scale))))
		}
		return string(db.AppendTime(make([]byte, 0, 32), v))
	case row.Float:
		if c.Class == db.Float {
			return c.floatText(v.Float())
		}
	default:
	}
	return c.canonicalText(v.Text())
}

func (c *column) canonicalText(text string) string {
	switch c.Class {
	case db.Integer, db.Bits, db.Decimal:
		return numberText(text)
	case db.Float:
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return c.floatText(number)
		}
	case db.Boolean:
		if flag, err := strconv.ParseBool(text); err == nil {
			return db.Flag(flag).Text()
		}
	case db.Date, db.Time, db.DateTime, db.Instant:
		return withoutTrailingZeros(text)
	case db.UUID:
		return strings.ToLower(strings.ReplaceAll(text, "-", ""))
	case db.JSON:
		return c.jsonText(text)
	case db.Enum:
		return c.member(text)
	case db.Text:
		return c.storedText(text)
	case db.Other:
		if plainNumber.MatchString(text) {
			return numberText(text)
		}
	default:
	}
	return text
}

// numberText leaves text that is no number as it is, but for the spellings of infinity.
func numberText(text string) string {
	digits := strings.TrimPrefix(text, "-")
	whole, fraction, _ := strings.Cut(digits, ".")
	if whole != "" && whole[0] != '0' && isDigits(whole) && isDigits(fraction) {
		return withoutTrailingZeros(text)
	}
	number, _, err := apd.NewFromString(text)
	if err != nil {
		return text
	}
	number.Reduce(number)
	number.Negative = number.Negative && !number.IsZero()
	const longest = 200
	if number.Exponent > longest || number.Exponent < -longest {
		return number.String()
	}
	return number.Text('f')
}

func isDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

func (c *column) floatText(number float64) string {
	bits := 64
	if c.Precision == 32 {
		bits = 32
	}
	if c.RoundsFloat {
		number, _ = strconv.ParseFloat(strconv.FormatFloat(number, 'f', c.Scale, 64), 64)
	}
	if bits == 32 {
		number = float64(float32(number))
	}
	if number == 0 { // of either sign
		return "0"
	}
	return strconv.FormatFloat(number, 'g', -1, bits)
}

func withoutTrailingZeros(clock string) string {
	if !strings.Contains(clock, ".") {
		return clock
	}
	return strings.TrimSuffix(strings.TrimRight(clock, "0"), ".")
}

func (c *column) storedText(text string) string {
	switch {
	case c.HoldsJSON:
		return c.jsonText(text)
	case c.IsSet:
		members := strings.Split(strings.ToLower(text), ",")
		slices.Sort(members)
		return strings.Join(slices.Compact(members), ",")
	case c.PadsText:
		return strings.TrimRight(text, " ")
	case c.MaxChars > 0 && int64(len(text)) > c.MaxChars: // the server cuts white space that does not fit
		return db.CutChars(text, int(c.MaxChars))
	default:
		return text
	}
}

var clockText = regexp.MustCompile(`^(?:(\d{4}-\d\d-\d\d)[ T])?(-?\d+:\d\d:\d\d(?:\.\d+)?)(?:Z|\+00(?::00)?)?$`)

// formerText is the same for all the spellings of a time, a truth value, a number or a document.
func (c *column) formerText(text string) string {
	if parts := clockText.FindStringSubmatch(text); parts != nil {
		return parts[1] + " " + withoutTrailingZeros(parts[2])
	}
	switch {
	case text == "true" || text == "false":
		return db.Flag(text == "true").Text()
	case json.Valid([]byte(text)):
		return c.jsonText(text)
	default:
		return text
	}
}

// member returns the member of an enum that a text stands for, which may be its number.
func (c *column) member(text string) string {
	if slices.Contains(c.Members, text) {
		return text
	}
	isSame := func(member string) bool { return db.Fold(member) == db.Fold(text) }
	if place := slices.IndexFunc(c.Members, isSame); place >= 0 {
		return c.Members[place]
	}
	if number, err := strconv.Atoi(text); err == nil && number > 0 && number <= len(c.Members) {
		return c.Members[number-1]
	}
	return text
}

// jsonText sorts members, and drops spacing and the spelling of numbers.
func (c *column) jsonText(text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var document any
	if err := decoder.Decode(&document); err != nil {
		return text
	}
	var sorted strings.Builder
	encoder := json.NewEncoder(&sorted)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(c.withPlainNumbers(document)); err != nil {
		return text
	}
	return strings.TrimSuffix(sorted.String(), "\n")
}

func (c *column) withPlainNumbers(document any) any {
	switch node := document.(type) {
	case map[string]any:
		for name, member := range node {
			node[name] = c.withPlainNumbers(member)
		}
	case []any:
		for i, element := range node {
			node[i] = c.withPlainNumbers(element)
		}
	case json.Number:
		return json.Number(c.jsonNumber(node.String()))
	}
	return document
}

func (c *column) jsonNumber(text string) string {
	_, notSigned := strconv.ParseInt(text, 10, 64)
	_, notUnsigned := strconv.ParseUint(text, 10, 64)
	if c.RoundsNumbers && notSigned != nil && notUnsigned != nil {
		// The server's reading of a float may be off in its last two digits.
		number, _ := strconv.ParseFloat(text, 64)
		text = strconv.FormatFloat(number, 'g', 15, 64)
	}
	return numberText(text)
}

// folded is the same for any two canonical texts that the column may take for one key.
func (c *column) folded(text string) string {
	if !c.hasCollation() {
		return text
	}
	text = db.Fold(text)
	if c.ExactText || c.PlainASCII {
		return text
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, text)
}

// hasCollation reports whether only the server can tell if two different texts are one key.
func (c *column) hasCollation() bool { return c.Class == db.Text && c.Canonical != "" }

// literalOf returns the value that finds a stored one again.
func (c *column) literalOf(stored row.Value) row.Value {
	text := stored.Text()
	switch {
	case stored.IsMissing():
	case c.Class == db.Binary || c.Structure == db.Spatial:
		return row.BytesValue([]byte(text))
	case (c.Class == db.Integer || c.Class == db.Decimal || c.Class == db.Bits) && plainNumber.MatchString(text):
		return row.DecimalValue(numberText(text))
	case c.Class == db.Instant:
		if moment, err := time.Parse(time.DateTime, text); err == nil {
			return row.InstantValue(moment)
		}
	}
	return stored
}

// show returns a canonical text as people read it.
func (c *column) show(text string) string {
	if c.Class == db.Binary || !db.IsStorable(text) {
		return `\x` + hex.EncodeToString([]byte(text))
	}
	if c.Class == db.UUID {
		if id, err := uuid.Parse(text); err == nil {
			return id.String()
		}
	}
	return text
}
