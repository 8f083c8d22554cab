package starter

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/cockroachdb/apd/v3"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
)

// strays is the share of a field's values that may have another type before its column becomes text.
const strays = 0.05

// jsonType makes a JSON column. With schema = auto, no value is held against the map's own types.
const jsonType = "map<string,string>"

// propose chooses the columns with which the job will make its table.
func (d *draft) propose(found *findings, database *db.Abilities) error {
	switch {
	case len(found.fields) == 0:
		return usage.Errorf(
			"table %s does not exist, and the topic has no row to propose one from; create the table, or produce a message",
			d.Table)
	case found.hasTyped && !found.hasUntyped: // the run makes the table from the messages' own schema
		return d.chooseNewKey(found)
	case found.tooWide:
		return usage.Errorf(
			"the sample has more than %d different fields; create table %s with those that you want, and run init again",
			maxFields, d.Table)
	}
	if err := d.chooseNewKey(found); err != nil {
		return err
	}
	fields := found.fields
	for _, f := range slices.Backward(found.keyOnly) {
		if slices.Contains(d.PrimaryKeys, f.name) {
			fields = append([]*field{f}, fields...)
		}
	}
	for _, f := range fields {
		if d.IsFlattened && f.name == event.DeletedField {
			continue // with a column for the mark, deleted rows would stay
		}
		if why := unfitName(f, fields, database); why != "" {
			d.note("The field %.80q is left out of the table: %s. The job adds a column for it when it comes, "+
				"under another name if need be. A FieldRename can rename it, and ignore_fields drops it.", f.name, why)
			d.suggestIgnoring(f.name)
			continue
		}
		declared := typeOf(f.values, database)
		declared.Name = f.name
		d.Fields = append(d.Fields, declared)
		if strings.EqualFold(f.name, "id") && len(f.values) == found.rows {
			d.LikelyKey = []string{f.name}
		}
	}
	if d.Fields == nil {
		return usage.Errorf(
			"no field of the sample has a name that a column could have; create table %s, and run init again", d.Table)
	}
	if found.partial {
		d.note("The sample is only a part of the topic. The job adds a column for any further field that it meets.")
	}
	for _, name := range d.PrimaryKeys {
		if !slices.ContainsFunc(d.Fields, func(f declaredField) bool { return f.Name == name }) {
			return usage.Errorf("the sample has no field %q to be a key; name the key's fields with --primary-keys", name)
		}
	}
	return nil
}

// chooseNewKey chooses the key of a table that the job is to make.
func (d *draft) chooseNewKey(found *findings) error {
	if d.hasChanges() && found.key == nil {
		return d.chooseKey(found.keyInRecord)
	}
	if d.PrimaryKeys != nil || d.hasChanges() {
		return d.chooseKey(found.key)
	}
	d.PrimaryKeys = found.recordKey()
	if slices.ContainsFunc(d.PrimaryKeys, func(name string) bool { return strings.Contains(name, "${") }) {
		d.PrimaryKeys = nil // a job file would read it as a variable
	}
	d.isKeyedByRecord = d.PrimaryKeys != nil
	if d.isKeyedByRecord {
		d.note("The table's key is that of the records, %s, so a message replaces the earlier one with its key. "+
			"To keep every message, remove primary_keys before the first run.", strings.Join(d.PrimaryKeys, ", "))
	}
	return nil
}

// chooseKey gives change events a key, without which they could only be inserted.
func (d *draft) chooseKey(natural []string) error {
	if d.PrimaryKeys != nil || !d.hasChanges() {
		return nil
	}
	d.PrimaryKeys = natural
	if len(natural) == 0 {
		return usage.Errorf(
			"change events update and delete rows by a key, and none is known; name its fields with --primary-keys",
		)
	}
	return nil
}

// unfitName says why a field's name cannot be a column's.
func unfitName(f *field, all []*field, database *db.Abilities) string {
	const longest = 63
	commonest := f
	for _, other := range slices.Backward(all) {
		if strings.EqualFold(other.name, f.name) && len(other.values) >= len(commonest.values) {
			commonest = other
		}
	}
	badLength := f.name == "" || len(f.name) > longest
	isPadded := f.name != strings.TrimSpace(f.name)
	hasOddCharacter := strings.ContainsFunc(f.name, func(r rune) bool { return unicode.IsControl(r) || r > 0xFFFF })
	switch {
	case badLength || isPadded || hasOddCharacter || strings.Contains(f.name, "${"):
		return "some databases do not allow its name"
	case slices.Contains(database.ReservedColumns, f.name):
		return database.Title + " reserves that name"
	case commonest != f:
		return fmt.Sprintf("it differs only in case from %q", commonest.name)
	}
	return ""
}

// typeClass is a set of kinds that one column can hold.
type typeClass uint8

const (
	text typeClass = iota
	nested
	number
	boolean
	binary
	clock
	calendar
	typeClasses
)

// classOf reads text as a time only in its ISO spelling, as codes and versions resemble the others.
func classOf(v row.Value) (typeClass, row.Value) {
	if v.Kind() == row.String && startsAsISOTime(v.Text()) {
		if moment, rejection := (row.Coercer{}).Temporal(v); rejection == nil {
			v = moment
		}
	}
	switch v.Kind() {
	case row.Array, row.Object:
		return nested, v
	case row.Int, row.Decimal, row.Float:
		return number, v
	case row.Bool:
		return boolean, v
	case row.Bytes:
		return binary, v
	case row.Time:
		return clock, v
	case row.Date, row.Timestamp, row.Instant:
		return calendar, v
	default:
		return text, v
	}
}

// typeOf returns a roomy type for nearly all of the values, since a sample shows less than the topic will bring.
func typeOf(values []row.Value, database *db.Abilities) declaredField {
	if len(values) == 0 {
		return declaredField{Type: "string", Remark: "always null in the sample"}
	}
	var byClass [typeClasses][]row.Value
	commonest := text
	for _, v := range values {
		s, read := classOf(v)
		byClass[s] = append(byClass[s], read)
		if len(byClass[s]) > len(byClass[commonest]) {
			commonest = s
		}
	}
	typical := byClass[commonest]
	has := func(kind row.Kind) bool {
		return slices.ContainsFunc(typical, func(v row.Value) bool { return v.Kind() == kind })
	}
	declared := declaredField{Type: "string"}
	switch {
	case commonest == text:
	case commonest == nested && len(typical) == len(values):
		declared.Type = jsonType
		declared.Remark = "a JSON column, which takes any nested value"
	case commonest == nested:
		declared.Remark = "partly JSON, kept as text"
	case float64(len(values)-len(typical)) > strays*float64(len(values)):
		declared.Remark = "of mixed types in the sample"
	case commonest == number:
		declared.Type = numberType(typical)
		if strings.HasPrefix(declared.Type, "decimal") {
			declared.Remark = "further places would be rounded"
		}
	case commonest == boolean:
		declared.Type = "boolean"
	case commonest == binary:
		declared.Type = "bytes"
	case commonest == clock:
		declared.Type = "time"
	case has(row.Instant) && database.Instants:
		declared.Type = "timestamp_tz"
	case has(row.Instant) || has(row.Timestamp):
		declared.Type = "timestamp"
	default:
		declared.Type = "date"
	}
	if misfits := countMisfits(values, declared.Type); misfits > 0 {
		declared.Remark = fmt.Sprintf("%d of %d sampled values do not fit, and will be dead letters", misfits, len(values))
	}
	return declared
}

func countMisfits(values []row.Value, name string) (misfits int) {
	declared, err := row.ParseType(name)
	for _, v := range values {
		if name == jsonType && (v.Kind() == row.Array || v.Kind() == row.Object) {
			continue
		}
		if _, rejection := (row.Coercer{}).To(v, declared); err != nil || rejection != nil {
			misfits++
		}
	}
	return misfits
}

// numberType keeps every digit of the sample, and leaves room for more on both sides of the point.
func numberType(values []row.Value) string {
	const precision = 38
	before := 0
	after := 0
	allInts := true
	for _, v := range values {
		exact, _, err := apd.NewFromString(string(v.AppendText(nil)))
		if v.Kind() == row.Float || err != nil {
			return "double"
		}
		allInts = allInts && v.Kind() == row.Int
		before = max(before, int(exact.NumDigits())+int(exact.Exponent))
		after = max(after, -int(exact.Exponent))
	}
	if allInts {
		return "bigint"
	}
	for _, scale := range []int{18, 30} {
		if after <= scale && before <= precision-scale {
			return fmt.Sprintf("decimal(%d,%d)", precision, scale)
		}
	}
	if after == 0 {
		return "string" // an id, of which a double would lose the end
	}
	return "double"
}

func startsAsISOTime(text string) bool {
	if len(text) < len("00:00:00") {
		return false
	}
	isDate := text[4] == '-'
	isClock := text[2] == ':' && text[5] == ':'
	return isDate || isClock
}
