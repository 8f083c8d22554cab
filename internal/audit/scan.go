package audit

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/audit/spool"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

const (
	// pageRows is how many rows one query reads, so that none holds a snapshot for long.
	pageRows = 10_000
	// keysPerQuery is how many rows one query asks for by their keys.
	keysPerQuery = 200
)

// connect runs body on the tables' database, in the job's zone where the server has one for types that show it.
func (v *verification) connect(ctx context.Context, body func(*db.Tx) error) error {
	useZone := v.dialect.Syntax().UseZone
	if useZone == nil {
		return v.dbs.Rows.OnConn(ctx, body)
	}
	return v.dbs.Rows.InTx(ctx, func(tx *db.Tx) error {
		if _, err := tx.ExecContext(ctx, useZone(v.job.Pipeline.Coercer.Zone.String())); err != nil {
			return err
		}
		return body(tx)
	})
}

func (v *verification) query(ctx context.Context, scan func(*sql.Rows) error, query string) error {
	return v.connect(ctx, func(tx *db.Tx) error { return db.Select(ctx, tx, scan, query) })
}

// scanner spools the stored rows of one table.
type scanner struct {
	*verification
	table *table
	to    *recordWriter
	// read are the positions of the columns that are selected.
	read    []int
	record  record
	scratch []byte
	// rows counts those of the last query.
	rows int
}

func (v *verification) newScanner(t *table, to *recordWriter) *scanner {
	s := &scanner{verification: v, table: t, to: to, record: record{cells: make([]cell, len(t.columns))}}
	for position := range t.columns {
		isKey := slices.Contains(t.key, position) || slices.Contains(t.PrimaryKey, position)
		if t.leftOut[position] == "" || isKey || v.tracer != nil {
			s.read = append(s.read, position)
		}
	}
	return s
}

// name is qualified, since a column of the result may have it too.
func (s *scanner) name(position int) string {
	return s.dialect.Quote(s.table.Name.Name) + "." + s.dialect.Quote(s.table.Columns[position].Name)
}

func (s *scanner) names(positions []int) string {
	names := make([]string, len(positions))
	for i, position := range positions {
		names[i] = s.name(position)
	}
	return strings.Join(names, ", ")
}

func (s *scanner) run(ctx context.Context, query db.Query) error {
	selected := make([]string, len(s.read))
	columns := make([]*db.Column, len(s.read))
	for i, position := range s.read {
		columns[i] = &s.table.Columns[position]
		selected[i] = s.dialect.ReadText(s.name(position), columns[i])
	}
	query.Columns = strings.Join(selected, ", ")
	query.From = db.QuoteTable(s.dialect, s.table.Name)
	s.rows = 0
	err := s.connect(
		ctx,
		func(tx *db.Tx) error { return s.dialect.ReadRows(ctx, tx, s.dialect.Select(query), columns, s.scan) },
	)
	if err != nil {
		return fmt.Errorf("read table %s: %w", s.table, err)
	}
	return nil
}

func (s *scanner) scan(texts [][]byte) error {
	s.scratch = s.scratch[:0]
	for _, text := range texts {
		s.scratch = append(s.scratch, text...)
	}
	all := string(s.scratch)
	for i, text := range texts {
		s.record.cells[s.read[i]].value = row.StringValue(all[:len(text)])
		if text == nil {
			s.record.cells[s.read[i]].value = row.NullValue()
		}
		all = all[len(text):]
	}
	s.rows++
	if s.rows%pageRows == 0 {
		s.advance(pageRows)
	}
	return s.to.add(s.table, &s.record)
}

// pageKey returns the columns of an index by which the table can be read a page at a time, or nil.
func (t *table) pageKey() []int {
	isUnordered := func(position int) bool {
		c := &t.Columns[position]
		ordered := []db.Class{db.Integer, db.Text, db.Binary, db.UUID, db.Date, db.DateTime, db.Instant}
		isExactDecimal := c.Class == db.Decimal && c.Precision > 0
		return c.IsSet || !slices.Contains(ordered, c.Class) && !isExactDecimal
	}
	if slices.ContainsFunc(t.PrimaryKey, isUnordered) {
		return nil
	}
	return t.PrimaryKey
}

// readAll reads a table with no primary key in one query, as nothing else would be sure to meet each row once.
func (s *scanner) readAll(ctx context.Context) error {
	key := s.table.pageKey()
	if key == nil {
		return s.run(ctx, db.Query{})
	}
	page := db.Query{OrderBy: s.names(key), Limit: s.pace.chunk(pageRows)}
	for {
		if err := s.run(ctx, page); err != nil {
			return err
		}
		s.advance(int64(s.rows % pageRows))
		if s.rows < page.Limit {
			return nil
		}
		if err := s.pace.wait(ctx, s.rows); err != nil {
			return err
		}
		page.Where = s.after(key)
	}
}

// after returns the condition for the rows after the last one that was read. It says that in two ways, since MySQL
// uses its index only for one, and the others only for the other.
func (s *scanner) after(key []int) string {
	var literals []string
	for _, position := range key {
		last := s.table.columns[position].literalOf(s.record.cells[position].value)
		literals = append(literals, string(s.dialect.AppendLiteral(nil, last)))
	}
	last := len(key) - 1
	condition := s.name(key[last]) + " > " + literals[last]
	if last == 0 {
		return condition
	}
	for i := last - 1; i >= 0; i-- {
		condition = fmt.Sprintf("(%s > %s OR %[1]s = %[2]s AND %s)", s.name(key[i]), literals[i], condition)
	}
	return fmt.Sprintf("(%s) > (%s) AND %s", s.names(key), strings.Join(literals, ", "), condition)
}

// readTables spools every row of every table.
func (v *verification) readTables(ctx context.Context) (err error) {
	to := v.newRecordWriter()
	for _, t := range v.tables {
		if t.isComparable() && err == nil {
			err = v.newScanner(t, to).readAll(ctx)
		}
	}
	return cmp.Or(err, to.flush())
}

// lookUpRows spools only the rows that changes of some flags name, or any changes if there are none. That is quicker
// where few of a table's rows have been read from the topic.
func (v *verification) lookUpRows(ctx context.Context, wanted flag) error {
	l := &lookup{verification: v, to: v.newRecordWriter(), asked: map[string]bool{}}
	var r record
	err := v.records.Each(func(key spool.Key, value []byte) error {
		r.read(key, value)
		t := v.tables[key[0]]
		if !t.isComparable() || wanted != 0 && !r.is(wanted) {
			return nil
		}
		return l.add(ctx, t, key[1], &r)
	})
	if err == nil {
		err = l.ask(ctx)
	}
	return cmp.Or(err, l.to.flush())
}

// lookup gathers the keys of one table for a query.
type lookup struct {
	*verification
	to      *recordWriter
	scanner *scanner
	// hash is that of the last key, and asked has the conditions of the keys since the last query.
	hash  uint64
	asked map[string]bool
	// first is the lowest offset of a history's rows.
	first int64
}

func (l *lookup) add(ctx context.Context, t *table, hash uint64, r *record) error {
	isNewTable := l.scanner == nil || l.scanner.table != t
	// All the spellings of one key go in one query, which so returns its row once.
	isFull := t.identity == byKey && len(l.asked) >= l.pace.chunk(keysPerQuery) && hash != l.hash
	if isNewTable || isFull {
		if err := l.ask(ctx); err != nil {
			return err
		}
	}
	if isNewTable {
		l.scanner = l.newScanner(t, l.to)
		l.first = r.at.Offset
	}
	l.hash = hash
	l.first = min(l.first, r.at.Offset)
	if t.identity != byKey {
		return nil
	}
	var terms []string
	for _, position := range t.key {
		terms = append(terms, l.scanner.name(position)+" = "+string(l.dialect.AppendLiteral(nil, r.cells[position].value)))
	}
	l.asked[strings.Join(terms, " AND ")] = true
	return nil
}

func (l *lookup) ask(ctx context.Context) error {
	switch s := l.scanner; {
	case s == nil:
		return nil
	case s.table.identity == byContent:
		return s.readAll(ctx)
	case s.table.identity == byPlace:
		return s.run(ctx, db.Query{Where: fmt.Sprintf("%s >= %d", s.name(s.table.Place[1]), l.first)})
	}
	conditions := slices.Collect(maps.Keys(l.asked))
	clear(l.asked)
	if err := l.pace.wait(ctx, l.pace.chunk(len(conditions))); err != nil {
		return err
	}
	return l.scanner.run(ctx, db.Query{Where: strings.Join(conditions, " OR ")})
}
