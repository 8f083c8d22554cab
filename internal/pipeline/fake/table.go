// Package fake is FakeSource: rows that a job file lists or has made up, as messages on a broker inside the process.
package fake

import (
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// The broker keeps every message in memory, and these bound that.
const (
	MaxRows     = 1_000_000
	MaxRowBytes = 512 << 10
	MaxBytes    = 256 << 20
)

// Message is a row as a JSON object, and its kind.
type Message struct {
	Change row.Change
	JSON   []byte
}

// Column is a field with what its declaration adds. A zero Length and a nil Scale are not declared.
type Column struct {
	row.Field
	Length int
	Scale  *int
	IsKey  bool
}

// Table is the rows of one topic.
type Table struct {
	Topic   string
	Columns []Column
	// Listed, unless nil, takes the place of Count random rows. Either comes Copies times.
	Listed []Message
	Copies int
	Options
}

// Options are SeaTunnel's for making up rows.
type Options struct {
	Count    int           `key:"row.num" default:"5" min:"0" max:"1000000"`
	Splits   int           `key:"split.num" default:"1" min:"1" max:"1000000"`
	Interval time.Duration `key:"split.read-interval" default:"1" unit:"ms" min:"0"`

	MapSize      int `key:"map.size" default:"5" min:"0" max:"100000"`
	ArraySize    int `key:"array.size" default:"5" min:"0" max:"100000"`
	BytesLength  int `key:"bytes.length" default:"5" min:"0" max:"500000"`
	StringLength int `key:"string.length" default:"5" min:"0" max:"500000"`

	Strings    []string `key:"string.template"`
	StringMode string   `key:"string.fake.mode" enum:"range,template"`

	Tinyint  Range[int8]    `key:"tinyint"`
	Smallint Range[int16]   `key:"smallint"`
	Int      Range[int32]   `key:"int"`
	Bigint   Range[int64]   `key:"bigint"`
	Float    Range[float32] `key:"float"`
	Double   Range[float64] `key:"double"`

	Years   []int `key:"date.year.template" min:"1" max:"9999"`
	Months  []int `key:"date.month.template" min:"1" max:"12"`
	Days    []int `key:"date.day.template" min:"1" max:"31"`
	Hours   []int `key:"time.hour.template" min:"0" max:"23"`
	Minutes []int `key:"time.minute.template" min:"0" max:"59"`
	Seconds []int `key:"time.second.template" min:"0" max:"59"`

	Numbered    bool  `key:"auto.increment.enabled"`
	FirstNumber int64 `key:"auto.increment.start" default:"1"`
}

// Rows returns how many rows the table has.
func (t *Table) Rows() int {
	if t.Listed != nil {
		return len(t.Listed) * t.Copies
	}
	return t.Count * t.Copies
}

// HasChanges reports whether any row is not an insert.
func (t *Table) HasChanges() bool {
	return slices.ContainsFunc(t.Listed, func(m Message) bool { return m.Change != row.Insert })
}

// Messages yields the table's rows.
func (t *Table) Messages(random *rand.Rand) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		g := generator{Options: &t.Options, random: random, year: time.Now().Year()}
		for i := range t.Rows() {
			var message Message
			if t.Listed != nil {
				message = t.Listed[i%len(t.Listed)]
			} else {
				message.JSON = g.row(t.Columns, int64(i))
			}
			if !yield(message) {
				return
			}
		}
	}
}

// Size returns bounds on the bytes of one message and of all. They are floats because nesting multiplies.
func (t *Table) Size() (largest, total float64) {
	for _, message := range t.Listed {
		largest = max(largest, float64(len(message.JSON)))
		total += float64(len(message.JSON) * t.Copies)
	}
	if t.Listed == nil {
		largest = t.rowSize(t.Columns)
		total = largest * float64(t.Rows())
	}
	return largest, total
}

func (o *Options) rowSize(columns []Column) float64 {
	size := 2.0
	for _, column := range columns {
		size += float64(len(jsonscan.AppendQuoted(nil, column.Name))) + 2 + o.valueSize(column)
	}
	return size
}

func (o *Options) valueSize(c Column) float64 {
	const scalar = 26 // the longest number or time
	switch t := c.Type; {
	case t.Kind == row.String && len(o.Strings) > 0:
		longest := 0
		for _, text := range o.Strings {
			longest = max(longest, len(jsonscan.AppendQuoted(nil, text)))
		}
		return float64(longest)
	case t.Kind == row.String:
		return 2 + float64(o.lengthOf(c))
	case t.Kind == row.Bytes:
		return 6 + float64(o.BytesLength)*4/3
	case t.Kind == row.Decimal:
		return 2 + float64(t.Precision)
	case t.Kind == row.Array:
		return 2 + float64(o.ArraySize)*(1+o.valueSize(part(*t.Element)))
	case t.Key != nil:
		return 2 + float64(o.MapSize)*(4+o.valueSize(part(*t.Key))+o.valueSize(part(*t.Element)))
	case t.Kind == row.Object:
		return o.rowSize(columnsOf(t.Fields))
	default:
		return scalar
	}
}

func part(t row.Type) Column { return Column{Field: row.Field{Type: t}} }

func columnsOf(fields []row.Field) []Column {
	columns := make([]Column, len(fields))
	for i, field := range fields {
		columns[i].Field = field
	}
	return columns
}
