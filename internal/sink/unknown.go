package sink

import (
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spillway/spillway/row"
)

// maxUnknownFields bounds memory and logs when messages make up names without end.
const maxUnknownFields = 200

// unknownFields remembers the names that tables have no column for.
type unknownFields struct {
	log *slog.Logger
	mu  sync.Mutex
	// warned has an entry for each table and name that has been seen.
	warned map[[2]string]bool
}

// areNew reports whether any of the names has not been seen before.
func (u *unknownFields) areNew(table string, names []string) (found bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.warned == nil {
		u.warned = map[[2]string]bool{}
	}
	for _, name := range names {
		if _, seen := u.warned[[2]string{table, name}]; !seen && len(u.warned) < maxUnknownFields {
			u.warned[[2]string{table, name}], found = false, true
			if len(u.warned) == maxUnknownFields {
				u.log.Warn("further unknown fields are not reported", "table", table)
			}
		}
	}
	return found
}

func (u *unknownFields) warn(table string, names []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if slices.Contains(names, "schema") && slices.Contains(names, "payload") && !u.warned[[2]string{table, "payload"}] {
		u.log.Warn("the messages look like Kafka Connect's or Debezium's; set format = compatible_kafka_connect_json or debezium_json")
	}
	for _, name := range names {
		if warned, seen := u.warned[[2]string{table, name}]; seen && !warned {
			u.warned[[2]string{table, name}] = true
			u.log.Warn("ignoring a field that has no column; unknown_fields = reject would reject its rows",
				"field", fmt.Sprintf("%.100s", name), "table", table)
		}
	}
}

// maxGrownColumns is as wide as unknown_fields = add_column lets a table get. InnoDB's row holds few
// more text columns, and a producer that uses data as names must not take the table to its limit.
const maxGrownColumns = 190

var (
	addableName  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,62}$`)
	systemColumn = regexp.MustCompile(`(?i)^([xc](min|max)|ctid|tableoid|db_(row_id|trx_id|roll_ptr)|fts_doc_id)$`)
)

// newColumn is one that Prepare must add.
type newColumn struct {
	to *target
	row.Field
}

// askForColumns notes the columns that a row needs, or rejects it. A null tells no type, and needs none.
func (w *Writer) askForColumns(t *target, b *binding, r row.Row) *row.Rejection {
	wanted := w.newColumns
	for _, position := range b.addable {
		field, v := r.Schema.Field(position), r.Values[position]
		isOurs := func(c newColumn) bool { return c.to.Table == t.Table }
		switch asked := slices.ContainsFunc(wanted, func(c newColumn) bool { return isOurs(c) && strings.EqualFold(c.Name, field.Name) }); {
		case v.IsMissing() || asked:
			continue
		case !addableName.MatchString(field.Name) || systemColumn.MatchString(field.Name) || t.table.Find(field.Name) >= 0:
			return t.unknownField([]string{field.Name}, ", and a new column's name must be its own, of up to 63 ASCII letters, digits and underscores")
		case len(t.table.Columns)+len(wanted) >= maxGrownColumns:
			if slices.ContainsFunc(w.newColumns, func(c newColumn) bool { return !isOurs(c) }) {
				return nil // the count is exact once the other tables have had their turn
			}
			return t.unknownField([]string{field.Name}, fmt.Sprintf(", and is not widened past %d columns", maxGrownColumns))
		}
		if field.Type.Kind == row.Absent {
			field.Type = row.Type{Kind: v.Kind(), Bits: 64}
		}
		wanted = append(slices.Clip(wanted), newColumn{to: t, Field: field})
	}
	w.newColumns = wanted
	return nil
}
