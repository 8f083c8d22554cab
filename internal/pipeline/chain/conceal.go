package chain

import (
	"slices"

	"github.com/spillway/spillway/row"
)

// concealer is a transform for which its options decide whether it conceals fields.
type concealer interface {
	Conceals(in *row.Schema) bool
}

// transparent are the built-in transforms that pass on every value they are given.
var transparent = []string{
	"DataValidator", "Deduplicate", "DefineSinkType", "FieldRename", "FilterRowKind", "Lookup", "Metadata", "RowKindExtractor",
	"RunningTotal", "Sequence", "Session", "TableFilter", "TableMerge", "TableRename",
}

// Conceals reports whether a link may encrypt, mask or drop a field of some flows. A plugin may.
func (l *Link) Conceals(in []Flow) bool {
	if _, passes := l.Transform.(Unchanged); passes || slices.Contains(transparent, l.Name) {
		return false
	}
	transform, tells := l.Transform.(concealer)
	if !tells {
		return true
	}
	return slices.ContainsFunc(in, func(flow Flow) bool {
		return (!flow.Known() || l.takes(flow.Table)) && transform.Conceals(flow.Shape)
	})
}
