package schema

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/integration/testkit/proptest"
	"github.com/spillway/spillway/internal/schema/convert"
	"github.com/spillway/spillway/row"
)

func TestMain(m *testing.M) { proptest.Main(m, 500) }

// typedValue is a source's type with a value at its limit.
type typedValue struct {
	t row.Type
	v row.Value
}

var typedValues = []typedValue{
	{row.Type{Kind: row.Int, Bits: 16}, row.IntValue(math.MinInt16)},
	{row.Type{Kind: row.Int, Bits: 64}, row.IntValue(math.MaxInt64)},
	{row.Type{Kind: row.Decimal, Precision: 6, Scale: 2}, row.DecimalValue("-9999.99")},
	{row.Type{Kind: row.Decimal, Precision: 8, Scale: 7}, row.DecimalValue("9.9999999")},
	{row.Type{Kind: row.Float, Bits: 64}, row.FloatValue(0.30000000000000004)},
	{row.Type{Kind: row.String}, row.StringValue("007")},
	{row.Type{Kind: row.String, Source: &row.SourceColumn{Type: "varchar", Length: 3}}, row.StringValue("tea")},
	{row.Type{Kind: row.Bytes}, row.BytesValue([]byte{0xff})},
	{row.Type{Kind: row.Time}, row.TimeValue(time.Unix(86399, 999999000).UTC())},
	{row.Type{Kind: row.Timestamp}, row.TimestampValue(time.Unix(1e9, 1000).UTC())},
	{row.Type{Kind: row.Instant}, row.InstantValue(time.Unix(1e9, 1000))},
}

func TestAJoinedColumnKeepsTheValuesOfAllItsTypes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		history := rapid.SliceOfN(rapid.SampledFrom(typedValues), 2, 5).Draw(t, "types")
		column, _ := DeclaredColumn(row.Field{Type: history[0].t}, nil)
		for _, next := range history[1:] {
			wanted, _ := DeclaredColumn(row.Field{Type: next.t}, nil)
			column = Join(&column, wanted)
		}
		for _, each := range history {
			stored, fits := convert.ForColumn(row.Coercer{}, each.v, &column)
			wanted, _ := DeclaredColumn(row.Field{Type: each.t}, nil)
			if !fits || stored.Text() != each.v.Text() || Misreads(&column, wanted) {
				t.Fatalf("%+v stores %s as %s", column, each.v, stored)
			}
		}
	})
}

func TestASubstituteNameNeverChanges(t *testing.T) {
	if got := SubstituteName("xmin"); got != "xmin_eafb2f50" {
		t.Errorf("got %s", got)
	}
}
