package datafile

import (
	"errors"
	"strings"
)

// maxCells is the most fields that a message's object may have.
const maxCells = 10_000

type cell struct {
	text   string
	quoted bool
}

// record is one row of a CSV file.
type record struct {
	line  int
	cells []cell
}

// width leaves out the empty cells at the end, with which spreadsheets pad their rows.
func (r record) width() int {
	width := len(r.cells)
	for width > 0 && trim(r.cells[width-1].text) == "" {
		width--
	}
	return width
}

func (r record) names() []string {
	names := make([]string, r.width())
	for i := range names {
		names[i] = trim(r.cells[i].text)
	}
	return names
}

func trim(text string) string { return strings.Trim(text, padding) }

// records reads RFC 4180. Unlike encoding/csv it bounds a row, takes any delimiter, and allows a quote inside
// a bare cell without also letting an open quote swallow the file.
type records struct {
	*reader
	delimiter string
	// rest is what is left of the line in hand, and room how many more bytes its row may have.
	rest string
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
	if err := p.advance(row.line); err != nil {
		return row, err
	}
	p.rest = strings.TrimPrefix(p.rest, byteOrderMark)
	for more := true; more; {
		if len(row.cells) == maxCells {
			return row, p.errorf(row.line, "this row has more than %d cells", maxCells)
		}
		var c cell
		if inside, quoted := strings.CutPrefix(p.skipSpaces(p.rest), `"`); quoted {
			p.rest = inside
			text, err := p.quotedCell(row.line)
			if err != nil {
				return row, err
			}
			c = cell{text: text, quoted: true}
			p.rest, more = strings.CutPrefix(p.rest, p.delimiter)
		} else {
			c.text, p.rest, more = strings.Cut(p.rest, p.delimiter)
		}
		row.cells = append(row.cells, c)
	}
	return row, nil
}

func (p *records) skipSpaces(text string) string {
	for strings.HasPrefix(text, " ") && !strings.HasPrefix(text, p.delimiter) {
		text = text[1:]
	}
	return text
}

// advance takes the next line of the row that starts on rowLine.
func (p *records) advance(rowLine int) error {
	number := p.text.line
	line, err := p.text.readLine(p.room)
	if errors.Is(err, errTooLong) {
		return p.tooLong(rowLine)
	} else if err != nil {
		return err
	}
	p.rest = string(line)
	p.room = p.room - len(line) - 1
	if strings.Contains(p.rest, "\x00") {
		return p.errorf(number, "this line has a zero byte, so it is not text; if the file is UTF-16, pass --encoding utf-16le")
	}
	return p.checkText(number, line)
}

// quotedCell starts after the opening quote, and stops at the delimiter or the end of the line.
func (p *records) quotedCell(rowLine int) (string, error) {
	var text strings.Builder
	for opened := p.text.line - 1; ; {
		part, rest, closed := strings.Cut(p.rest, `"`)
		text.WriteString(part)
		switch {
		case !closed:
			text.WriteByte('\n')
			if err := p.advance(rowLine); isEnd(err) {
				return "", p.errorf(opened, "a quote that opens on this line is never closed")
			} else if err != nil {
				return "", err
			}
		case strings.HasPrefix(rest, `"`):
			text.WriteByte('"')
			p.rest = rest[1:]
		default:
			p.rest = p.skipSpaces(rest)
			if trim(p.rest) != "" && !strings.HasPrefix(p.rest, p.delimiter) {
				return "", p.errorf(opened, `a quoted cell has more text after its closing quote; write a quote inside a cell as ""`)
			}
			return text.String(), nil
		}
	}
}
