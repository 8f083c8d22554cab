package sqlsink

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// param is one placeholder.
type param struct {
	// name is empty for a question mark.
	name string
	// start is its place in the query's text.
	start int
	// column, or else item when the statement lists no columns, is the column by whose type the value is
	// converted. For a value inside any other expression they are empty and -1.
	column string
	item   int
	use    use
	// listed is a column from an INSERT's list, which must exist.
	listed bool
}

// use is what a query does with a value.
type use uint8

const (
	// operand is a value that is compared, selected or given to a function.
	operand use = iota
	// inserted is a whole item of VALUES, and assigned all that follows a SET's equals sign.
	inserted
	assigned
)

func (q *query) paramAt(t token) *param {
	return &q.params[slices.IndexFunc(q.params, func(p param) bool { return p.start == t.start })]
}

// valuesIn returns the placeholders that an expression may simply come to: itself, or arguments of COALESCE.
func valuesIn(expression []token) (values []token) {
	switch {
	case len(expression) == 1 && expression[0].kind == placeholder:
		return expression
	case len(expression) > 0 && (expression[0].is("COALESCE") || expression[0].is("IFNULL")):
		if arguments, length := listItems(expression[1:]); length == len(expression)-1 {
			for _, argument := range arguments {
				values = append(values, valuesIn(argument)...)
			}
		}
	}
	return values
}

// assignColumns matches the items of VALUES or of a SELECT with an INSERT's columns, and returns how many
// items are nothing but a placeholder.
func (q *query) assignColumns(columns, items [][]token, whole use) (bare int) {
	if len(columns) == 0 {
		q.tupleSize = len(items)
	}
	for i, item := range items {
		for _, value := range valuesIn(item) {
			p := q.paramAt(value)
			switch {
			case len(columns) == 0:
				p.item = i
			case len(columns[i]) == 1:
				p.column = columns[i][0].text
				p.listed = true
			default:
				continue
			}
			if len(item) == 1 {
				p.use = whole
				bare++
			}
		}
	}
	return bare
}

// endsExpression are the words after which nothing more belongs to a value.
var endsExpression = strings.Fields(", ) FROM WHERE AND OR ON ORDER LIMIT RETURNING")

// expressionLength returns how many tokens the expression that tokens begin with takes.
func expressionLength(tokens []token) int {
	depth := 0
	for i, t := range tokens {
		switch {
		case depth == 0 && slices.ContainsFunc(endsExpression, t.is):
			return i
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		}
	}
	return len(tokens)
}

// readEquations finds column = value, in a statement that names no other table and no alias.
func (q *query) readEquations(tokens []token) {
	if slices.ContainsFunc(tokens, func(t token) bool { return t.is("JOIN") || t.is("FROM") || t.is("USING") }) {
		return
	}
	hasAlias := slices.ContainsFunc(tokens, func(t token) bool { return t.is("AS") }) || !q.isAliasFree
	for i := 1; i+2 < len(tokens); i++ {
		before := tokens[i-1]
		sets := slices.ContainsFunc([]string{"SET", "UPDATE", ","}, tokens[i-1].is)
		compares := before.is("WHERE") || before.is("AND") || before.is("OR")
		isEquation := tokens[i].isName() && tokens[i+1].is("=") && (sets || compares)
		if !isEquation {
			continue
		}
		expression := tokens[i+2:][:expressionLength(tokens[i+2:])]
		for _, value := range valuesIn(expression) {
			p := q.paramAt(value)
			p.column = tokens[i].text
			if sets && len(expression) == 1 && !hasAlias {
				p.use = assigned
			}
		}
	}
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

// column returns the position in the table of the column that a placeholder is for, or -1.
func (q *query) column(p param, table *db.Table) (int, error) {
	if p.column != "" {
		position := table.Find(p.column)
		if position < 0 && p.listed {
			return -1, fmt.Errorf("table %s has no column %s", table.Name, p.column)
		}
		return position, nil
	}
	if p.item >= 0 && q.tupleSize != len(table.Columns) {
		return -1, fmt.Errorf("the query gives %d values, but table %s has %d columns; list the columns in it",
			q.tupleSize, table.Name, len(table.Columns))
	}
	return p.item, nil
}
