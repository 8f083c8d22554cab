package row_test

import (
	"encoding/json"
	"math"
	"math/big"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/row"
)

var numberText = rapid.StringMatching(
	`[+-]?([0-9]{1,21}(\.(0{0,3}|[0-9]{1,21}))?|\.[0-9]{1,5}|922337203685477580[6-9])([eE][+-]?[0-9]{1,2})?`,
)

func exactly(t *rapid.T, text string) *big.Rat {
	exact, ok := new(big.Rat).SetString(text)
	if !ok {
		t.Fatalf("math/big cannot read %q", text)
	}
	return exact
}

func TestIntegersAgreeWithBig(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := numberText.Draw(t, "text")
		bits := rapid.SampledFrom([]int{8, 16, 32, 64}).Draw(t, "bits")
		exact := exactly(t, text)
		bound := new(big.Int).Lsh(big.NewInt(1), uint(bits-1))
		want := exact.Num().String()
		if !exact.IsInt() {
			want = string(row.BadValue)
		} else if exact.Num().Cmp(bound) >= 0 || exact.Num().Cmp(bound.Neg(bound)) < 0 {
			want = string(row.OutOfRange)
		}
		v, rejection := row.Coercer{}.To(row.StringValue(text), row.Type{Kind: row.Int, Bits: bits})
		got := v.Text()
		if rejection != nil {
			got = string(rejection.Code)
		}
		if got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func TestDecimalsLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := numberText.Draw(t, "text")
		got, rejection := row.Coercer{}.To(row.StringValue(text), row.Type{Kind: row.Decimal})
		if rejection != nil || !json.Valid([]byte(got.Text())) || exactly(t, got.Text()).Cmp(exactly(t, text)) != 0 {
			t.Fatalf("got %v (%v)", got, rejection)
		}
	})
}

func TestFloatsAgreeWithBig(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := numberText.Draw(t, "text")
		want, _ := exactly(t, text).Float64()
		narrow, _ := exactly(t, text).Float32()
		got, rejection := row.Coercer{}.To(row.StringValue(text), row.Type{Kind: row.Float, Bits: 32})
		if (rejection != nil) != math.IsInf(float64(narrow), 0) || rejection == nil && got.Float() != want {
			t.Fatalf("got %v (%v), want %v", got, rejection, want)
		}
	})
}
