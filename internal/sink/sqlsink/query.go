package sqlsink

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// query is a user's statement, cut at its placeholders: head, then for each row the pieces with a value
// between each two, then tail.
type query struct {
	head, tail string
	pieces     []string
	params     []param
	// table is the statement's target, where that can be told.
	table row.TableName
	// manyRows is set when the pieces are a VALUES tuple that can be repeated.
	manyRows bool
	// plain is an INSERT of nothing but placeholders, which is the same as writing to the table by name.
	plain bool
	// procedure is a CALL, which keeps what it did before it failed.
	procedure bool
	callee    row.TableName
	// mayDelete is a statement that a Delete can be given to.
	mayDelete bool
	// overwrites is a statement that may change or delete a stored row.
	overwrites bool
	effect     Effect
	// ignores is set if the statement had IGNORE, which has been taken out.
	ignores bool
	// isAliasFree is set if the table's own name qualifies its columns.
	isAliasFree bool
	// tupleSize is the number of items in the VALUES tuple, when the statement lists no columns.
	tupleSize int
	// rowSize is the length of the pieces.
	rowSize int
}

var writingVerbs = []string{"INSERT", "REPLACE", "UPDATE", "DELETE", "CALL", "WITH"}

func parseQuery(sql string, syntax *db.Syntax) (*query, error) {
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
	if without, had := withoutIgnore(sql, tokens); had {
		q, err := parseQuery(without, syntax)
		if err == nil {
			q.ignores = true
		}
		return q, err
	}
	q := &query{procedure: tokens[0].is("CALL"), mayDelete: tokens[0].is("CALL") || tokens[0].is("DELETE")}
	q.overwrites = !tokens[0].is("INSERT") || slices.ContainsFunc(tokens, func(t token) bool { return t.is("UPDATE") }) ||
		len(tokens) > 2 && tokens[2].is("REPLACE")
	marks := slices.DeleteFunc(slices.Clone(tokens), func(t token) bool { return t.kind != placeholder })
	for _, mark := range marks {
		if (mark.text == "") != (marks[0].text == "") {
			return nil, errors.New("it mixes ? and :name placeholders; use one kind")
		}
		q.params = append(q.params, param{name: mark.text, start: mark.start, item: -1})
	}
	if len(marks) == 0 {
		return nil, errors.New("it has no ? or :name placeholder, so no row would be written")
	}

	from := tokens[0].start
	to := tokens[len(tokens)-1].end
	tuple := q.readTarget(tokens)
	if q.manyRows {
		q.head = sql[from:tuple[0].start]
		q.tail = sql[tuple[len(tuple)-1].end:to]
		from = tuple[0].start
		to = tuple[len(tuple)-1].end
	}
	q.rowSize = to - from
	for _, mark := range marks {
		q.pieces = append(q.pieces, sql[from:mark.start])
		from = mark.end
	}
	q.pieces = append(q.pieces, sql[from:to])
	q.effect = readEffect(q)
	return q, nil
}

// withoutIgnore takes out the word that would turn a bad row into a changed or a missing one.
func withoutIgnore(sql string, tokens []token) (string, bool) {
	for i := 1; i < len(tokens) && slices.ContainsFunc(modifiers, tokens[i].is); i++ {
		start := tokens[i].start
		if tokens[i].is("IGNORE") {
			if tokens[i-1].is("OR") {
				start = tokens[i-1].start
			}
			return sql[:start] + " " + sql[tokens[i].end:], true
		}
	}
	return sql, false
}

// readName reads a name that may be qualified, and keeps its last two parts.
func readName(tokens []token) (name row.TableName, rest []token) {
	name = row.TableName{Name: tokens[0].text}
	rest = tokens[1:]
	for len(rest) > 1 && rest[0].is(".") && rest[1].isName() {
		name = row.TableName{Schema: name.Name, Name: rest[1].text}
		rest = rest[2:]
	}
	return name, rest
}

var modifiers = []string{
	"LOW_PRIORITY",
	"HIGH_PRIORITY",
	"QUICK",
	"IGNORE",
	"OR",
	"ABORT",
	"FAIL",
	"REPLACE",
	"ROLLBACK",
	"INTO",
	"FROM",
	"ONLY",
}

// readTarget learns the table and, of an INSERT with one VALUES tuple, which column each placeholder
// fills. It returns that tuple with its parentheses.
func (q *query) readTarget(tokens []token) []token {
	verb := tokens[0]
	rest := tokens[1:]
	plain := verb.is("INSERT")
	for len(rest) > 0 && slices.ContainsFunc(modifiers, rest[0].is) {
		plain = plain && rest[0].is("INTO")
		rest = rest[1:]
	}
	if verb.is("WITH") || len(rest) < 3 || !rest[0].isName() {
		return nil
	}
	name, rest := readName(rest)
	if verb.is("CALL") {
		q.callee = name
		return nil
	}
	if verb.is("DELETE") && (len(rest) == 0 || !rest[0].is("WHERE")) {
		return nil // the name may be an alias
	}
	q.table = name
	q.isAliasFree = !verb.is("UPDATE") || len(rest) > 0 && rest[0].is("SET")
	q.readEquations(rest)
	if !verb.is("INSERT") && !verb.is("REPLACE") {
		return nil
	}
	if len(rest) > 2 && rest[0].is("AS") {
		rest = rest[2:]
	}

	columns, length := listItems(rest)
	rest = rest[length:]
	if len(rest) > 0 && rest[0].is("SELECT") {
		var items [][]token
		for ; len(rest) > 0 && (len(items) == 0 || rest[0].is(",")); rest = rest[1+len(items[len(items)-1]):] {
			items = append(items, rest[1:][:expressionLength(rest[1:])])
		}
		if len(items) == len(columns) {
			q.assignColumns(columns, items, operand)
		}
		return nil
	}
	if len(rest) == 0 || !rest[0].is("VALUES") && !rest[0].is("VALUE") {
		return nil
	}
	items, length := listItems(rest[1:])
	tuple := rest[1 : 1+length]
	tail := rest[1+length:]
	countsDiffer := len(columns) > 0 && len(columns) != len(items)
	hasMoreRows := len(tail) > 0 && tail[0].is(",")
	if len(items) == 0 || countsDiffer || hasMoreRows {
		return nil
	}
	bare := q.assignColumns(columns, items, inserted)
	allInTuple := q.params[0].start > tuple[0].start && q.params[len(q.params)-1].start < tuple[len(tuple)-1].start
	// A subquery must see the rows before it, so it cannot share their statement.
	q.manyRows = allInTuple && !slices.ContainsFunc(tokens, func(t token) bool { return t.is("SELECT") })
	q.plain = plain && len(tail) == 0 && bare == len(items)
	return tuple
}

// listItems reads the parenthesised list that tokens begin with, and says how many tokens that took.
func listItems(tokens []token) (items [][]token, length int) {
	if len(tokens) == 0 || !tokens[0].is("(") {
		return nil, 0
	}
	depth := 0
	start := 1
	for i, t := range tokens {
		switch {
		case t.is("("):
			depth++
		case t.is(")") && depth > 1:
			depth--
		case t.is(")"):
			return append(items, tokens[start:i]), i + 1
		case t.is(",") && depth == 1:
			items = append(items, tokens[start:i])
			start = i + 1
		}
	}
	return nil, 0
}

// mentions reports whether the query may set a column by some expression.
func (q *query) mentions(column string) bool {
	text := q.head + strings.Join(q.pieces, " ")
	return q.tupleSize > 0 || regexp.MustCompile(`(?i)\b`+regexp.QuoteMeta(column)+`\b`).MatchString(text)
}
