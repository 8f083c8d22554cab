package datafile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/spillway/spillway/internal/format"
)

// dialect is one way of reading the start of a CSV file.
type dialect struct {
	delimiter string
	// header has line 0 where there is none.
	header record
	// width is that of most rows.
	width int
	// matches counts the header's names that the job declares, and agreeing the rows that are as wide as it.
	matches, agreeing int
	// problem is why the header cannot be trusted.
	problem error
}

var separatorLine = regexp.MustCompile(`(?i)^"?sep=(.)"?[,;\t ]*$`)

// findDialect reads Excel's sep= line, if there is one, and only looks at the rest.
func (r *reader) findDialect() (dialect, error) {
	delimiters := []string{",", ";", "\t", "|"}
	if r.isDelimited() {
		own := r.Format.FieldDelimiter
		delimiters = append([]string{own}, slices.DeleteFunc(delimiters, func(d string) bool { return d == own })...)
	}
	if named := separatorLine.FindSubmatch(bytes.Trim(r.text.peek(1), "\n"+byteOrderMark)); named != nil {
		delimiters = []string{string(named[1])}
		if _, err := r.filledLine(r.limit); err != nil {
			return dialect{}, err
		}
	}
	if r.Delimiter != "" {
		delimiters = []string{r.Delimiter}
	}
	sample := r.text.peek(sampleLines + r.HeaderLine)
	var found []dialect
	for _, delimiter := range delimiters {
		found = append(found, r.judge(sample, delimiter))
	}
	slices.SortStableFunc(found, func(a, b dialect) int { return slices.Compare(b.merits(), a.merits()) })
	best := found[0]
	// Text has no quoting, so its own lines need not parse as CSV.
	if own := r.Format.FieldDelimiter; r.Format.Name == format.Text && best.header.line == 0 && r.HeaderLine == 0 &&
		delimiters[0] == own && bytes.Contains(r.text.peek(1), []byte(own)) {
		return dialect{delimiter: own}, nil
	}
	isTie := len(found) > 1 && slices.Equal(best.merits(), found[1].merits())
	splitsWell := best.problem == nil && best.width > 1
	if isTie && splitsWell && !r.isDelimited() {
		return best, r.errorf(best.header.line, "either %q or %q could separate the cells; say which with --delimiter",
			best.delimiter, found[1].delimiter)
	}
	return best, best.problem
}

// merits are what dialects are compared by, the weightiest first.
func (d dialect) merits() []int {
	isSound := 0
	if d.problem == nil {
		isSound = 1
	}
	return []int{d.matches, min(max(d.width, d.header.width()), 2), isSound, d.agreeing, d.width}
}

func (r *reader) judge(sample []byte, delimiter string) dialect {
	rows, broken := r.parseSample(sample, delimiter)
	d := dialect{delimiter: delimiter, width: commonWidth(rows)}
	var at int
	switch {
	case len(rows) == 0:
		d.problem = broken
		return d
	case r.HeaderLine > 0:
		at = slices.IndexFunc(rows, func(row record) bool { return row.line == r.HeaderLine })
		if at < 0 {
			d.problem = r.errorf(r.HeaderLine, "--header-line names this line, and no row starts on it")
		}
	case r.Format.Schema != nil:
		at, d.matches = r.declaredHeader(rows)
		if at < 0 && !r.isDelimited() {
			d.problem = cmp.Or(
				broken,
				r.errorf(rows[0].line, "no header was found: no row near the top names any of the job's fields (%s)",
					strings.Join(r.Format.Schema.Names(), ", ")),
			)
		}
	default:
		// A row that does not parse may be the real header.
		at, d.problem = r.likelyHeader(rows, d.width)
		if mistake, ok := errors.AsType[*Error](broken); ok && (d.problem != nil || mistake.Line < rows[at].line) {
			d.problem = broken
		}
	}
	expected := 0
	if at >= 0 {
		d.header = rows[at]
		expected = len(rows[at].cells)
	} else if r.isDelimited() {
		expected = r.Format.Schema.Len()
	}
	for _, row := range rows[at+1:] {
		if row.width() <= expected && expected <= len(row.cells) {
			d.agreeing++
		}
	}
	return d
}

// parseSample passes over the rows that do not parse, and returns the first one's error.
func (r *reader) parseSample(sample []byte, delimiter string) (rows []record, broken error) {
	ahead := *r
	ahead.text = &text{
		in:            bufio.NewReader(bytes.NewReader(sample)),
		line:          r.text.line,
		convertedFrom: r.text.convertedFrom,
	}
	parser := records{reader: &ahead, delimiter: delimiter}
	for {
		row, err := parser.next()
		if isEnd(err) {
			return rows, broken
		}
		broken = cmp.Or(broken, err)
		if err == nil {
			rows = append(rows, row)
		}
	}
}

func commonWidth(rows []record) (width int) {
	counts := map[int]int{}
	for _, row := range rows {
		counts[row.width()]++
	}
	for each, count := range counts {
		if count > counts[width] || count == counts[width] && each > width {
			width = each
		}
	}
	return width
}

// declaredHeader returns the first row that names the most declared fields, or -1.
func (r *reader) declaredHeader(rows []record) (at, matches int) {
	at = -1
	declared := r.Format.Schema.Names()
	for i, row := range rows {
		names := row.names()
		count := 0
		for _, name := range names {
			if findName(declared, name) >= 0 {
				count++
			}
		}
		// Where a header is optional, a row of data must not be taken for one just because one of its values equals
		// the name of a field.
		if count > matches && (!r.isDelimited() || 2*count > min(len(names), len(declared))) {
			at = i
			matches = count
		}
	}
	return at, matches
}

// looksLikeValue matches numbers, dates and times, which are seldom the names of columns.
var looksLikeValue = regexp.MustCompile(`^[-+.]?\d[\d.,:/ TZ+-]*$`).MatchString

// likelyHeader returns the first row that is as wide as most; what is above it is a title.
func (r *reader) likelyHeader(rows []record, width int) (int, error) {
	at := slices.IndexFunc(rows, func(row record) bool { return row.width() >= width })
	// Rows whose last cells are empty look narrow, and a title may then be as wide as they are.
	if below := at + 1; below < len(rows) && rows[at].width() == 1 && rows[below].width() > 1 {
		at = below
	}
	header := rows[at]
	names := rows[at].names()
	if value := slices.IndexFunc(names, looksLikeValue); value >= 0 {
		return at, r.errorf(
			header.line,
			"no header was found: this row has the value %.40q where a column's name would be; add a header, "+
				"quote the cells that hold a delimiter, or name the header with --header-line",
			names[value],
		)
	}
	const ambiguous = "either this line or line %d could be the header; say which with --header-line"
	if at > 0 {
		// A header looks like a title above rows that each have a delimiter too many.
		if above := rows[at-1]; above.line == header.line-1 && len(above.cells) == len(names)-1 && !above.hasPhrase() {
			return at, r.errorf(above.line, ambiguous, header.line)
		}
	}
	// A title may be as wide as the rows, and is then followed by the only one of them that has no values.
	const longestTitle = 10
	for next := at + 1; next < min(len(rows)-1, at+longestTitle); next++ {
		setApart := rows[next].line > rows[next-1].line+1 || next == at+1 && header.hasPhrase()
		if setApart && rows[next].width() >= width && !rows[next].hasValue() &&
			!slices.ContainsFunc(rows[next+1:], func(row record) bool { return !row.hasValue() }) {
			return at, r.errorf(header.line, ambiguous, rows[next].line)
		}
	}
	return at, nil
}

func (r record) hasValue() bool { return slices.ContainsFunc(r.names(), looksLikeValue) }

func (r record) hasPhrase() bool { return strings.ContainsAny(strings.Join(r.names(), ""), " :") }

// findName returns the position of a name, or of the only one that differs just in case, or else also in the
// spaces, hyphens and underscores between its words; or -1.
func findName(names []string, name string) int {
	if exact := slices.Index(names, name); exact >= 0 {
		return exact
	}
	for _, fold := range []func(string) string{strings.ToLower, squeeze} {
		wanted := fold(name)
		matches := func(other string) bool { return fold(other) == wanted }
		if first := slices.IndexFunc(names, matches); first >= 0 && !slices.ContainsFunc(names[first+1:], matches) {
			return first
		}
	}
	return -1
}

func squeeze(name string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsSpace(c) || c == '_' || c == '-' {
			return -1
		}
		return unicode.ToLower(c)
	}, name)
}
