package schema

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// Change makes room in a table. It never drops or narrows anything.
type Change struct {
	Kind  ChangeKind
	Table *db.Table
	// From is the described column, or nil if To is added.
	From *db.Column
	To   db.Column
	// Remark is a sentence for people, or empty.
	Remark string
}

// ChangeKind is what a Change does to its column.
type ChangeKind uint8

// The kinds.
const (
	AddColumn ChangeKind = iota
	ChangeType
	AllowNull
	RenameColumn
)

// Statements returns the change's DDL, or nothing if the database cannot make it.
func (c *Change) Statements(d db.Dialect) []string {
	switch c.Kind {
	case AddColumn:
		return []string{d.AddColumn(c.Table.Name, c.To, "")}
	case RenameColumn:
		return []string{d.RenameColumn(c.Table.Name, c.From.Name, c.To.Name)}
	case AllowNull:
		return d.AlterColumn(c.Table, c.From, db.Column{Nullable: true})
	default:
		return d.AlterColumn(c.Table, c.From, c.To)
	}
}

// Summary says in a sentence or two what the change has done.
func (c *Change) Summary(d db.Dialect) string {
	spelt := cmp.Or(c.To.Type, d.SpellType(c.To))
	var done string
	switch c.Kind {
	case AddColumn:
		done = "was added, as " + spelt
	case RenameColumn:
		done = "is the new name of " + c.From.Name
	case AllowNull:
		done = "now allows null"
	default:
		done = "was widened from " + c.From.Type + " to " + spelt
		if c.From.Class != db.Text && c.To.Class == db.Text {
			done = becameText + ": it was " + c.From.Type + ", and is " + spelt
		}
	}
	return strings.TrimSpace(fmt.Sprintf("Column %s of %s %s. %s", c.To.Name, c.Table.Name, done, c.Remark))
}

const becameText = "was widened to text"

// TellsOfRetyping reports whether a Summary is about a column that had another type than text before.
func TellsOfRetyping(summary string, table row.TableName, column string) bool {
	return strings.HasPrefix(summary, fmt.Sprintf("Column %s of %s %s", column, table, becameText))
}

// isStillNeeded is false if another member has changed the column since the change was worked out.
func (c *Change) isStillNeeded(now *db.Table) bool {
	find := func(name string) int {
		return slices.IndexFunc(now.Columns, func(column db.Column) bool { return column.Name == name })
	}
	if c.Kind == AddColumn || c.Kind == RenameColumn {
		isNew := find(c.To.Name) < 0 && now.Find(c.To.Name) == c.Table.Find(c.To.Name)
		return isNew && (c.From == nil || find(c.From.Name) >= 0)
	}
	position := find(c.From.Name)
	return position >= 0 && reflect.DeepEqual(&now.Columns[position], c.From)
}

// BusyError says that a table's other users kept DDL from it. It is an outage of that table alone.
type BusyError struct {
	Table row.TableName
	Cause error
}

func (e *BusyError) Error() string {
	return fmt.Sprintf("table %s must be altered, and another transaction is using it: %v", e.Table, e.Cause)
}

func (e *BusyError) Unwrap() error { return e.Cause }

// ErrNoEffect keeps a change that does nothing from being tried for ever.
var ErrNoEffect = errors.New("the change left the table as it was")

// Apply makes a change, unless another member was first, and reports whether it did. The connection must hold the
// schema lock.
func (c *Catalog) Apply(ctx context.Context, locked *db.Tx, change *Change) (bool, error) {
	name := change.Table.Name
	defer c.Forget(name)
	before, err := c.dialect.Describe(ctx, locked, name)
	if err != nil || !change.isStillNeeded(before) {
		return false, err
	}
	err = c.dialect.Alter(ctx, locked, change.Statements(c.dialect))
	if c.dialect.Conflict(err) != db.NoConflict {
		return false, &BusyError{Table: name, Cause: err}
	}
	if err != nil {
		return false, err
	}
	after, err := c.dialect.Describe(ctx, locked, name)
	if err == nil && change.isStillNeeded(after) {
		err = ErrNoEffect
	}
	return err == nil, err
}

// refusalLifetime is how long refused DDL is not tried again. The privilege may be granted meanwhile.
const refusalLifetime = 30 * time.Second

// Refusals remembers the DDL that the server has lately refused.
type Refusals struct {
	mu      sync.Mutex
	reasons map[refused]refusal
}

// refused is a table's column, or the table itself if that could not be made.
type refused struct {
	table  row.TableName
	column string
}

type refusal struct {
	reason string
	until  time.Time
}

// Add records why a column could not be changed, or with no column, why a table could not be made.
func (r *Refusals) Add(table row.TableName, column, reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reasons == nil {
		r.reasons = map[refused]refusal{}
	}
	maps.DeleteFunc(r.reasons, func(_ refused, old refusal) bool { return time.Now().After(old.until) })
	r.reasons[refused{table, column}] = refusal{reason: reason, until: time.Now().Add(refusalLifetime)}
}

// Reason is empty for DDL that may be tried.
func (r *Refusals) Reason(table row.TableName, column string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	latest := r.reasons[refused{table, column}]
	if time.Now().After(latest.until) {
		return ""
	}
	return latest.reason
}
