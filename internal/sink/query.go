package sink

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/job"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// query is a user's statement, cut at its placeholders: head, then for each row the pieces with a value
// between each two, then tail.
type query struct {
	head, tail string
	pieces     []string
	params     []param
	// table is the statement's target, where that can be told.
	table job.TableName
	// manyRows is set when the pieces are a VALUES tuple that can be repeated.
	manyRows bool
	// plain is an INSERT of nothing but placeholders, which is the same as writing to the table by name.
	plain bool
	// procedure is a CALL, which keeps what it did before it failed.
	procedure bool
	// tupleSize is the number of items in the VALUES tuple, when the statement lists no columns.
	tupleSize int
	// rowSize is the length of the pieces.
	rowSize int
}

// param is one placeholder.
type param struct {
	// name is empty for a question mark.
	name string
	// column, or else item when the statement lists no columns, is where the value goes unchanged.
	// For a value inside an expression they are empty and -1.
	column string
	item   int
}

var writingVerbs = []string{"INSERT", "REPLACE", "UPDATE", "DELETE", "CALL", "WITH"}

func parseQuery(sql string, syntax *sqldb.Syntax) (*query, error) {
	tokens, err := tokenize(sql, syntax)
	if err != nil {
		return nil, err
	}
	for len(tokens) > 0 && tokens[len(tokens)-1].is(";") {
		tokens = tokens[:len(tokens)-1]
	}
	switch {
	case len(tokens) == 0 || !slices.ContainsFunc(writingVerbs, tokens[0].is):
		return nil, errors.New("it must begin with one of " + strings.Join(writingVerbs, ", "))
	case slices.ContainsFunc(tokens, func(t token) bool { return t.is(";") }):
		return nil, errors.New("it must be one statement")
	}
	q := &query{procedure: tokens[0].is("CALL")}
	marks := slices.DeleteFunc(slices.Clone(tokens), func(t token) bool { return t.kind != placeholder })
	for _, mark := range marks {
		if (mark.text == "") != (marks[0].text == "") {
			return nil, errors.New("it mixes ? and :name placeholders; use one kind")
		}
		q.params = append(q.params, param{name: mark.text, item: -1})
	}
	if len(marks) == 0 {
		return nil, errors.New("it has no ? or :name placeholder, so no row would be written")
	}

	from, to := tokens[0].start, tokens[len(tokens)-1].end
	if tuple := q.readTarget(tokens); q.manyRows {
		q.head, q.tail = sql[from:tuple[0].start], sql[tuple[len(tuple)-1].end:to]
		from, to = tuple[0].start, tuple[len(tuple)-1].end
	}
	q.rowSize = to - from
	for _, mark := range marks {
		q.pieces = append(q.pieces, sql[from:mark.start])
		from = mark.end
	}
	q.pieces = append(q.pieces, sql[from:to])
	return q, nil
}

var modifiers = []string{"LOW_PRIORITY", "HIGH_PRIORITY", "QUICK", "IGNORE", "OR", "ABORT", "FAIL", "REPLACE", "ROLLBACK", "INTO", "FROM"}

// readTarget learns the table and, of an INSERT with one VALUES tuple, which column each placeholder
// fills. It returns that tuple with its parentheses.
func (q *query) readTarget(tokens []token) []token {
	verb, rest := tokens[0], tokens[1:]
	plain := verb.is("INSERT")
	for len(rest) > 0 && slices.ContainsFunc(modifiers, rest[0].is) {
		plain = plain && rest[0].is("INTO")
		rest = rest[1:]
	}
	if verb.is("CALL") || verb.is("WITH") || len(rest) < 3 || !rest[0].isName() {
		return nil
	}
	name := job.TableName{Name: rest[0].text}
	if rest = rest[1:]; rest[0].is(".") && rest[1].isName() {
		name, rest = job.TableName{Schema: name.Name, Name: rest[1].text}, rest[2:]
	}
	if verb.is("DELETE") && (len(rest) == 0 || !rest[0].is("WHERE")) {
		return nil // the name may be an alias
	}
	q.table = name
	if !verb.is("INSERT") && !verb.is("REPLACE") {
		return nil
	}

	columns, length := listItems(rest)
	rest = rest[length:]
	if len(rest) == 0 || !rest[0].is("VALUES") && !rest[0].is("VALUE") {
		return nil
	}
	items, length := listItems(rest[1:])
	tuple, tail := rest[1:1+length], rest[1+length:]
	if len(items) == 0 || len(columns) > 0 && len(columns) != len(items) || len(tail) > 0 && tail[0].is(",") {
		return nil
	}
	inTuple, bare := q.assignColumns(columns, items)
	// A subquery must see the rows before it, so it cannot share their statement.
	q.manyRows = inTuple == len(q.params) && !slices.ContainsFunc(tokens, func(t token) bool { return t.is("SELECT") })
	q.plain = plain && len(tail) == 0 && bare == len(items)
	return tuple
}

// assignColumns returns how many placeholders the items hold, and how many items are nothing else.
func (q *query) assignColumns(columns, items [][]token) (placeholders, bare int) {
	if len(columns) == 0 {
		q.tupleSize = len(items)
	}
	for i, item := range items {
		for _, t := range item {
			if t.kind != placeholder {
				continue
			}
			if len(item) == 1 && len(columns) == 0 {
				q.params[placeholders].item = i
				bare++
			} else if len(item) == 1 && len(columns[i]) == 1 {
				q.params[placeholders].column = columns[i][0].text
				bare++
			}
			placeholders++
		}
	}
	return placeholders, bare
}

// listItems reads the parenthesised list that tokens begin with, and says how many tokens that took.
func listItems(tokens []token) (items [][]token, length int) {
	if len(tokens) == 0 || !tokens[0].is("(") {
		return nil, 0
	}
	depth, start := 0, 1
	for i, t := range tokens {
		switch {
		case t.is("("):
			depth++
		case t.is(")") && depth > 1:
			depth--
		case t.is(")"):
			return append(items, tokens[start:i]), i + 1
		case t.is(",") && depth == 1:
			items, start = append(items, tokens[start:i]), i+1
		}
	}
	return nil, 0
}

// fits checks that rows of a shape have what the placeholders ask for.
func (q *query) fits(shape *row.Schema) error {
	for _, p := range q.params {
		switch {
		case p.name != "":
			if _, err := shape.Find(p.name); err != nil {
				return fmt.Errorf(":%s: %w", p.name, err)
			}
		case !shape.Open() && shape.Len() != len(q.params):
			return fmt.Errorf("it has %d placeholders, but rows have %d fields (%s)",
				len(q.params), shape.Len(), strings.Join(shape.Names(), ", "))
		case shape.Open() && p.column == "" && p.item < 0:
			return errors.New("with schema = auto fields have no fixed order; write :name in place of each ?")
		}
	}
	return nil
}

// column returns the position in the table of the column that a placeholder fills, or -1.
func (q *query) column(p param, table *sqldb.Table) (int, error) {
	if p.column != "" {
		if position := table.Find(p.column); position >= 0 {
			return position, nil
		}
		return -1, fmt.Errorf("table %s has no column %s", table.Name, p.column)
	}
	if p.item >= 0 && q.tupleSize != len(table.Columns) {
		return -1, fmt.Errorf("the query gives %d values, but table %s has %d columns; list the columns in it",
			q.tupleSize, table.Name, len(table.Columns))
	}
	return p.item, nil
}

// appendRow appends the query's repeated part for one row.
func (q *query) appendRow(dst []byte, d sqldb.Dialect, values []row.Value) []byte {
	for i, value := range values {
		// Spaces keep a literal from fusing with its neighbours, as in 1-? with a negative number.
		dst = append(d.AppendLiteral(append(append(dst, q.pieces[i]...), ' '), value), ' ')
	}
	return append(dst, q.pieces[len(values)]...)
}

// mentions reports whether the query may set a column by some expression.
func (q *query) mentions(column string) bool {
	text := q.head + strings.Join(q.pieces, " ")
	return q.tupleSize > 0 || regexp.MustCompile(`(?i)\b`+regexp.QuoteMeta(column)+`\b`).MatchString(text)
}
