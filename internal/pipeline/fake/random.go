package fake

import (
	"cmp"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

type integer interface{ int8 | int16 | int32 | int64 }

type fraction interface{ float32 | float64 }

// Range is where the numbers of one type come from: the Template if there is one, whatever the Mode. Otherwise they
// are from Min up to Max, which is left out, and is the type's largest if it is nil.
type Range[T integer | fraction] struct {
	Min      T      `key:"min"`
	Max      *T     `key:"max"`
	Template []T    `key:"template"`
	Mode     string `key:"fake.mode" enum:"range,template"`
}

func (r Range[T]) isBackwards() bool { return r.Max != nil && *r.Max < r.Min }

// Backwards returns the names of the types whose max is below their min.
func (o *Options) Backwards() (names []string) {
	for name, backwards := range map[string]bool{
		"tinyint": o.Tinyint.isBackwards(), "smallint": o.Smallint.isBackwards(), "int": o.Int.isBackwards(),
		"bigint": o.Bigint.isBackwards(), "float": o.Float.isBackwards(), "double": o.Double.isBackwards(),
	} {
		if backwards {
			names = append(names, name)
		}
	}
	return names
}

func pick[T any](random *rand.Rand, among []T) T { return among[random.IntN(len(among))] }

func integerIn[T integer](random *rand.Rand, r Range[T], largest T) row.Value {
	if len(r.Template) > 0 {
		return row.IntValue(int64(pick(random, r.Template)))
	}
	// The width of the widest range fits only without a sign.
	width := uint64(*cmp.Or(r.Max, &largest)) - uint64(r.Min)
	return row.IntValue(int64(r.Min) + int64(random.Uint64N(max(width, 1))))
}

func fractionIn[T fraction](random *rand.Rand, r Range[T], largest T, bits int, scale *int) row.Value {
	low := r.Min
	high := *cmp.Or(r.Max, &largest)
	share := T(random.Float64())
	number := min(max(low*(1-share)+high*share, low), high)
	if len(r.Template) > 0 {
		number = pick(random, r.Template)
	} else if scale != nil {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(float64(number), 'f', min(*scale, 400), bits), bits)
		number = T(rounded)
	}
	return row.DecimalValue(strconv.FormatFloat(float64(number), 'g', -1, bits))
}

type generator struct {
	*Options
	random *rand.Rand
	year   int
}

// row makes the JSON of the row at an index.
func (g *generator) row(columns []Column, index int64) []byte {
	json := []byte{'{'}
	for i, column := range columns {
		value := row.IntValue(g.FirstNumber + index)
		if !g.Numbered || !column.IsKey || column.Type.Kind != row.Int || column.Type.Bits < 32 {
			value = g.value(column)
		}
		json = appendMember(json, i, column.Name, value)
	}
	return append(json, '}')
}

func appendMember(json []byte, index int, name string, value row.Value) []byte {
	if index > 0 {
		json = append(json, ',')
	}
	return value.AppendJSON(append(jsonscan.AppendQuoted(json, name), ':'))
}

func (o *Options) lengthOf(c Column) int { return cmp.Or(c.Length, o.StringLength) }

const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

func (g *generator) value(c Column) row.Value {
	switch t := c.Type; t.Kind {
	case row.Bool:
		return row.BoolValue(g.random.IntN(2) == 1)
	case row.Int:
		return g.integer(t.Bits)
	case row.Float:
		if t.Bits == 32 {
			return fractionIn(g.random, g.Float, math.MaxFloat32, 32, c.Scale)
		}
		return fractionIn(g.random, g.Double, math.MaxFloat64, 64, c.Scale)
	case row.Decimal:
		const digits = "0123456789"
		whole := cmp.Or(strings.TrimLeft(g.text(digits, t.Precision-t.Scale), "0"), "0")
		return row.DecimalValue(strings.TrimSuffix(whole+"."+g.text(digits, t.Scale), "."))
	case row.String:
		if len(g.Strings) > 0 {
			return row.StringValue(pick(g.random, g.Strings))
		}
		return row.StringValue(g.text(letters, g.lengthOf(c)))
	case row.Bytes:
		return row.BytesValue([]byte(g.text(letters, g.BytesLength)))
	case row.Date, row.Time, row.Timestamp, row.Instant:
		return TimeValue(t.Kind, g.moment())
	case row.Array:
		return g.array(*t.Element)
	case row.Object:
		if t.Key != nil {
			return g.mapping(*t.Key, *t.Element)
		}
		return row.ObjectValue(string(g.row(columnsOf(t.Fields), 0)))
	default:
		return row.NullValue()
	}
}

func (g *generator) integer(bits int) row.Value {
	switch bits {
	case 8:
		return integerIn(g.random, g.Tinyint, math.MaxInt8)
	case 16:
		return integerIn(g.random, g.Smallint, math.MaxInt16)
	case 32:
		return integerIn(g.random, g.Int, math.MaxInt32)
	default:
		return integerIn(g.random, g.Bigint, math.MaxInt64)
	}
}

func (g *generator) text(alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[g.random.IntN(len(alphabet))]
	}
	return string(text)
}

func (g *generator) moment() time.Time {
	part := func(template []int, first, count int) int {
		if len(template) > 0 {
			return pick(g.random, template)
		}
		return first + g.random.IntN(count)
	}
	year := part(g.Years, g.year, 1)
	month := time.Month(part(g.Months, 1, 12))
	lastDay := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
	return time.Date(year, month, min(part(g.Days, 1, 28), lastDay), part(g.Hours, 0, 24), part(g.Minutes, 0, 60),
		part(g.Seconds, 0, 60), 0, time.UTC)
}

// TimeValue returns a moment as a Date, a Time, a Timestamp or else an Instant.
func TimeValue(kind row.Kind, at time.Time) row.Value {
	switch kind {
	case row.Date:
		return row.DateValue(at)
	case row.Time:
		return row.TimeValue(at)
	case row.Timestamp:
		return row.TimestampValue(at)
	default:
		return row.InstantValue(at)
	}
}

func (g *generator) array(element row.Type) row.Value {
	json := []byte{'['}
	for i := range g.ArraySize {
		if i > 0 {
			json = append(json, ',')
		}
		json = g.value(part(element)).AppendJSON(json)
	}
	return row.ArrayValue(string(append(json, ']')))
}

// mapping has fewer entries than map.size if a key comes up twice.
func (g *generator) mapping(key, element row.Type) row.Value {
	json := []byte{'{'}
	seen := map[string]bool{}
	for range g.MapSize {
		drawn := g.value(part(key))
		name := drawn.Text()
		if key.Kind == row.Bytes {
			name = drawn.String()
		}
		if !seen[name] {
			json = appendMember(json, len(seen), name, g.value(part(element)))
			seen[name] = true
		}
	}
	return row.ObjectValue(string(append(json, '}')))
}
