package datafile

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\uFEFF"

// notText are the files that are most often given by mistake, by their first bytes.
var notText = []struct{ magic, problem string }{
	{"PK\x03\x04", "an Excel workbook or a ZIP archive; save the sheet as CSV, or unpack it"},
	{"\xD0\xCF\x11\xE0", "an Excel workbook; save the sheet as CSV"},
	{"\x1F\x8B", "compressed with gzip; pipe it through zcat and give - as the file"},
	{"\x28\xB5\x2F\xFD", "compressed with zstd; pipe it through zstdcat and give - as the file"},
	{"PAR1\x15", "a Parquet file; export it as JSON Lines or CSV"},
	{"Obj\x01", "an Avro container file; export it as JSON Lines"},
	{"%PDF-", "a PDF file"},
}

var (
	utf16LE = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	utf16BE = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)

	// marks has the longer of two that start alike first.
	marks = []struct {
		bytes, name string
		encoding    encoding.Encoding
	}{
		{"\xFF\xFE\x00\x00", "UTF-32", utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)},
		{"\x00\x00\xFE\xFF", "UTF-32", utf32.UTF32(utf32.BigEndian, utf32.UseBOM)},
		{"\xFF\xFE", "UTF-16", utf16LE},
		{"\xFE\xFF", "UTF-16", utf16BE},
		{byteOrderMark, "", unicode.UTF8},
	}
)

func (r *reader) openText(input io.Reader) (*text, error) {
	raw := bufio.NewReader(input)
	if _, err := raw.Peek(len("PAR1\x15")); err != nil && !isEnd(err) {
		return nil, err
	}
	start, _ := raw.Peek(raw.Buffered())
	for _, kind := range notText {
		if bytes.HasPrefix(start, []byte(kind.magic)) {
			return nil, r.errorf(0, "this is %s", kind.problem)
		}
	}
	from, name, err := r.encodingOf(start)
	if err != nil {
		return nil, err
	}
	if from == unicode.UTF8 {
		return newText(raw, ""), nil // as it is: decoding would hide bad bytes
	}
	return newText(transform.NewReader(raw, from.NewDecoder()), name), nil
}

func (r *reader) encodingOf(start []byte) (encoding.Encoding, string, error) {
	for _, mark := range marks {
		if bytes.HasPrefix(start, []byte(mark.bytes)) {
			return mark.encoding, mark.name, nil
		}
	}
	if r.Encoding != "" {
		named, err := htmlindex.Get(r.Encoding)
		if err != nil {
			return nil, "", r.errorf(0, "--encoding %q is not known; use one such as utf-8, windows-1252, utf-16le or shift_jis", r.Encoding)
		}
		return named, strings.ToLower(r.Encoding), nil
	}
	// UTF-16 puts a zero beside each ASCII character, and always on the same side.
	var zeros [2]int
	for i, b := range start {
		if b == 0 {
			zeros[i%2]++
		}
	}
	switch many := len(start) / 8; {
	case zeros[1] > max(many, 4*zeros[0]):
		return utf16LE, "UTF-16", nil
	case zeros[0] > max(many, 4*zeros[1]):
		return utf16BE, "UTF-16", nil
	case zeros[0]+zeros[1] > many:
		return nil, "", r.errorf(0, "this is not a text file; if it is, name its encoding with --encoding")
	default:
		return unicode.UTF8, "", nil
	}
}

const notUTF8 = "this line is not UTF-8; name the file's encoding, as in --encoding windows-1252, or save it as UTF-8"

// checkText refuses text that starts on a line and is not what its encoding allows.
func (r *reader) checkText(line int, content []byte) error {
	if r.text.convertedFrom == "" && utf8.Valid(content) {
		return nil
	}
	for at, c := range string(content) {
		switch {
		case c == '\n':
			line++
		case c == utf8.RuneError && r.text.convertedFrom != "":
			return r.errorf(line, "this line has a character that is not valid %s, or one that was lost earlier (U+FFFD)", r.text.convertedFrom)
		case c == utf8.RuneError && !bytes.HasPrefix(content[at:], []byte("\uFFFD")):
			return r.errorf(line, notUTF8)
		}
	}
	return nil
}
