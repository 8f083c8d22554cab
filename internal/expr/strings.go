package expr

import (
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spillway/spillway/row"
)

var textFunctions = map[string]function{
	"CHAR_LENGTH,LENGTH": plain(bigintType, 1, func(_ *call, args []row.Value) row.Value {
		if args[0].Kind() == row.Bytes {
			return row.IntValue(int64(len(args[0].Text())))
		}
		return row.IntValue(lengthOf(args[0].Text()))
	}, anything),
	"OCTET_LENGTH": byteLength(1),
	"BIT_LENGTH":   byteLength(8),
	"LOWER,LCASE":  mapping(unicode.ToLower),
	"UPPER,UCASE":  mapping(unicode.ToUpper),
	"LTRIM":        trimming(strings.TrimLeft),
	"RTRIM":        trimming(strings.TrimRight),
	"TRIM":         trimming(strings.Trim),
	"LPAD":         padding(true),
	"RPAD":         padding(false),
	"CONCAT,||": {
		least:   1,
		most:    many,
		compile: func(c *call) Term { return join(c, constant(null, stringType), c.args) },
	},
	"CONCAT_WS": {
		least:   2,
		most:    many,
		compile: func(c *call) Term { return join(c, c.as(c.args[0], aText), c.args[1:]) },
	},

	"LEFT": plain(stringType, 2, func(_ *call, args []row.Value) row.Value {
		left, _ := cut(args[0].Text(), args[1].Int())
		return row.StringValue(left)
	}, aText, aWhole),
	"RIGHT": plain(stringType, 2, func(_ *call, args []row.Value) row.Value {
		_, right := cut(args[0].Text(), lengthOf(args[0].Text())-max(args[1].Int(), 0))
		return row.StringValue(right)
	}, aText, aWhole),
	"LOCATE,POSITION": plain(intType, 2, func(_ *call, args []row.Value) row.Value {
		return locate(args[1].Text(), args[0].Text(), wholeOr(args, 2, 1))
	}, aText, aText, aWhole),
	"INSTR": plain(intType, 2, func(_ *call, args []row.Value) row.Value {
		return locate(args[0].Text(), args[1].Text(), wholeOr(args, 2, 1))
	}, aText, aText, aWhole),
	"REPEAT": plain(stringType, 2,
		func(c *call, args []row.Value) row.Value { return c.repeat(args[0].Text(), args[1].Int()) }, aText, aWhole),
	"SPACE": plain(stringType, 1, func(c *call, args []row.Value) row.Value { return c.repeat(" ", args[0].Int()) },
		aWhole),

	"SUBSTRING,SUBSTR": plain(stringType, 2, substring, aText, aWhole, aWhole),
	"INSERT":           plain(stringType, 4, insert, aText, aWhole, aWhole, aText),
	"REPLACE":          plain(stringType, 2, replace, aText, aText, aText),
	"TRANSLATE":        plain(stringType, 3, translate, aText, aText, aText),
}

func lengthOf(text string) int64 { return int64(utf8.RuneCountInString(text)) }

// cut splits a text after that many characters.
func cut(text string, characters int64) (before, after string) {
	for at := range text {
		if characters <= 0 {
			return text[:at], text[at:]
		}
		characters--
	}
	return text, ""
}

func textOr(args []row.Value, index int, fallback string) string {
	if index < len(args) {
		return args[index].Text()
	}
	return fallback
}

func byteLength(perByte int64) function {
	return plain(bigintType, 1, func(_ *call, args []row.Value) row.Value {
		return row.IntValue(perByte * int64(len(args[0].Text())))
	}, anything)
}

func mapping(change func(rune) rune) function {
	var ascii [utf8.RuneSelf]byte
	for r := range rune(utf8.RuneSelf) {
		ascii[r] = byte(change(r))
	}
	return plain(stringType, 1, func(c *call, args []row.Value) row.Value {
		built := c.scratch[:0]
		text := args[0].Text()
		for _, r := range text {
			if r < utf8.RuneSelf {
				built = append(built, ascii[r])
			} else {
				built = utf8.AppendRune(built, change(r))
			}
		}
		if string(built) == text {
			c.scratch = built
			return args[0]
		}
		return c.keepString(built)
	}, aText)
}

func trimming(trim func(text, characters string) string) function {
	return plain(stringType, 1, func(_ *call, args []row.Value) row.Value {
		return row.StringValue(trim(args[0].Text(), textOr(args, 1, " ")))
	}, aText, aText)
}

func padding(onLeft bool) function {
	return plain(stringType, 2, func(c *call, args []row.Value) row.Value {
		text, _ := cut(args[0].Text(), args[1].Int())
		pad := textOr(args, 2, " ")
		lacking := min(max(args[1].Int(), 0)-lengthOf(text), math.MaxInt32)
		if pad == "" {
			pad = " "
		}
		whole := int(lacking / lengthOf(pad))
		rest, _ := cut(pad, lacking%lengthOf(pad))
		if !c.hasRoom(whole * len(pad)) {
			return null
		}
		if onLeft {
			return c.keepString(append(append(appendRepeated(c.scratch[:0], pad, whole), rest...), text...))
		}
		return c.keepString(append(appendRepeated(append(c.scratch[:0], text...), pad, whole), rest...))
	}, aText, aWhole, aText)
}

func appendRepeated(dst []byte, text string, times int) []byte {
	dst = slices.Grow(dst, times*len(text))
	for range times {
		dst = append(dst, text...)
	}
	return dst
}

func (c *call) repeat(text string, count int64) row.Value {
	times := int(min(max(count, 0), math.MaxInt32))
	if text == "" {
		times = 0
	}
	if !c.hasRoom(times * len(text)) {
		return null
	}
	return c.keepString(appendRepeated(c.scratch[:0], text, times))
}

// join passes over nulls. CONCAT_WS joins the elements of an array too.
func join(c *call, separator Term, parts []Term) Term {
	evals := evalsOf(parts)
	spreads := c.expr.name == "CONCAT_WS"
	var values []row.Value
	return Term{Type: stringType, eval: func() row.Value {
		between := separator.eval().Text()
		values = values[:0]
		for i, eval := range evals {
			switch value := eval(); {
			case value.Kind() == row.Array && spreads:
				for element := range elementsOf(value) {
					values = append(values, element)
				}
			case value.Kind() == row.Bytes || isNested(value.Kind()):
				values = append(values, c.convert(parts[i].expr, value, stringType))
			default:
				values = append(values, value)
			}
		}
		built := c.scratch[:0]
		lead := ""
		for _, value := range values {
			if !value.IsMissing() && c.hasRoom(len(built)) {
				built = value.AppendText(append(built, lead...))
				lead = between
			}
		}
		clear(values)
		if len(values) > blockBytes {
			values = nil
		}
		return c.keepString(built)
	}}
}

// locate counts from 1. A negative start searches backwards, from that far before the end.
func locate(text, wanted string, start int64) row.Value {
	var at int
	if start < 0 {
		if lengthOf(text)+start < 0 {
			return row.IntValue(0)
		}
		before, _ := cut(text, lengthOf(text)+start)
		at = strings.LastIndex(text[:min(len(before)+len(wanted), len(text))], wanted)
	} else {
		before, after := cut(text, start-1)
		at = strings.Index(after, wanted)
		if at >= 0 {
			at += len(before)
		}
	}
	if at < 0 {
		return row.IntValue(0)
	}
	return row.IntValue(lengthOf(text[:at]) + 1)
}

func substring(_ *call, args []row.Value) row.Value {
	text := args[0].Text()
	start := args[1].Int()
	length := max(wholeOr(args, 2, math.MaxInt64), 0)
	if start < 0 {
		start += lengthOf(text) + 1
		if start < 1 {
			length = length + start - 1
			start = 1
		}
	}
	_, rest := cut(text, start-1)
	part, _ := cut(rest, length)
	if part == "" && text != "" {
		return null
	}
	return row.StringValue(part)
}

func insert(c *call, args []row.Value) row.Value {
	text := args[0].Text()
	start := args[1].Int()
	length := args[2].Int()
	if start < 1 || length < 0 || start > lengthOf(text)+1 {
		return args[0]
	}
	before, rest := cut(text, start-1)
	_, after := cut(rest, length)
	return c.keepString(append(append(append(c.scratch[:0], before...), args[3].Text()...), after...))
}

func replace(c *call, args []row.Value) row.Value {
	text := args[0].Text()
	old := args[1].Text()
	replacement := textOr(args, 2, "")
	if old == "" || !strings.Contains(text, old) {
		return args[0]
	}
	if !c.hasRoom(strings.Count(text, old) * len(replacement)) {
		return null
	}
	built := c.scratch[:0]
	lead := ""
	for part := range strings.SplitSeq(text, old) {
		built = append(append(built, lead...), part...)
		lead = replacement
	}
	return c.keepString(built)
}

// translate drops a character that has no counterpart.
func translate(c *call, args []row.Value) row.Value {
	from := args[1].Text()
	to := args[2].Text()
	built := c.scratch[:0]
	if len(from) > maxPatternBytes {
		return c.fail(c.expr, row.TooLarge, "has too many characters to translate")
	}
	for _, r := range args[0].Text() {
		if at := strings.IndexRune(from, r); at < 0 {
			built = utf8.AppendRune(built, r)
		} else {
			_, rest := cut(to, lengthOf(from[:at]))
			counterpart, _ := cut(rest, 1)
			built = append(built, counterpart...)
		}
	}
	return c.keepString(built)
}
