package datafile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

const (
	// window bounds how far ahead a file is looked at to find its layout.
	window = 1 << 20
	// sampleLines is how many lines a title and a header are looked for in.
	sampleLines = 50
	// padding is what a blank line may hold: also the mark of a file that was joined on, and the end of a DOS file.
	padding = " \t\n\u00A0\x1A" + byteOrderMark
)

var errTooLong = errors.New("too long")

// text is a file as UTF-8, with LF for each line end.
type text struct {
	in *bufio.Reader
	// line is the one that the next byte is on.
	line int
	// convertedFrom is empty for UTF-8.
	convertedFrom string
}

func newText(input io.Reader, convertedFrom string) *text {
	return &text{in: bufio.NewReaderSize(&lineEnds{from: input}, window), line: 1, convertedFrom: convertedFrom}
}

// lineEnds turns CRLF and CR into LF.
type lineEnds struct {
	from    io.Reader
	afterCR bool
	// err is kept, as a bufio.Reader forgets the one that it met while looking ahead.
	err error
}

func (l *lineEnds) Read(p []byte) (kept int, err error) {
	for kept == 0 && l.err == nil {
		var n int
		n, l.err = l.from.Read(p)
		for _, b := range p[:n] {
			skip := l.afterCR && b == '\n'
			l.afterCR = b == '\r'
			if l.afterCR {
				b = '\n'
			}
			if !skip {
				p[kept] = b
				kept++
			}
		}
	}
	return kept, l.err
}

// readLine returns the next line without its end, or errTooLong as soon as it passes limit.
func (t *text) readLine(limit int) ([]byte, error) {
	var line []byte
	for {
		part, err := t.in.ReadSlice('\n')
		line = append(line, bytes.TrimSuffix(part, []byte("\n"))...)
		if len(line) > limit {
			return nil, errTooLong
		}
		if err == nil || isEnd(err) && len(line) > 0 {
			t.line++
			return line, nil
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
	}
}

// peek returns the start of the text, up to the end of its count-th line that is not blank. It waits for no more
// than that, so that a pipe's first messages are not held back. The last line is cut short if the window is full.
func (t *text) peek(count int) []byte {
	for end, searched := 0, 0; ; {
		_, err := t.in.Peek(searched + 1)
		seen, _ := t.in.Peek(t.in.Buffered())
		for ; searched < len(seen); searched++ {
			if seen[searched] != '\n' {
				continue
			}
			if !isBlank(seen[end:searched]) {
				count--
			}
			end = searched + 1
			if count == 0 {
				return seen[:end]
			}
		}
		if err != nil {
			return seen
		}
	}
}

// peekLines returns the first lines that are not blank, trimmed. They are good until the next read.
func (t *text) peekLines(count int) (lines [][]byte) {
	for line := range bytes.Lines(t.peek(count)) {
		if !isBlank(line) {
			lines = append(lines, bytes.Trim(line, padding))
		}
	}
	return lines
}

func isBlank(line []byte) bool { return len(bytes.TrimLeft(line, padding)) == 0 }
