package row_test

import (
	"slices"
	"testing"

	"github.com/spillway/spillway/row"
)

func TestAlias(t *testing.T) {
	raw := row.NewSchema(row.Field{Name: "content", Alias: "value"})
	widened, _ := raw.With(row.Field{Name: "id"})
	retyped, _ := raw.With(row.Field{Name: "content", Type: row.Type{Kind: row.Int}})
	copied := row.NewSchema(row.Field{Name: "id"}, raw.Field(0))
	hidden, _ := raw.With(row.Field{Name: "value"})
	for schema, want := range map[*row.Schema]int{raw: 0, widened: 0, retyped: 0, copied: 1, hidden: 1} {
		if got, err := schema.Find("value"); got != want || err != nil {
			t.Errorf("in %v, value is at %d (%v), want %d", schema.Names(), got, err, want)
		}
	}
	if got := hidden.Names(); !slices.Equal(got, []string{"content", "value"}) {
		t.Errorf("a new field named as the alias left %v", got)
	}
	if got, err := widened.Find(""); err == nil {
		t.Errorf("the empty name matched position %d", got)
	}
}
