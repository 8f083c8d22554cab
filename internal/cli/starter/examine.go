package starter

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/internal/schema"
	"github.com/spillway/spillway/row"
)

const (
	// maxFields is about what MySQL fits in one row when each is long text.
	maxFields = 190
	// maxRows bounds a sample whose messages hold many rows each.
	maxRows = 100_000
)

// findings is what a sample's rows have.
type findings struct {
	rows, undecoded int
	// partial is a sample that is not the whole topic.
	partial bool
	// problem is that of the first row that could not be decoded.
	problem *row.Rejection
	// fields are in the order of their first appearance. With tooWide, some are left out.
	fields  []*field
	tooWide bool
	// tables are those that change events name.
	tables []string
	// key has the names in the first key that has any. With keysDiffer, some messages have another key, or none.
	key        []string
	keysDiffer bool
	// hasBareKeys is set if a record's key does not name its fields.
	hasBareKeys, hasTombstones bool
	// hasTyped is set if a row says the types of its fields, and hasUntyped if one does not.
	hasTyped, hasUntyped bool
	// fromMySQL is set if the events are from the log of MySQL or MariaDB.
	fromMySQL bool
	// keyInRecord has the fields of a record's key, for events that would name their key themselves, and do not.
	keyInRecord []string
	// keyOnly are the fields that only the records' keys have.
	keyOnly []*field
}

// field is a name and its values that are not null.
type field struct {
	name   string
	values []row.Value
}

func examine(ctx context.Context, config format.Config, records []*kgo.Record) (*findings, error) {
	config.Tombstones = true
	decoder := format.New(config)
	found := &findings{fromMySQL: config.Name.IsMySQL()}
	byName := map[string]*field{}
	var keyed []*kgo.Record
	for _, record := range records {
		decoded, err := decoder.DecodeRecord(ctx, record, nil)
		if err != nil {
			return nil, err
		}
		rowsBefore := found.rows
		for _, d := range decoded[:min(len(decoded), maxRows-found.rows)] {
			found.add(d, byName)
			origin := event.Origin{Connector: cmp.Or(d.Origin.Connector, connectorOf(record))}
			found.fromMySQL = found.fromMySQL || origin.IsMySQL()
		}
		if found.rows > rowsBefore {
			keyed = append(keyed, record)
		}
	}
	return found, found.readKeys(ctx, decoder, keyed)
}

func (f *findings) readKeys(ctx context.Context, decoder format.Decoder, records []*kgo.Record) error {
	for i, record := range records {
		names, rejection, err := decoder.KeyNames(ctx, record)
		if err != nil {
			return err
		}
		f.hasBareKeys = f.hasBareKeys || rejection != nil
		f.keysDiffer = f.keysDiffer || i > 0 && !slices.Equal(names, f.key)
		if f.key == nil && len(names) > 0 {
			f.key = names
		}
		if len(record.Key) == 0 || names != nil && !slices.ContainsFunc(names, f.lacks) {
			continue
		}
		// A message with no value is read as its key.
		asKey, err := decoder.DecodeRecord(ctx,
			&kgo.Record{Topic: record.Topic, Key: record.Key, Headers: record.Headers}, nil)
		if err != nil {
			return err
		}
		if key := asKey[0]; key.IsTombstone() && key.Rejection == nil && key.Row.Schema != format.BareKey {
			f.addKey(key.Row)
		}
	}
	return nil
}

func (f *findings) addKey(key row.Row) {
	if names := key.Schema.Names(); f.keyInRecord == nil && !slices.ContainsFunc(names, f.lacks) {
		f.keyInRecord = names
	}
	for i, v := range key.Values {
		name := key.Schema.Field(i).Name
		if f.has(name) || v.IsMissing() || !slices.Contains(f.key, name) {
			continue
		}
		if find(f.keyOnly, name) == nil {
			f.keyOnly = append(f.keyOnly, &field{name: name})
		}
		known := find(f.keyOnly, name)
		known.values = append(known.values, v)
	}
}

func find(fields []*field, name string) *field {
	if i := slices.IndexFunc(fields, func(f *field) bool { return f.name == name }); i >= 0 {
		return fields[i]
	}
	return nil
}

func (f *findings) has(name string) bool { return find(f.fields, name) != nil }

func (f *findings) lacks(name string) bool { return !f.has(name) }

// recordKey returns the names that the key of every sampled record has, or nil.
func (f *findings) recordKey() []string {
	if f.keysDiffer {
		return nil
	}
	return f.key
}

func (f *findings) add(d format.Decoded, byName map[string]*field) {
	switch {
	case d.Filtered:
		return
	case d.IsTombstone():
		f.hasTombstones = true
		return
	case d.Rejection != nil:
		f.undecoded++
		if f.problem == nil {
			f.problem = d.Rejection
		}
		return
	case d.Row.Table != "" && !slices.Contains(f.tables, d.Row.Table):
		f.tables = append(f.tables, d.Row.Table)
	}
	f.rows++
	isTyped := false
	for i, v := range d.Row.Values {
		_, isDeclared := schema.DeclaredColumn(d.Row.Schema.Field(i), nil)
		isTyped = isTyped || isDeclared
		name := d.Row.Schema.Field(i).Name
		if byName[name] == nil {
			if len(f.fields) == maxFields {
				f.tooWide = true
				continue
			}
			byName[name] = &field{name: name}
			f.fields = append(f.fields, byName[name])
		}
		if !v.IsMissing() {
			byName[name].values = append(byName[name].values, v)
		}
	}
	f.hasTyped = f.hasTyped || isTyped
	f.hasUntyped = f.hasUntyped || !isTyped
}

// repeats counts the values that an earlier row has too.
func (f *field) repeats() int {
	seen := map[string]bool{}
	for _, v := range f.values {
		seen[v.Text()] = true
	}
	return len(f.values) - len(seen)
}
