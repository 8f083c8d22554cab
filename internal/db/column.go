package db

import (
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/spillway/spillway/row"
)

// Class groups the column types that convert alike.
type Class uint8

// The classes of column. Values for Other go to the server as they are.
const (
	Other Class = iota
	Integer
	Bits
	Decimal
	Float
	Text
	Binary
	Enum
	JSON
	Date
	Time
	// DateTime holds a wall clock, and Instant a moment.
	DateTime
	Instant
	Boolean
	UUID
	Array
	BitString
)

// Structure is what is known of a column of the class Other.
type Structure uint8

// The structures that values are converted to.
const (
	Unstructured Structure = iota
	// Textual is a type that the server reads only from its text.
	Textual
	Composite
	Hstore
	// Point is PostgreSQL's own, and Spatial any geometry of MySQL's.
	Point
	Spatial
	PostGIS
	Vector
	SparseVector
)

// Quantity tells how to read a number that is sent with no type.
type Quantity uint8

// The quantities.
const (
	NoQuantity Quantity = iota
	Interval
	Money
)

// Column is one column of a table, as the catalog describes it or as Spillway wants it made. The two can therefore be
// compared field by field. A column that is to be made has only its name, its class with the limits of that, Nullable
// and Hints. A limit of zero is no limit.
type Column struct {
	Name string
	// Type is the server's own spelling. In a column that is to be made, it is empty unless the job file dictates it.
	Type      string
	Class     Class
	Nullable  bool
	Generated bool
	// Identity is a column that the server numbers when it is omitted, and with NullIsIdentity when it is null.
	Identity, NullIsIdentity bool
	// Counter, if set, is an expression that fails once the next identity no longer fits the column.
	Counter string
	// Frozen is a column that can be inserted and never updated.
	Frozen bool
	// UpdatesToNow is a column that gets the time from any update which leaves it out.
	UpdatesToNow bool
	// NullIsNow is a NOT NULL column in which the server would replace a null with the time.
	NullIsNow bool
	Default   Default
	// DefaultSQL stands for an omitted value in a VALUES list.
	DefaultSQL string
	// Preset is the default as the catalog spells it.
	Preset string

	// Min and Max bound an Integer or Bits.
	Min int64
	Max uint64
	// Boolean is an integer column that also takes true and false as text.
	Boolean  bool
	Unsigned bool
	// Precision is the digits of a Decimal or the bits of a Float; Scale the digits after the point.
	Precision, Scale int
	// StatesScale is set if the type was declared with its digits, and does not merely have the default.
	StatesScale bool
	// Tick, if set, is what the server cuts a time down to.
	Tick time.Duration
	// RoundsTime is set where the server rounds a time to Scale.
	RoundsTime bool
	// RoundsFloat is the same for a Float.
	RoundsFloat bool
	// ComparesAsDouble is a Float of 32 bits whose values equal only a literal that has all their digits.
	ComparesAsDouble bool
	// InUTC is a DateTime that was created for moments. It holds their time in UTC, whatever the job's zone.
	InUTC bool
	// ReadsZone is a type that gets a value's text, and reads the times in that in the session's zone.
	ReadsZone bool
	// Earliest and Latest bound an Instant.
	Earliest, Latest   time.Time
	MaxChars, MaxBytes int64
	Charset            Charset
	Members            []string
	// ExactText is text that equals only itself, but perhaps for ASCII case and trailing spaces.
	// IsSet is text that the server reorders.
	ExactText, IsSet bool
	// HoldsJSON is text that must be a JSON document, which is what MariaDB makes of the type JSON.
	HoldsJSON bool
	// PlainASCII is a collation that overlooks at most case and trailing spaces among printable ASCII.
	PlainASCII bool
	// Canonical is an expression of a value k that is the same for all values that the column takes for equal,
	// and for no others. It is empty where the value's text will do.
	Canonical string
	// NoNUL is text that cannot hold that character, and NonFinite a column that holds infinity.
	NoNUL, NonFinite bool
	// Padded is a Binary that the server fills to MaxBytes with zeros, or a BitString of exactly Precision bits.
	Padded bool
	// PadsText is text of a fixed length, whose trailing spaces do not count.
	PadsText bool
	// Element describes the items of an Array.
	Element *Column
	// Delimiter parts the items of an array of this type, unless a comma does.
	Delimiter string
	Structure Structure
	// Quantity is what a Textual column counts, if anything.
	Quantity Quantity
	// Fields are the attributes of a Composite.
	Fields []Column
	// SRID is the only one that a Spatial column takes, if it HasSRID. A Geographic one counts in degrees.
	SRID                uint32
	HasSRID, Geographic bool
	// Shapes are the kinds of geometry that a Spatial column takes, in lower case. With none it takes all.
	Shapes []string
	// RoundsNumbers is JSON that keeps a number with a fraction, or of more than 64 bits, as a float.
	RoundsNumbers bool
	// Attributes is the definition after the type, where a change of type must repeat that.
	Attributes string
	// NativeType is the dialect's own name for the type.
	NativeType uint32

	// Hints is empty in what the catalog describes.
	Hints Hints
}

// Hints help a dialect to choose among the types that would hold a column's values.
type Hints struct {
	Comment string
	// Indexed is a column in a key or an index.
	Indexed bool
	// Matched is a column that rows are matched on, with or without an index.
	Matched bool
	// Own is a column of one of Spillway's own tables. Its spelling is part of their format, and must not change.
	Own bool
	// Opaque is text of Spillway's own that is only ever compared, which some servers do faster as bytes.
	Opaque bool
	// KeyRoom is the length for a key's text or bytes of any length, where an index needs one.
	KeyRoom int64
	// SourceType is the source database's name for the type, which a dialect uses if it has the same type.
	SourceType string
	// Elapsed is a Time that may be negative or longer than a day.
	Elapsed bool
	// Verbatim is JSON whose spacing and order of members must be kept.
	Verbatim bool
	// Guessed is a Decimal of which no precision is known. It may get the widest there is, and be widened later.
	Guessed bool
	// Default is the value for rows that lack the column, or Absent. It is converted, and no Instant.
	Default row.Value
}

// Default is what a column holds when a row omits it.
type Default uint8

// The kinds of default.
const (
	// NoDefault makes the column required.
	NoDefault Default = iota
	NullDefault
	ValueDefault
	// ComputedDefault is an expression, which may read the row's other columns.
	ComputedDefault
)

// Charset is the set of characters that a column can hold.
type Charset uint8

// The character sets that are checked in the process.
const (
	Unicode Charset = iota
	// BasicPlane is UTF-8 of at most three bytes a character.
	BasicPlane
	Latin1
	ASCII
	// OtherCharset holds ASCII, and only the server knows what else.
	OtherCharset
)

// Lacks reports whether the character set is known not to have r.
func (c Charset) Lacks(r rune) bool {
	switch c {
	case BasicPlane:
		return r > 0xFFFF
	case Latin1:
		// MySQL's latin1 is Windows-1252, with that code page's five gaps mapped to themselves.
		_, found := charmap.Windows1252.EncodeRune(r)
		return !found && !strings.ContainsRune("\u0081\u008d\u008f\u0090\u009d", r)
	case ASCII:
		return r >= utf8.RuneSelf
	default:
		return false
	}
}

// IsUTF8 reports whether a column's size in bytes is that of the text's UTF-8.
func (c Charset) IsUTF8() bool { return c == Unicode || c == BasicPlane }
