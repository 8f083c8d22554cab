package db

import (
	"encoding/hex"
	"io"
	"slices"
	"strconv"

	"github.com/spillway/spillway/row"
)

// Loadable reports whether a bulk load can say what the rows mean: it has no way to ask for a default.
func Loadable(table *Table, columns []int, rows [][]row.Value) bool {
	needed := slices.DeleteFunc(slices.Clone(columns), func(position int) bool {
		return table.Columns[position].Default == NullDefault || table.Columns[position].NullIsIdentity
	})
	for _, values := range rows {
		for _, position := range needed {
			if values[position].Kind() == row.Absent {
				return false
			}
		}
	}
	return len(columns) > 0
}

// NewRowReader encodes rows, after a header, as the server asks for them, so that encoding overlaps with loading.
func NewRowReader(header []byte, rows [][]row.Value, appendRow func([]byte, []row.Value) []byte) io.Reader {
	return &rowReader{rows: rows, appendRow: appendRow, buffer: header}
}

type rowReader struct {
	rows      [][]row.Value
	appendRow func([]byte, []row.Value) []byte
	buffer    []byte
	sent      int
}

func (r *rowReader) Read(p []byte) (int, error) {
	if r.sent == len(r.buffer) {
		r.buffer = r.buffer[:0]
		r.sent = 0
		for len(r.rows) > 0 && len(r.buffer) < 64<<10 {
			r.buffer = r.appendRow(r.buffer, r.rows[0])
			r.rows = r.rows[1:]
		}
		if len(r.buffer) == 0 {
			return 0, io.EOF
		}
	}
	n := copy(p, r.buffer[r.sent:])
	r.sent += n
	return n, nil
}

// AppendEscaped puts a backslash and its letter in place of each byte that has one.
func AppendEscaped(dst []byte, text string, letters *[256]byte) []byte {
	start := 0
	for i := range len(text) {
		if letter := letters[text[i]]; letter != 0 {
			dst = append(append(dst, text[start:i]...), '\\', letter)
			start = i + 1
		}
	}
	return append(dst, text[start:]...)
}

// AppendPlain appends a value as PostgreSQL reads one from text, with no quoting.
func AppendPlain(dst []byte, v row.Value) []byte {
	switch v.Kind() {
	case row.Float:
		return strconv.AppendFloat(dst, v.Float(), 'g', -1, 64)
	case row.Bytes:
		return hex.AppendEncode(append(dst, `\x`...), []byte(v.Text()))
	case row.Date, row.Time, row.Timestamp:
		return AppendTime(dst, v)
	case row.Instant:
		return append(AppendTime(dst, row.TimestampValue(v.Time().UTC())), "+00"...)
	default:
		return v.AppendText(dst)
	}
}
