package hocon

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// maxBytes bounds a file together with all that it includes.
const maxBytes = 4 << 20

// ReadFile returns as much of a file as Parse needs, so an endless or huge one costs little. Its error
// is an *Error.
func ReadFile(path string) ([]byte, error) {
	text, err := readBounded(path)
	if err != nil {
		return nil, &Error{Position: Position{File: path}, Message: "cannot be read: " + reason(err)}
	}
	return text, nil
}

func readBounded(path string) (text []byte, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	return io.ReadAll(io.LimitReader(file, maxBytes+1))
}

// reason leaves the path out of a file system's error.
func reason(err error) string {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err.Error()
	}
	return err.Error()
}

var unixLineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// normalize returns a file's text as UTF-8, with no byte order mark and with \n ending each line.
func normalize(raw []byte) (string, error) {
	if order, ok := utf16Order(raw); ok {
		decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(raw)
		if err != nil {
			return "", fmt.Errorf("is not valid UTF-16: %w", err)
		}
		raw = decoded
	}
	if bytes.IndexByte(raw, 0) >= 0 {
		return "", errors.New("is not a text file")
	}
	return unixLineEnds.Replace(strings.TrimPrefix(string(raw), "\ufeff")), nil
}

// utf16Order recognises UTF-16 by its byte order mark, or by the zero byte of a first ASCII character.
func utf16Order(raw []byte) (order unicode.Endianness, ok bool) {
	switch {
	case len(raw) < 2:
		return order, false
	case raw[0] == 0xFF && raw[1] == 0xFE, raw[0] != 0 && raw[1] == 0:
		return unicode.LittleEndian, true
	case raw[0] == 0xFE && raw[1] == 0xFF, raw[0] == 0 && raw[1] != 0:
		return unicode.BigEndian, true
	}
	return order, false
}
