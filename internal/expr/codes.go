package expr

import (
	"encoding/binary"
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/twmb/murmur3"

	"github.com/spillway/spillway/row"
)

var codeFunctions = map[string]function{
	"ASCII":    plain(intType, 1, firstCode, aText),
	"CHAR,CHR": plain(stringType, 1, character, aWhole),
	"RAWTOHEX": plain(stringType, 1, rawToHex, anything),
	"HEXTORAW": plain(stringType, 1, hexToRaw, aText),
	"SOUNDEX":  plain(stringType, 1, soundex, aText),
	"UUID": volatile(
		plain(stringType, 0, func(*call, []row.Value) row.Value { return row.StringValue(uuid.NewString()) }),
	),
	"MURMUR64": plain(bigintType, 1, func(_ *call, args []row.Value) row.Value {
		low, _ := murmur3.StringSum128(args[0].Text())
		return row.IntValue(int64(low))
	}, aText),
}

func firstCode(_ *call, args []row.Value) row.Value {
	r, size := utf8.DecodeRuneInString(args[0].Text())
	if size == 0 {
		return null
	}
	return row.IntValue(int64(r))
}

func character(c *call, args []row.Value) row.Value {
	code := args[0].Int()
	if code < 0 || code > unicode.MaxRune || !utf8.ValidRune(rune(code)) {
		return c.fail(c.args[0].expr, row.OutOfRange, "is not the code of a character")
	}
	return c.keepString(utf8.AppendRune(c.scratch[:0], rune(code)))
}

// rawToHex writes two digits for a byte, and four for each UTF-16 unit of text.
func rawToHex(c *call, args []row.Value) row.Value {
	text := args[0].Text()
	if !c.hasRoom(2 * len(text)) {
		return null
	}
	if args[0].Kind() == row.Bytes {
		return c.keepString(hex.AppendEncode(c.scratch[:0], []byte(text)))
	}
	built := c.scratch[:0]
	for _, r := range text {
		for _, unit := range utf16.AppendRune(make([]uint16, 0, 2), r) {
			built = hex.AppendEncode(built, []byte{byte(unit >> 8), byte(unit)})
		}
	}
	return c.keepString(built)
}

func hexToRaw(c *call, args []row.Value) row.Value {
	const problem = "is not UTF-16 in groups of four hexadecimal digits"
	raw, err := hex.DecodeString(args[0].Text())
	if err != nil || len(raw)%2 != 0 {
		return c.fail(c.args[0].expr, row.BadValue, problem)
	}
	built := c.scratch[:0]
	for ; len(raw) > 0; raw = raw[2:] {
		r := rune(binary.BigEndian.Uint16(raw))
		if utf16.IsSurrogate(r) {
			raw = raw[2:]
			if len(raw) > 0 {
				r = utf16.DecodeRune(r, rune(binary.BigEndian.Uint16(raw)))
			}
			if r <= 0xFFFF {
				return c.fail(c.args[0].expr, row.BadValue, problem)
			}
		}
		built = utf8.AppendRune(built, r)
	}
	return c.keepString(built)
}

func soundex(c *call, args []row.Value) row.Value {
	// A vowel (0) parts two consonants of one group, and H and W (-) do not.
	const (
		letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
		groups  = "0123012-02245501262301-202"
		length  = 4
	)
	built := c.scratch[:0]
	last := byte(0)
	for _, r := range args[0].Text() {
		at := strings.IndexRune(letters, unicode.ToUpper(r))
		switch {
		case at < 0 || len(built) == length:
		case len(built) == 0:
			built = append(built, letters[at])
			last = groups[at]
		case groups[at] != '-':
			if groups[at] != '0' && groups[at] != last {
				built = append(built, groups[at])
			}
			last = groups[at]
		}
	}
	return c.keepString(appendRepeated(built, "0", length-len(built)))
}
