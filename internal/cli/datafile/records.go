package datafile

import (
	"bytes"
	"errors"
	"strings"

	"github.com/spillway/spillway/internal/format/csvscan"
)

// maxCells is the most fields that a message's object may have.
const maxCells = 10_000

// record is one row of a CSV file.
type record struct {
	line  int
	cells []csvscan.Field
}

// width leaves out the empty cells at the end, with which spreadsheets pad their rows.
func (r record) width() int {
	width := len(r.cells)
	for width > 0 && trim(r.cells[width-1].Text) == "" {
		width--
	}
	return width
}

func (r record) names() []string {
	names := make([]string, r.width())
	for i := range names {
		names[i] = trim(r.cells[i].Text)
	}
	return names
}

func trim(text string) string { return strings.Trim(text, padding) }

// records reads the rows of a CSV file, a line at a time, and bounds each.
type records struct {
	*reader
	delimiter string
	// room is how many more bytes the row in hand may have.
	room int
}

// next returns the next row that is not empty.
func (p *records) next() (record, error) {
	for {
		if row, err := p.read(); err != nil || row.width() > 0 {
			return row, err
		}
	}
}

func (p *records) read() (record, error) {
	row := record{line: p.text.line}
	p.room = p.limit
	first, err := p.nextLine(row.line)
	if err != nil {
		return row, err
	}
	scanner := csvscan.Scanner{
		Rest:      strings.TrimPrefix(first, byteOrderMark),
		Delimiter: p.delimiter,
		Padding:   padding,
		NextLine:  func() (string, error) { return p.nextLine(row.line) },
	}
	for more := true; more; {
		if len(row.cells) == maxCells {
			return row, p.errorf(row.line, "this row has more than %d cells", maxCells)
		}
		cellLine := p.text.line - 1
		var cell csvscan.Field
		cell, more, err = scanner.Next()
		switch {
		case errors.Is(err, csvscan.ErrOpenQuote):
			return row, p.errorf(cellLine, "a quote that opens on this line is never closed")
		case errors.Is(err, csvscan.ErrTextAfterQuote):
			return row, p.errorf(cellLine,
				`a quoted cell has more text after its closing quote; write a quote inside a cell as ""`)
		case err != nil:
			return row, err
		}
		row.cells = append(row.cells, cell)
	}
	return row, nil
}

// nextLine returns the next line of the row that starts on rowLine.
func (p *records) nextLine(rowLine int) (string, error) {
	number := p.text.line
	line, err := p.text.readLine(p.room)
	if errors.Is(err, errTooLong) {
		return "", p.tooLong(rowLine)
	} else if err != nil {
		return "", err
	}
	p.room -= len(line) + 1
	if bytes.IndexByte(line, 0) >= 0 {
		return "", p.errorf(number,
			"this line has a zero byte, so it is not text; if the file is UTF-16, pass --encoding utf-16le")
	}
	return string(line), p.checkText(number, line)
}
