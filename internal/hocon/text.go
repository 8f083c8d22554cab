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
	"golang.org/x/text/transform"
)

// maxBytes bounds a file together with all that it includes.
const maxBytes = 4 << 20

// ReadFile returns as much of a file as Parse needs, so an endless or huge one costs little. Its error
// is an *Error.
func ReadFile(path string) ([]byte, error) {
	text, err := readBounded(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	return text, nil
}

func unreadable(path string, err error) *Error {
	return &Error{Position: Position{File: path}, Message: "cannot be read: " + reason(err)}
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
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return "", fmt.Errorf("is not valid UTF-16: %w", err)
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return "", errors.New("is not a text file, or is UTF-16 with no byte order mark; save it as UTF-8")
	}
	return unixLineEnds.Replace(string(text)), nil
}
