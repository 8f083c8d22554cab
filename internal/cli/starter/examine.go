package starter

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/format"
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
	// tables are those that change events name, and key the fields of their messages' keys.
	tables, key []string
}

// field is a name and its values that are not null.
type field struct {
	name   string
	values []row.Value
}

func examine(ctx context.Context, config format.Config, records []*kgo.Record) (*findings, error) {
	config.Tombstones = true
	decoder := format.New(config)
	found := &findings{}
	byName := map[string]*field{}
	for _, record := range records {
		decoded, err := decoder.DecodeRecord(ctx, record, nil)
		if err != nil {
			return nil, err
		}
		for _, d := range decoded[:min(len(decoded), maxRows-found.rows)] {
			found.add(d, byName)
		}
		if found.key == nil && config.HasChanges() && record.Key != nil {
			// A message with no value is read as its key.
			asKey, err := decoder.DecodeRecord(ctx, &kgo.Record{Topic: record.Topic, Key: record.Key}, nil)
			if err == nil && asKey[0].IsTombstone() && asKey[0].Rejection == nil && asKey[0].Row.Schema != format.BareKey {
				found.key = asKey[0].Row.Schema.Names()
			}
		}
	}
	return found, nil
}

func (f *findings) add(d format.Decoded, byName map[string]*field) {
	switch {
	case d.Filtered || d.IsTombstone():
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
	for i, v := range d.Row.Values {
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
}

// repeats counts the values that an earlier row has too.
func (f *field) repeats() int {
	seen := map[string]bool{}
	for _, v := range f.values {
		seen[v.Text()] = true
	}
	return len(f.values) - len(seen)
}
