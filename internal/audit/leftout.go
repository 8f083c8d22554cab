package audit

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/row"
)

// This file decides, once the topics have been read, which columns of a table can be compared.

func (v *verification) settleTables(ctx context.Context) error {
	beganLate := map[string]bool{}
	for _, p := range v.partitions {
		beganLate[p.Topic] = beganLate[p.Topic] || p.beganLate
	}
	for _, t := range v.tables {
		t.isWhole = true
		for stream := range t.streams {
			p := v.partitions[stream-1]
			t.isWhole = t.isWhole && p.isWhole() && (t.IsCreated || !beganLate[p.Topic])
		}
		if !t.isComparable() {
			continue
		}
		if err := v.leaveOutTriggersWork(ctx, t); err != nil {
			return fmt.Errorf("read the triggers of %s: %w", t, err)
		}
	}
	if err := v.findRetypedColumns(ctx); err != nil {
		return err
	}
	if err := v.findCascades(ctx); err != nil {
		return fmt.Errorf("read the foreign keys between tables: %w", err)
	}
	for _, t := range v.tables {
		if t.isComparable() {
			t.settleColumns(v.request.SkipColumns)
		}
	}
	return nil
}

const neverGiven = "no message has a value for it"

func (t *table) isColumnNamed(position int, name string) bool {
	own := t.Columns[position].Name
	return strings.EqualFold(name, own) || strings.EqualFold(name, t.String()+"."+own)
}

func (t *table) hasColumn(name string) bool {
	for position := range t.columns {
		if t.isColumnNamed(position, name) {
			return true
		}
	}
	return false
}

func (t *table) settleColumns(skipped []string) {
	for position := range t.columns {
		c := &t.columns[position]
		isNamed := func(name string) bool { return t.isColumnNamed(position, name) }
		switch {
		case position == t.DeletedAt:
		case slices.ContainsFunc(skipped, isNamed):
			t.leaveOut(position, "it was skipped on request")
		case c.Generated:
			t.leaveOut(position, "the database computes it")
		case !t.given[position]:
			t.leaveOut(position, neverGiven)
		case t.identity == byContent && t.omitted[position] && c.Default != db.NullDefault:
			t.leaveOut(position, "some rows take its default")
		}
		if t.identity == byContent && t.leftOut[position] == "" && (t.given[position] || position == t.DeletedAt) {
			t.key = append(t.key, position)
		}
	}
	for _, position := range t.key {
		if t.leftOut[position] != "" && t.given[position] {
			t.refuse("its key %s cannot be recomputed: %s", t.Columns[position].Name, t.leftOut[position])
		}
	}
	if len(t.key) == 0 {
		t.refuse("it has no key, and none of its columns can be recomputed")
	}
}

var (
	// newAssignment matches the start of a statement that sets a column of the row, as in SET NEW.x = 1 or NEW.x := 1.
	newAssignment = regexp.MustCompile(`(?i)(?:^|[;,]|\b(?:set|begin|then|else|loop))\s*new\.` + triggerName + `\s*:?=`)
	intoNew       = regexp.MustCompile(`(?i)\binto\s+(?:strict\s+)?new\.` + triggerName)
	update        = regexp.MustCompile(`(?is)\bupdate\s+(?:\S+\.)?` + triggerName + `\s+set\b([^;]*?)(?:\bwhere\b|;|$)`)
	assignment    = regexp.MustCompile(`(?:^|,)\s*` + triggerName + `\s*=`)
	// functionArguments are those that PostgreSQL gives to a function such as moddatetime.
	functionArguments = regexp.MustCompile(`(?i)\bexecute (?:function|procedure) [^(]+\('([^']*)'`)
	sqlComment        = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?\*/`)
)

const triggerName = "(\"[^\"]+\"|`[^`]+`|[\\pL\\d_$]+)"

// columnsSetBy returns the names of the columns of a table that a trigger's source assigns to.
func columnsSetBy(source, tableName string) (names []string) {
	source = sqlComment.ReplaceAllString(source, " ")
	unquoted := func(name string) string { return strings.Trim(name, "\"`") }
	add := func(pattern *regexp.Regexp, text string) {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			names = append(names, unquoted(match[1]))
		}
	}
	for _, pattern := range []*regexp.Regexp{newAssignment, intoNew, functionArguments} {
		add(pattern, source)
	}
	for _, match := range update.FindAllStringSubmatch(source, -1) {
		if strings.EqualFold(unquoted(match[1]), tableName) {
			add(assignment, match[2])
		}
	}
	return names
}

func (v *verification) leaveOutTriggersWork(ctx context.Context, t *table) error {
	if t.Triggers != db.HasTriggers {
		return nil
	}
	sources, err := v.dialect.TriggerTexts(ctx, v.dbs.Rows, t.Name)
	for _, source := range sources {
		for _, name := range columnsSetBy(source, t.Name.Name) {
			if position := t.Find(name); position >= 0 {
				t.leaveOut(position, "a trigger sets it")
			}
		}
	}
	return err
}

// findCascades marks the tables that a change of another has been passed on to, by the target's own foreign keys.
// Between copies of PostgreSQL's tables those keys are off, as that source sends an event for each cascaded change.
func (v *verification) findCascades(ctx context.Context) error {
	var schemas []string
	changed := map[row.TableName]bool{}
	for _, t := range v.tables {
		// With part of the topic gone, a delete may be gone too.
		isKeyed := t.Table != nil && t.Key != nil
		mayLoseKeys := t.losesKeys || !t.isWhole
		if isKeyed && mayLoseKeys && !t.IgnoresKeys && v.keysAreOn(t) {
			changed[t.fullName] = true
		}
		schemas = append(schemas, t.fullName.Schema)
	}
	if len(schemas) == 0 || len(changed) == 0 && len(v.request.Tables) == 0 {
		return nil
	}
	slices.Sort(schemas)
	references, err := v.dialect.References(ctx, v.dbs.Rows, slices.Compact(schemas))
	if err != nil {
		return err
	}
	if err := v.addUnreadParents(ctx, references, changed); err != nil {
		return err
	}
	for range references { // enough for the longest chain of keys
		for _, key := range references {
			if key.Cascades() && changed[key.Parent] {
				changed[key.Child] = true
				v.noteCascade(key)
			}
		}
	}
	return nil
}

// addUnreadParents takes the job's tables that were not asked for as changed, since nothing shows that they were not.
func (v *verification) addUnreadParents(
	ctx context.Context,
	references []db.Reference,
	changed map[row.TableName]bool,
) error {
	written, err := v.before.PreparedTableNames(ctx, v.dbs.Store)
	for _, key := range references {
		child := v.tablesByName[key.Child]
		isWritten := slices.ContainsFunc(written, func(name row.TableName) bool { return isNamed(key.Parent, name.String()) })
		if isWritten && child != nil && v.tablesByName[key.Parent] == nil && v.keysAreOn(child) {
			changed[key.Parent] = true
		}
	}
	return err
}

func (v *verification) keysAreOn(t *table) bool {
	for stream := range t.streams {
		if !v.partitions[stream-1].logsCascades {
			return true
		}
	}
	return false
}

func (v *verification) noteCascade(key db.Reference) {
	child := v.tablesByName[key.Child]
	if child == nil || child.Table == nil {
		return
	}
	if key.OnDelete && !child.mayCascade {
		child.mayCascade = true
		v.notes.add("Rows that %s lacks are not reported, as its foreign key to %s may have deleted them.",
			child, key.Parent.Name)
	}
	for _, own := range child.ForeignKeys {
		for _, position := range own.Columns {
			mayChange := key.OnUpdate || child.Columns[position].Nullable
			if strings.EqualFold(own.Parent.Name, key.Parent.Name) && mayChange && !slices.Contains(child.key, position) {
				child.leaveOut(position, "its foreign key may have changed it")
			}
		}
	}
	child.mayCascade = child.mayCascade || key.OnUpdate
}

func (v *verification) findRetypedColumns(ctx context.Context) error {
	changes, err := v.before.TableChanges(ctx, v.dbs.Store)
	for _, t := range v.tables {
		for position := range t.columns {
			c := &t.columns[position]
			c.wasRetyped = c.Class == db.Text && slices.ContainsFunc(changes[t.Name.String()], func(summary string) bool {
				return schema.TellsOfRetyping(summary, t.Name, c.Name)
			})
		}
	}
	return err
}
