package datafile

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\uFEFF"

// openText decodes a file by its byte order mark if it has one, else by --encoding, else not at all: UTF-8 is left as
// it is, because a decoder would replace its bad bytes before they could be reported.
func (r *reader) openText(input io.Reader) (*text, error) {
	fallback, name, err := r.namedEncoding()
	if err != nil {
		return nil, err
	}
	raw := bufio.NewReader(input)
	start, err := raw.Peek(len(byteOrderMark))
	if err != nil && !isEnd(err) {
		return nil, err
	}
	switch { // only for the errors that name the encoding
	case bytes.HasPrefix(start, []byte(byteOrderMark)):
		name = ""
	case bytes.HasPrefix(start, []byte("\xFF\xFE")), bytes.HasPrefix(start, []byte("\xFE\xFF")):
		name = "UTF-16"
	}
	decoded := newText(transform.NewReader(raw, unicode.BOMOverride(fallback)), name)
	if !startsAsText(decoded.in) {
		return nil, r.errorf(0, notText)
	}
	return decoded, nil
}

// namedEncoding returns the decoder for --encoding, and its name. The name is empty for UTF-8.
func (r *reader) namedEncoding() (transform.Transformer, string, error) {
	named, err := htmlindex.Get(cmp.Or(r.Encoding, "utf-8"))
	if err != nil {
		return nil, "", r.errorf(0,
			"--encoding %q is not known; use one such as utf-8, windows-1252, utf-16le or shift_jis", r.Encoding)
	}
	if named == unicode.UTF8 {
		return transform.Nop, "", nil
	}
	return named.NewDecoder(), strings.ToLower(r.Encoding), nil
}

const notText = "this has zero bytes, so it is not text that can be read as it is; " +
	"if it is UTF-16 with no byte order mark, pass --encoding utf-16le or utf-16be; " +
	"if it is compressed, unpack it; if it is an Excel workbook or another binary file, export it as CSV or JSON Lines"

// startsAsText looks for zero bytes in what has arrived of a file. Undecoded UTF-16 has one beside each line end, and
// a binary file has them in its first line or among bytes that are not UTF-8. A stray one inside a later line of
// sound text is left for the job to reject.
func startsAsText(in *bufio.Reader) bool {
	const enough = 8
	_, _ = in.Peek(enough) // an error comes again at the first read
	start, _ := in.Peek(in.Buffered())
	zero := bytes.IndexByte(start, 0)
	if zero < 0 {
		return true
	}
	inFirstLine := !bytes.Contains(start[:zero], []byte("\n"))
	besideLineEnd := bytes.Contains(start, []byte("\n\x00")) || bytes.Contains(start, []byte("\x00\n"))
	if inFirstLine || besideLineEnd {
		return false
	}
	wholeLines := start[:bytes.LastIndexByte(start, '\n')]
	return utf8.Valid(wholeLines)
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
			return r.errorf(line, "this line has a character that is not valid %s, or one that was lost earlier (U+FFFD)",
				r.text.convertedFrom)
		case c == utf8.RuneError && !bytes.HasPrefix(content[at:], []byte("\uFFFD")):
			return r.errorf(line, notUTF8)
		}
	}
	return nil
}
