package dlq

import (
	"context"
	"database/sql"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// copyColumns are those of an error table that a filter or an erase looks at.
var copyColumns = []string{
	idColumn, "job_id", "error_stage", "source_table_path", "error_code", "error_field",
	messageColumn, stacktraceColumn, originalDataColumn,
}

// tableCleaner erases the copies in one error table.
type tableCleaner struct {
	*eraser
	settings *ErrorTable
	pool     *db.Pool
	name     row.TableName
	// targets has the table's columns under the schema's names.
	targets map[string]*db.Column
}

func (e *eraser) openTable(ctx context.Context, settings *ErrorTable) (err error) {
	isKnown := func(t *tableCleaner) bool { return t.settings.Is(settings.Database, settings.Table) }
	if slices.ContainsFunc(e.tables, isKnown) {
		return nil
	}
	name, reachable := Reach(e.DB.Settings, settings)
	t := &tableCleaner{eraser: e, settings: settings, pool: e.DB, name: name, targets: map[string]*db.Column{}}
	if !reachable {
		t.pool, err = db.Open(settings.Database, 1, false)
		if err != nil {
			return t.failure(err)
		}
	}
	layout, err := (&errorTable{name: name, renamed: settings.Columns}).describe(ctx, t.pool)
	if err != nil {
		t.closePool()
		if db.IsNoTable(err) {
			return nil
		}
		return t.failure(err)
	}
	for i, source := range layout.sources {
		t.targets[source.name] = layout.targets[i]
	}
	e.tables = append(e.tables, t)
	if !t.hasIDs() && e.likenesses == nil {
		e.likenesses = []likeness{}
	}
	return nil
}

func (t *tableCleaner) closePool() {
	if t.pool != t.DB {
		t.pool.Close()
	}
}

func (e *eraser) closeTables() {
	for _, table := range e.tables {
		table.closePool()
	}
}

func (t *tableCleaner) place() string { return "error table " + t.name.String() }

func (t *tableCleaner) failure(err error) error {
	if t.pool != nil {
		if rowErr := t.pool.Dialect().RowError(err); rowErr != nil { // the server's words may quote the letter
			return fmt.Errorf("%s refuses the change: %s (error %s)", t.place(), rowErr.Code, rowErr.Native)
		}
	}
	return fmt.Errorf("%s: %w", t.place(), err)
}

// hasIDs is false for SeaTunnel's layout, and for a column that cuts ids short.
func (t *tableCleaner) hasIDs() bool {
	id := t.targets[idColumn]
	return id != nil && (id.MaxChars == 0 || id.MaxChars >= shortestID)
}

func (t *tableCleaner) quoted(column string) string {
	return t.pool.Dialect().Quote(t.targets[column].Name)
}

// timeIs compares the time of the failure as the table holds it.
func (t *tableCleaner) timeIs(comparison string, moment time.Time) string {
	literal := t.pool.Dialect().AppendLiteral(nil, fitTime(moment, t.targets[timeColumn], moment))
	return " AND " + t.quoted(timeColumn) + " " + comparison + " " + string(literal)
}

// withinTimes is the filter's conditions on the time, each after an AND.
func (t *tableCleaner) withinTimes() (where string) {
	for comparison, moment := range map[string]time.Time{">=": t.Filter.Since, "<": t.Filter.Until} {
		switch {
		case moment.IsZero():
		case t.targets[timeColumn] == nil:
			return " AND 1 = 0"
		default:
			where += t.timeIs(comparison, moment)
		}
	}
	return where
}

// scan visits the rows, or only those within the filter's times. It must not use the database meanwhile.
func (t *tableCleaner) scan(ctx context.Context, withinTimes bool, visit func(*letterCopy)) error {
	var names, quoted []string
	for _, name := range copyColumns {
		if t.targets[name] != nil {
			names = append(names, name)
			quoted = append(quoted, t.quoted(name))
		}
	}
	d := t.pool.Dialect()
	wanted := db.Query{Columns: strings.Join(quoted, ", "), From: db.QuoteTable(d, t.name)}
	if withinTimes {
		wanted.Where = "1 = 1" + t.withinTimes()
	}
	query := d.Select(wanted)
	values := make([]sql.NullString, len(names))
	into := make([]any, len(names))
	for i := range values {
		into[i] = &values[i]
	}
	err := db.Select(ctx, t.pool, func(rows *sql.Rows) error {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		c := &letterCopy{cells: make(map[string]string, len(names))}
		for i, name := range names {
			if values[i].Valid {
				c.cells[name] = values[i].String
			}
		}
		if id, has := c.cells[idColumn]; has {
			c.cells[idColumn] = strings.TrimSpace(id) // a CHAR column pads it
		}
		visit(c)
		return nil
	}, query)
	if err != nil {
		return t.failure(err)
	}
	return nil
}

func (t *tableCleaner) clean(ctx context.Context) error {
	find := t.conditionsByID
	if !t.hasIDs() {
		find = t.conditionsByContent
	}
	conditions, err := find(ctx)
	if err != nil {
		return err
	}
	d := t.pool.Dialect()
	word := ErasedText
	if most := t.targets[messageColumn].MaxChars; most > 0 {
		word = db.CutChars(word, int(most))
	}
	set := t.quoted(messageColumn) + " = " + db.Literal(d, word)
	for _, name := range []string{stacktraceColumn, originalDataColumn} {
		if target := t.targets[name]; target != nil && target.Nullable {
			set += ", " + t.quoted(name) + " = NULL"
		} else if target != nil {
			set += ", " + t.quoted(name) + " = ''"
		}
	}
	for _, condition := range conditions {
		rows, err := db.Update(ctx, t.pool, d.Update(t.name, set, condition))
		if err != nil {
			return t.failure(err)
		}
		t.report.cleaned(t.place(), rows)
	}
	return nil
}

func (t *tableCleaner) conditionsByID(ctx context.Context) (conditions []string, _ error) {
	var ids []string
	err := t.scan(ctx, false, func(c *letterCopy) {
		if IsLetterID(c.id()) && t.isErased(c.id()) && !c.isBlank() {
			ids = append(ids, c.id())
		}
	})
	for chunk := range slices.Chunk(ids, PageLetters) {
		conditions = append(conditions, db.In(t.pool.Dialect(), t.quoted(idColumn), chunk))
	}
	return conditions, err
}

// likeness is what a row with no id can be known by.
type likeness struct {
	message  string
	value    []byte
	occurred time.Time
}

func (c *letterCopy) likeness() likeness {
	return likeness{message: c.cells[messageColumn], value: c.value, occurred: c.occurred}
}

func (e *eraser) addLikeness(l likeness) {
	if e.likenesses == nil || l.value == nil {
		return
	}
	longest := 0
	for _, handler := range e.queue.job.Letters.Handlers {
		longest = max(longest, handler.OriginalDataMaxLength)
	}
	l.value = slices.Clone(l.value[:min(len(l.value), 4*min(longest, len(l.value)))])
	e.likenesses = append(e.likenesses, l)
}

// isLike reports whether a row has the start of the error, and the start of the message.
func (l likeness) isLike(c *letterCopy) bool {
	if !isStartOf(c.cells[messageColumn], l.message) {
		return false
	}
	data := c.cells[originalDataColumn]
	return isStartOf(data, string(l.value)) || strings.HasPrefix(base64.StdEncoding.EncodeToString(l.value), data)
}

// isStartOf allows for the question marks that stand for characters which a column lacks.
func isStartOf(stored, text string) bool {
	if !strings.Contains(stored, "?") {
		return strings.HasPrefix(text, stored)
	}
	whole := []rune(text)
	for i, r := range []rune(stored) {
		if i >= len(whole) || r != whole[i] && r != '?' {
			return false
		}
	}
	return true
}

// findNameless prepares for the tables that have no ids, and counts the rows that only their own text selects.
func (e *eraser) findNameless(ctx context.Context, stored []string) error {
	if e.likenesses == nil {
		return nil
	}
	for _, id := range stored {
		if err := e.addStoredLikeness(ctx, id); err != nil {
			return err
		}
	}
	for _, table := range e.tables {
		if table.hasIDs() {
			continue
		}
		err := table.scan(ctx, true, func(c *letterCopy) {
			if table.selectsAlone(c) && table.likenessesOf(c) == nil {
				e.nameless++
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// addStoredLikeness describes a letter's first failure, which is the one that was published.
func (e *eraser) addStoredLikeness(ctx context.Context, id string) error {
	letters, err := e.Store.Load(ctx, e.DB, []string{id})
	if err != nil || len(letters) == 0 {
		return err
	}
	if err := e.Store.LoadMessages(ctx, e.DB, letters); err != nil || letters[0].Original == nil {
		return err
	}
	l := letters[0]
	first := likeness{message: l.Message, value: append([]byte{}, l.Original.Value...), occurred: l.FirstAt}
	attempts, err := e.Store.Attempts(ctx, e.DB, id)
	for _, attempt := range attempts {
		if attempt.Number == 1 {
			first.message = attempt.Message
		}
	}
	e.addLikeness(first)
	return err
}

// mayBeErased reports whether a row with no id still has its texts, and is not another job's.
func (t *tableCleaner) mayBeErased(c *letterCopy) bool {
	return !c.isBlank() && (t.targets["job_id"] == nil || t.isOurs(c))
}

// selectsAlone reports whether the filter selects a row with no id by what the row itself holds.
func (t *tableCleaner) selectsAlone(c *letterCopy) bool {
	return t.mayBeErased(c) && len(t.Filter.Statuses) == len(statuses) && c.suits(t.Filter, t.search)
}

func (t *tableCleaner) likenessesOf(c *letterCopy) (found []likeness) {
	for _, l := range t.likenesses {
		if l.isLike(c) {
			found = append(found, l)
		}
	}
	return found
}

// conditionsByContent finds rows by their texts and their time. Rows that agree in all of those go together.
func (t *tableCleaner) conditionsByContent(ctx context.Context) ([]string, error) {
	var conditions []string
	err := t.scan(ctx, true, func(c *letterCopy) {
		if t.selectsAlone(c) {
			conditions = append(conditions, t.sameTexts(c)+t.withinTimes())
		}
	})
	if err != nil {
		return nil, err
	}
	handlers := t.queue.job.Letters.Handlers[:]
	quotesData := slices.ContainsFunc(handlers, func(h Handler) bool { return h.IncludeOriginalData })
	err = t.scan(ctx, false, func(c *letterCopy) {
		// A row that holds no data is like those of many other letters, and may as well stay.
		if !t.mayBeErased(c) || !quotesData && !c.hasMessage() {
			return
		}
		for _, l := range t.likenessesOf(c) {
			condition := t.sameTexts(c)
			if t.targets[timeColumn] != nil {
				condition += t.timeIs("=", l.occurred)
			}
			conditions = append(conditions, condition)
		}
	})
	slices.Sort(conditions)
	return slices.Compact(conditions), err
}

func (t *tableCleaner) sameTexts(c *letterCopy) string {
	var terms []string
	for _, name := range copyColumns {
		if text, has := c.cells[name]; has {
			terms = append(terms, t.quoted(name)+" = "+db.Literal(t.pool.Dialect(), text))
		} else if t.targets[name] != nil {
			terms = append(terms, t.quoted(name)+" IS NULL")
		}
	}
	return strings.Join(terms, " AND ")
}
