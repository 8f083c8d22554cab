package sqlsink

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/row"
)

// bindAlteredNames gives a column that no field is named after the one field that stands for it, and for no other.
func (t *target) bindAlteredNames(b *binding, shape *row.Schema) {
	source := t.sink.options.Source
	taken := make([]bool, shape.Len())
	for _, s := range b.slots {
		if s.field >= 0 {
			taken[s.field] = true
		}
	}
	claims := map[int][]int{}
	for position, isTaken := range taken {
		if field := shape.Field(position); !isTaken && !source.Ignores(field.Name) {
			column := t.columnBehind(field)
			claims[column] = append(claims[column], position)
		}
	}
	for column, fields := range claims {
		if column >= 0 && len(fields) == 1 && b.slots[column].field < 0 && !source.Ignores(t.table.Columns[column].Name) {
			b.slots[column].field = fields[0]
		}
	}
}

// columnBehind finds a column whose name we have replaced, the server has cut short, or the producer has made fit for
// Avro. It returns -1 if there is none.
func (t *target) columnBehind(field row.Field) int {
	name := t.owner.Route.inCase(cmp.Or(field.Alias, field.Name))
	for _, name := range []string{schema.SubstituteName(name), field.Name} {
		if column := t.table.Find(name); column >= 0 {
			return column
		}
	}
	if field.Alias != "" {
		return t.table.Find(field.Alias)
	}
	found := -1
	for i := range t.table.Columns {
		isField := func(name string) bool { return strings.EqualFold(name, field.Name) }
		if !slices.ContainsFunc(avroNames(t.table.Columns[i].Name), isField) {
			continue
		}
		if found >= 0 {
			return -1
		}
		found = i
	}
	return found
}

// avroNames returns what Debezium makes of a name with field.name.adjustment.mode = avro, and with avro_unicode.
func avroNames(name string) []string {
	var plain, escaped strings.Builder
	for i, char := range utf16.Encode([]rune(name)) {
		isLetter := char >= 'a' && char <= 'z' || char >= 'A' && char <= 'Z'
		isDigit := char >= '0' && char <= '9'
		if isDigit && i == 0 {
			plain.WriteByte('_')
			escaped.WriteByte('_')
		}
		if isLetter || isDigit {
			plain.WriteByte(byte(char))
			escaped.WriteByte(byte(char))
		} else {
			plain.WriteByte('_')
			fmt.Fprintf(&escaped, "_u%04x", char)
		}
	}
	return []string{plain.String(), escaped.String()}
}
