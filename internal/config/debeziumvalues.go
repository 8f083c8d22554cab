package config

import (
	"strings"
	"time"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/hocon"
)

type debeziumValueOptions struct {
	// The unit of dates and times in events [without a schema](#without-a-schema): `d`, `s`, `ms`, `us`, `ns`,
	// `isostring` or `zoned`. Give one value, or a block with a value for each column.
	TimeUnit *hocon.Node `key:"debezium_time_unit"`
	// How [decimals](#numbers) are written in such events: `precise` or `string`. Give one value or a block. Use
	// `precise` only if the column has the source's scale.
	Decimals *hocon.Node `key:"debezium_decimal_mode"`
	// How [bytes](#bytes-and-bits) are written: `bytes`, `base64`, `base64-url-safe`, `hex`, `bits` or `text`. Give one
	// value or a block. It also applies to a field that a schema calls a string.
	Binary *hocon.Node `key:"debezium_binary_mode"`
}

var (
	timeUnits = []format.TimeUnit{
		format.Days,
		format.Seconds,
		format.Millis,
		format.Micros,
		format.Nanos,
		format.ISOString,
		format.Zoned,
	}
	decimalModes = []format.DecimalText{format.PreciseDecimals, format.StringDecimals}
	binaryModes  = []format.BinaryText{
		format.BytesBinary, format.Base64Binary, format.URLSafeBinary, format.HexBinary, format.BitsBinary, format.TextBinary,
	}
)

// unitsByDuration lets a unit be spelt as in any duration, such as millis.
var unitsByDuration = map[time.Duration]format.TimeUnit{
	24 * time.Hour: format.Days, time.Second: format.Seconds,
	time.Millisecond: format.Millis, time.Microsecond: format.Micros, time.Nanosecond: format.Nanos,
}

func (l *loader) debeziumValues(o debeziumValueOptions) format.DebeziumValues {
	values := format.DebeziumValues{
		TimeUnit: readByColumn(l, o.TimeUnit, timeUnits),
		Decimals: readByColumn(l, o.Decimals, decimalModes),
		Binary:   readByColumn(l, o.Binary, binaryModes),
	}
	if values.TimeUnit.Single == format.Days || values.TimeUnit.Named["*"] == format.Days {
		l.Fail(
			o.TimeUnit.Errorf("cannot be days for every column").
				Suggest("name the column, as in debezium_time_unit { born = d }"),
		)
	}
	if values.Binary.Single == format.BitsBinary || values.Binary.Named["*"] == format.BitsBinary {
		l.Fail(
			o.Binary.Errorf("cannot be bits for every column").
				Suggest("name the column, as in debezium_binary_mode { flags = bits }"),
		)
	}
	return values
}

// readByColumn reads one of some choices, or a block of them.
func readByColumn[T ~string](l *loader, node *hocon.Node, choices []T) format.ByColumn[T] {
	var setting format.ByColumn[T]
	switch {
	case node == nil:
	case node.Kind == hocon.Object:
		setting.Named = map[string]T{}
		for column, value := range node.Leaves() {
			setting.Named[column] = readChoice(l, value, choices)
		}
	default:
		setting.Single = readChoice(l, node, choices)
	}
	return setting
}

func readChoice[T ~string](l *loader, node *hocon.Node, choices []T) T {
	text := strings.ToLower(strings.TrimSpace(node.Text))
	if duration, isUnit := hocon.DurationUnit(text); isUnit {
		text = string(unitsByDuration[duration])
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		if string(choice) == text {
			return choice
		}
		names[i] = string(choice)
	}
	l.Fail(node.Errorf("must be one of %s", strings.Join(names, ", ")).SuggestNearest(text, names))
	return ""
}
