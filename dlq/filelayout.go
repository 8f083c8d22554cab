package dlq

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
)

// fileLayout is how an error file holds letters.
type fileLayout interface {
	// header starts the file, and includes its terminator.
	header() []byte
	appendLetter(dst []byte, values []row.Value) []byte
	// terminator ends a letter, and is never inside one.
	terminator() string
	// isTorn reports whether text is the start of a letter and not all of it. Other text is never cut.
	isTorn(text []byte) bool
	// cells finds the cells of a letter's line, and text reads one. A null is empty.
	cells(line []byte) []span
	text(cell []byte) string
	// emptyCell takes at most so many bytes. erasedCell has ErasedText, and takes exactly so many.
	emptyCell(room int) string
	erasedCell(size int) []byte
}

// couldStart reports whether text and prefix agree as far as both go.
func couldStart(text, prefix []byte) bool {
	return bytes.HasPrefix(text, prefix) || bytes.HasPrefix(prefix, text)
}

type jsonLayout struct{ names ColumnNames }

func (jsonLayout) header() []byte { return nil }

func (jsonLayout) terminator() string { return "\n" }

func (j jsonLayout) appendLetter(dst []byte, values []row.Value) []byte {
	separator := byte('{')
	for i, c := range columns {
		dst = append(jsonscan.AppendQuoted(append(dst, separator), j.names.Of(c.name)), ':')
		dst = values[i].AppendJSON(dst)
		separator = ','
	}
	return append(dst, '}')
}

func (j jsonLayout) isTorn(text []byte) bool {
	return couldStart(text, jsonscan.AppendQuoted([]byte{'{'}, j.names.Of(columns[0].name))) && !json.Valid(text)
}

// csvLayout quotes every cell and keeps CR out of them, so that the end of a letter can be found from behind.
type csvLayout struct{ names ColumnNames }

func (csvLayout) terminator() string { return "\r\n" }

func (c csvLayout) header() []byte {
	names := make([]row.Value, len(columns))
	for i, column := range columns {
		names[i] = row.StringValue(c.names.Of(column.name))
	}
	return append(c.appendLetter(nil, names), c.terminator()...)
}

var (
	cellEscapes = strings.NewReplacer("\r\n", "\n", "\r", "\n", `"`, `""`)
	// formulaStart also looks after the characters at which a spreadsheet of another locale starts a cell.
	formulaStart = regexp.MustCompile(`(?:^|[;\t\n])[\s\pZ"]*[-=+@＝＋－＠]`)
)

func (csvLayout) appendLetter(dst []byte, values []row.Value) []byte {
	for i, v := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, '"')
		if v.Kind() == row.String {
			dst = append(dst, formulaStart.ReplaceAllStringFunc(cellEscapes.Replace(v.Text()), defuse)...)
		} else if !v.IsMissing() {
			dst = v.AppendText(dst)
		}
		dst = append(dst, '"')
	}
	return dst
}

// defuse puts an apostrophe before the sign that ends a match of formulaStart.
func defuse(match string) string {
	sign := strings.LastIndexAny(match, "-=+@＝＋－＠")
	return match[:sign] + "'" + match[sign:]
}

func (csvLayout) isTorn(text []byte) bool {
	isOurs := false
	for stage := range row.Stage(row.Stages) {
		isOurs = isOurs || couldStart(text, []byte(`"`+stage.String()+`",`))
	}
	cells, err := csv.NewReader(bytes.NewReader(text)).Read()
	hasAllCells := err == nil && len(cells) >= len(columns)
	endsWithQuote := bytes.HasSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte(`"`))
	return isOurs && (!hasAllCells || !endsWithQuote)
}

// span is where a cell is in its line.
type span struct{ from, to int }

// jsonMember matches a member of a flat object. Its group is the value.
var jsonMember = regexp.MustCompile(`"(?:[^"\\]|\\.)*"\s*:\s*("(?:[^"\\]|\\.)*"|[^,}\s]*)`)

func (jsonLayout) cells(line []byte) (spans []span) {
	for _, found := range jsonMember.FindAllSubmatchIndex(line, -1) {
		spans = append(spans, span{found[2], found[3]})
	}
	return spans
}

func (jsonLayout) text(cell []byte) (text string) {
	if json.Unmarshal(cell, &text) != nil {
		return string(cell) // a number
	}
	return text
}

func (jsonLayout) emptyCell(room int) string {
	if room < len("null") {
		return `""`
	}
	return "null"
}

func (jsonLayout) erasedCell(size int) []byte {
	return []byte(`"` + ErasedText[:min(len(ErasedText), size-2)] + `"` + padding(size))
}

// padding fills a cell of some size that holds ErasedText in quotes.
func padding(size int) string { return strings.Repeat(" ", max(size-2-len(ErasedText), 0)) }

var csvCell = regexp.MustCompile(`"(?:[^"]|"")*"`)

func (csvLayout) cells(line []byte) (spans []span) {
	for _, found := range csvCell.FindAllIndex(line, -1) {
		spans = append(spans, span{found[0], found[1]})
	}
	return spans
}

func (csvLayout) text(cell []byte) string {
	return strings.ReplaceAll(string(cell[1:len(cell)-1]), `""`, `"`)
}

func (csvLayout) emptyCell(int) string { return `""` }

func (csvLayout) erasedCell(size int) []byte {
	return []byte(`"` + ErasedText[:min(len(ErasedText), size-2)] + padding(size) + `"`)
}
