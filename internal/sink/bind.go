package sink

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/spillway/spillway/internal/outage"
	"github.com/spillway/spillway/internal/sqldb"
	"github.com/spillway/spillway/row"
)

// binding says, once for each shape of row, where each of the statement's values comes from.
type binding struct {
	// slots has one entry for each column of the table, or for each placeholder of a template.
	slots []slot
	// rejection is the fate of every row of this shape.
	rejection *row.Rejection
	// ignored are the fields that no slot takes.
	ignored []string
}

type slot struct {
	// field is a position in the row, or -1.
	field  int
	column *sqldb.Column
	// untyped is a value that has only its JSON type.
	untyped bool
}

// templated reports whether statements are the user's own text rather than INSERTs that we compose.
func (s *Sink) templated() bool { return s.query != nil && !s.query.plain }

func (s *Sink) bind(shape *row.Schema, table *sqldb.Table) (*binding, error) {
	b := &binding{}
	if !s.templated() {
		b.slots = make([]slot, len(table.Columns))
		for i := range b.slots {
			b.slots[i] = slot{field: -1, column: &table.Columns[i]}
		}
	}
	if s.query == nil {
		// Column names ignore case, so here the names of a declared schema do too.
		lenient := openCopy(shape)
		for i := range b.slots {
			b.slots[i].field = b.find(lenient, table.Columns[i].Name)
		}
	} else if err := s.bindParams(b, shape, table); err != nil {
		return nil, err
	}

	taken := make([]bool, shape.Len())
	for i := range b.slots {
		if field := b.slots[i].field; field >= 0 {
			taken[field], b.slots[i].untyped = true, shape.Field(field).Type.Kind == row.Absent
		}
	}
	for field, isTaken := range taken {
		if !isTaken {
			b.ignored = append(b.ignored, shape.Field(field).Name)
		}
	}
	if s.rejectUnknown && shape.Open() && len(b.ignored) > 0 {
		unknown := row.Reject(row.UnknownField, "", s.Target()+" has no column for "+strings.Join(b.ignored, ", "))
		unknown.Fields = b.ignored
		b.rejection = b.rejection.And(unknown)
	}
	return b, nil
}

func (s *Sink) bindParams(b *binding, shape *row.Schema, table *sqldb.Table) error {
	for i, p := range s.query.params {
		position, err := s.query.column(p, table)
		if err != nil {
			return err
		}
		next := slot{field: i, column: &sqldb.Column{Name: p.name, Nullable: true}}
		if position >= 0 {
			next.column = &table.Columns[position]
		} else if p.name == "" {
			next.column.Name = shape.Field(i).Name
		}
		if p.name != "" {
			next.field = b.find(shape, p.name)
		} else if shape.Open() {
			next.field = b.find(shape, next.column.Name)
		}
		if s.templated() {
			b.slots = append(b.slots, next)
		} else {
			b.slots[position] = next
		}
	}
	return nil
}

func (b *binding) find(shape *row.Schema, name string) int {
	field, err := shape.Find(name)
	b.rejection = b.rejection.And(asRejection(err))
	return field
}

func openCopy(shape *row.Schema) *row.Schema {
	if shape.Open() {
		return shape
	}
	fields := make([]row.Field, shape.Len())
	for i := range fields {
		fields[i] = shape.Field(i)
	}
	return row.NewOpenSchema(fields...)
}

// trialStatement returns a statement for the server to prepare, which shows whether we may run the real ones.
func (s *Sink) trialStatement(table *sqldb.Table, b *binding) string {
	if s.query != nil {
		return s.query.head + strings.Join(s.query.pieces, "?") + s.query.tail
	}
	var names []string
	for _, slot := range b.slots {
		// A user may hold privileges on some columns only, so try those that are certain to be written.
		if !slot.column.Generated && (slot.field >= 0 || slot.column.Default == sqldb.NoDefault) {
			names = append(names, slot.column.Name)
		}
	}
	insert := "INSERT INTO " + sqldb.QuoteTable(s.dialect, table.Name)
	if len(names) == 0 {
		return insert + s.dialect.Syntax().NoColumns
	}
	return insert + " (" + sqldb.QuoteAll(s.dialect, names) + ") VALUES (?" + strings.Repeat(", ?", len(names)-1) + ")"
}

// checkDeclared refuses a declared shape of which every row would be rejected or lose a field.
func (s *Sink) checkDeclared(shape *row.Schema, table *sqldb.Table, b *binding) ([]string, error) {
	if b.rejection != nil {
		return nil, outage.Permanent(fmt.Errorf("table %s: %s", table.Name, b.rejection.Message))
	}
	if len(b.ignored) > 0 && s.query == nil {
		return nil, outage.Permanent(fmt.Errorf("table %s has no column for %s; add it, or drop the field with a Filter transform",
			table.Name, strings.Join(b.ignored, ", ")))
	}
	var warnings []string
	for _, slot := range b.slots {
		column := slot.column
		switch {
		case column.Generated:
		case slot.field < 0 && column.Default == sqldb.NoDefault:
			problem := fmt.Sprintf("column %s of %s is NOT NULL with no default, and no field fills it", column.Name, table.Name)
			if table.Triggers == sqldb.NoTriggers {
				return nil, outage.Permanent(fmt.Errorf("%s; rows have %s", problem, strings.Join(shape.Names(), ", ")))
			}
			warnings = append(warnings, problem+"; every row is rejected unless a trigger does")
		case slot.field >= 0 && !canHold(column.Class, shape.Field(slot.field).Type.Kind):
			field := shape.Field(slot.field)
			return nil, outage.Permanent(fmt.Errorf("field %s is declared as %s, which column %s of %s (%s) cannot hold",
				field.Name, field.Type, column.Name, table.Name, column.Type))
		}
	}
	return warnings, nil
}

// canHold reports whether any value of a kind converts to a class of column.
func canHold(class sqldb.Class, kind row.Kind) bool {
	numeric := class == sqldb.Integer || class == sqldb.Bits || class == sqldb.Decimal || class == sqldb.Float
	temporal := class == sqldb.Date || class == sqldb.Time || class == sqldb.DateTime || class == sqldb.Instant
	switch kind {
	case row.Array, row.Object:
		return !numeric && !temporal
	case row.Bool:
		return !temporal
	case row.Date, row.Time, row.Timestamp, row.Instant:
		return !numeric
	default:
		return true
	}
}

// maxUnknownFields bounds memory and logs when messages make up names without end.
const maxUnknownFields = 200

// unknownFields warns once for each name that the table has no column for.
type unknownFields struct {
	log  *slog.Logger
	mu   sync.Mutex
	seen map[string]bool
}

func (u *unknownFields) warn(target string, names []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.seen == nil {
		u.seen = map[string]bool{}
	}
	for _, name := range names {
		if u.seen[name] || len(u.seen) == maxUnknownFields {
			continue
		}
		u.seen[name] = true
		u.log.Warn("ignoring a field that has no column; unknown_fields = reject would reject its rows",
			"field", fmt.Sprintf("%.100s", name), "table", target)
		if len(u.seen) == maxUnknownFields {
			u.log.Warn("further unknown fields are not reported", "table", target)
		}
	}
}
