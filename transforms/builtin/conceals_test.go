package builtin

import (
	"slices"
	"testing"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

func TestTransformsThatPassEveryValueSaySo(t *testing.T) {
	transparent := []string{
		"DataValidator", "Deduplicate", "DefineSinkType", "FieldRename", "FilterRowKind", "Lookup", "Metadata",
		"RowKindExtractor", "RunningTotal", "Sequence", "Session", "TableFilter", "TableMerge", "TableRename",
	}
	registry := transforms.NewRegistry()
	if err := Register(registry); err != nil {
		t.Fatal(err)
	}
	for _, d := range declarations() {
		block, err := hocon.Parse(d.name, []byte(d.examples[0].Options), nil)
		if err != nil {
			t.Fatal(err)
		}
		transform, err := registry.Build(d.name, block.Decode, transforms.Env{})
		if err != nil {
			t.Fatal(err)
		}
		concealer, tells := transform.(transforms.Concealer)
		conceals := !tells || concealer.Conceals(row.NewOpenSchema())
		if slices.Contains(transparent, d.name) && conceals {
			t.Errorf("%s is taken to conceal a field", d.name)
		}
		if (d.name == "Window" || d.name == "Wasm") && !conceals {
			t.Errorf("%s is taken to pass every field", d.name)
		}
	}
}
