package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/row"
)

// identity is how a table's rows are told apart.
type identity uint8

const (
	byKey identity = iota
	// byPlace is for a history, whose rows name their messages.
	byPlace
	// byContent is for a table with no key, in which equal rows are counted.
	byContent
)

// table is one of the job's, as a verification sees it.
type table struct {
	*sqlsink.Layout
	number int
	// fullName has its schema.
	fullName row.TableName
	columns  []column
	identity identity
	// key has the columns of the identity. By content, it is nil until the topics have been read.
	key []int
	// hasUniqueKey is set if an index lets a key have only one row.
	hasUniqueKey bool
	// isUnmentioned is set if no committed message that was read is for it. Its rows are only counted.
	isUnmentioned bool

	// mu guards what follows while the topics are read.
	mu sync.Mutex
	// given marks the columns that some change has a value for, and omitted those that some new row has none for.
	given, omitted []bool
	// leftOut says why a column is not compared, or is empty.
	leftOut []string
	streams map[int]bool
	// losesKeys is set if any change deletes a row or changes its key.
	losesKeys bool
	// hasDoubts is set if some change could not be recomputed, nor its row be found.
	hasDoubts bool
	// refusal says why the table cannot be verified, or is empty.
	refusal string

	// These are set once the topics have been read. The table isWhole if all the messages that led to it were.
	isWhole bool
	// mayCascade is set if its own foreign keys may have deleted rows.
	mayCascade bool
	counts     Counts
	plan       Plan
}

func (t *table) String() string { return cmp.Or(t.Name.String(), "(query)") }

func newTable(number int, fullName row.TableName, first *sqlsink.Change, isVolatile func(column int) bool) *table {
	t := &table{Layout: first.Layout, number: number, fullName: fullName, streams: map[int]bool{}}
	if t.IsComputed {
		t.refusal = "the sink's query does more than insert, so only the database knows what it leaves"
	}
	if t.Table == nil {
		return t
	}
	for i := range t.Columns {
		t.columns = append(t.columns, column{Column: &t.Columns[i]})
	}
	t.given = make([]bool, len(t.Columns))
	t.omitted = make([]bool, len(t.Columns))
	t.leftOut = make([]string, len(t.Columns))
	t.chooseIdentity(first, isVolatile)
	t.hasUniqueKey = t.findsOneRow() && !t.View
	return t
}

// chooseIdentity lets the inserts of plain messages go by a unique key, if they bring its values.
func (t *table) chooseIdentity(first *sqlsink.Change, isVolatile func(column int) bool) {
	isUnusable := func(column int) bool {
		return first.Values == nil || first.Values[column].IsMissing() || isVolatile(column)
	}
	switch {
	case t.Mode == sqlsink.History:
		t.identity = byPlace
		t.key = t.Place
	case t.Key != nil:
		t.key = t.Key
	case t.PrimaryKey != nil && !slices.ContainsFunc(t.PrimaryKey, isUnusable):
		t.key = t.PrimaryKey
	default:
		t.identity = byContent
		for _, unique := range t.UniqueKeys {
			mayBeNull := slices.ContainsFunc(unique.Columns, func(column int) bool { return t.Columns[column].Nullable })
			if !t.ByOldImage && !mayBeNull && !slices.ContainsFunc(unique.Columns, isUnusable) {
				t.identity = byKey
				t.key = unique.Columns
			}
		}
	}
}

// isComparable is for when the topics have been read.
func (t *table) isComparable() bool { return t.refusal == "" && t.Table != nil }

func (t *table) refuse(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refusal = cmp.Or(t.refusal, fmt.Sprintf(format, args...))
}

func (t *table) leaveOut(column int, reason string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.leftOut[column] = cmp.Or(t.leftOut[column], reason)
}

// appendIdentity appends what is the same for all the records of one row. Where a collation decides that, it may also
// be the same for other rows, unless exact is set; then it is the row's own spelling.
func (t *table) appendIdentity(dst []byte, cells []cell, exact bool) []byte {
	for _, position := range t.key {
		c := &t.columns[position]
		of := &cells[position]
		switch {
		case position == t.DeletedAt && !of.value.IsMissing():
			dst = append(dst, 1)
		case exact || t.identity == byContent || of.value.IsMissing() || !c.hasCollation():
			dst = c.appendCell(dst, of)
		default:
			dst = appendPart(dst, c, c.folded(c.textOf(of)))
		}
	}
	return dst
}

// appendCell appends what is the same for all values that the column stores alike, and for no others.
func (c *column) appendCell(dst []byte, of *cell) []byte {
	switch {
	case of.value.IsMissing():
		return append(dst, 0)
	case of.value.Kind() == row.Int && c.Class == db.Integer && !of.hasStored:
		return append(strconv.AppendInt(append(dst, 1), of.value.Int(), 10), 0)
	default:
		return appendPart(dst, c, c.textOf(of))
	}
}

func appendPart(dst []byte, c *column, text string) []byte {
	if c.Class == db.Integer {
		return append(append(append(dst, 1), text...), 0)
	}
	return appendText(append(dst, 1), text)
}

// show returns some cells of a row for a finding.
func (t *table) show(cells []cell, columns []int) Values {
	values := make(Values, len(columns))
	for i, position := range columns {
		values[i] = Value{Column: t.Columns[position].Name, Text: t.showCell(position, &cells[position])}
	}
	return values
}

func (t *table) showCell(position int, of *cell) *string {
	if of.value.IsMissing() {
		return nil
	}
	c := &t.columns[position]
	return new(c.show(c.textOf(of)))
}

func (t *table) summary() TableSummary {
	s := TableSummary{
		Table:       t.String(),
		Counts:      t.counts,
		NotVerified: t.refusal,
		Repairable:  t.plan,
		LeftOut:     []LeftOut{},
	}
	for position, reason := range t.leftOut {
		if reason != "" && t.refusal == "" {
			s.LeftOut = append(s.LeftOut, LeftOut{Column: t.Columns[position].Name, Reason: reason})
		}
	}
	return s
}
