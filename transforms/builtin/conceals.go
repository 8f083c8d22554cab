package builtin

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/row"
)

// This file has each transform's answer as a transforms.Concealer. Those that are not here, and do not embed
// transforms.Unchanged, count as concealing.

// These pass on every value that they are given.

func (*validator) Conceals(*row.Schema) bool         { return false }
func (errorRows) Conceals(*row.Schema) bool          { return false }
func (deduplicator) Conceals(*row.Schema) bool       { return false }
func (defineSinkType) Conceals(*row.Schema) bool     { return false }
func (fieldRenameOptions) Conceals(*row.Schema) bool { return false }
func (kindFilter) Conceals(*row.Schema) bool         { return false }
func (*lookupTransform) Conceals(*row.Schema) bool   { return false }
func (metadata) Conceals(*row.Schema) bool           { return false }
func (rowKindExtractor) Conceals(*row.Schema) bool   { return false }
func (runningTotal) Conceals(*row.Schema) bool       { return false }
func (sequence) Conceals(*row.Schema) bool           { return false }
func (sessions) Conceals(*row.Schema) bool           { return false }

// Conceals reports whether the selection drops a field. With schema = auto there may always be another.
func (s selection) Conceals(in *row.Schema) bool {
	kept := map[int]bool{}
	for _, name := range s.sources {
		if source, err := name.find(in); err == nil {
			kept[source.position] = true
		}
	}
	return in.Open() || len(kept) < in.Len()
}

// Conceals is false when it decrypts.
func (e encrypter) Conceals(*row.Schema) bool { return !e.decrypts }

// Conceals is false when it keeps the other fields.
func (f *flattener) Conceals(*row.Schema) bool { return !f.keepOthers }

// Conceals reports whether the query leaves a field out, or puts another value under its name.
func (q sqlQuery) Conceals(in *row.Schema) bool { return !q.query.KeepsFields(in) }

// Conceals reports whether a copy takes the place of a field.
func (c copier) Conceals(in *row.Schema) bool {
	return slices.ContainsFunc(c.outputs, func(output fieldName) bool { return replaces(output.name, in, c.sources...) })
}

// Conceals reports whether a group takes the place of a field.
func (r regexExtractor) Conceals(in *row.Schema) bool {
	return slices.ContainsFunc(r.outputs, func(output row.Field) bool { return replaces(output.Name, in, r.field) })
}

// Conceals reports whether a part takes the place of a field.
func (s splitter) Conceals(in *row.Schema) bool {
	return slices.ContainsFunc(s.outputs, func(output row.Field) bool { return replaces(output.Name, in, s.field) })
}

// Conceals reports whether a path's value takes the place of a field.
func (e extractor) Conceals(in *row.Schema) bool {
	return slices.ContainsFunc(e.columns, func(c column) bool { return replaces(c.output.Name, in, e.sources...) })
}

// replaces reports whether an output has the name of a field that is known to be there.
func replaces(output string, in *row.Schema, sources ...fieldName) bool {
	isSource := func(source fieldName) bool { return strings.EqualFold(source.name, output) }
	return slices.Contains(in.Names(), output) || slices.ContainsFunc(sources, isSource)
}
