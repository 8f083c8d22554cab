package expr

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/row"
)

func TestAnyCallGivesItsTypeOrARejection(t *testing.T) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(functions)),
		func(name string) bool { return functions[name].most == 0 })
	atoms := append(sample.Schema.Names(), "null", "0", "-1", "2", "0.5", "9223372036854775807",
		"(-9223372036854775807 - 1)", "1e-400", "''", "'a'", "'MONTH'", "'HOUR'", "'yyyy-MM-dd'", "'HH:mm'", "'UTC'", "true",
		"o.a")
	forms := []string{
		"(%s + %s)",
		"(%s * %s)",
		"(%s / %s)",
		"(%s %% %s)",
		"(%s < %s)",
		"(%s = %s)",
		"(%s like %s)",
		"(%s or %s)",
		"%s[%s]",
		"(%s at time zone %s)",
		"case %s when 7 then 1 else %s end",
	}
	types := []string{
		"int",
		"double",
		"decimal(5,2)",
		"string",
		"bytes",
		"boolean",
		"date",
		"time",
		"timestamp",
		"timestamp_tz",
	}
	var draw func(t *rapid.T, depth int) string
	draw = func(t *rapid.T, depth int) string {
		switch choice := rapid.IntRange(0, 5).Draw(t, "choice"); {
		case depth == 0 || depth == 1 && choice < 3:
			return rapid.SampledFrom(atoms).Draw(t, "atom")
		case choice == 3:
			return fmt.Sprintf(rapid.SampledFrom(forms).Draw(t, "form"), draw(t, depth-1), draw(t, depth-1))
		case choice == 4:
			return fmt.Sprintf("cast(%s as %s)", draw(t, depth-1), rapid.SampledFrom(types).Draw(t, "type"))
		}
		name := rapid.SampledFrom(names).Draw(t, "function")
		args := make([]string, rapid.IntRange(functions[name].least, min(functions[name].most, 6)).Draw(t, "count"))
		for i := range args {
			args[i] = draw(t, depth-1)
		}
		return name + "(" + strings.Join(args, ", ") + ")"
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			checkQuery(t, "select "+draw(t, 2))
		}
	})
}

func TestDecimalsAgreeWithFractions(t *testing.T) {
	number := rapid.StringMatching(`-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,20})?`)
	shape := row.NewSchema(row.Field{Name: "a"}, row.Field{Name: "b"})
	rapid.Check(t, func(t *rapid.T) {
		textA := number.Draw(t, "a")
		textB := number.Draw(t, "b")
		scale := rapid.IntRange(0, 20).Draw(t, "scale")
		fraction := func(text string) *big.Rat {
			r, _ := new(big.Rat).SetString(text)
			return r
		}
		a := fraction(textA)
		b := fraction(textB)
		valueA, _ := row.ParseJSON(textA)
		valueB, _ := row.ParseJSON(textB)
		wants := map[string]*big.Rat{
			"a + b": new(big.Rat).Add(a, b), "a - b": new(big.Rat).Sub(a, b), "a * b": new(big.Rat).Mul(a, b),
			fmt.Sprintf("round(a, %d)", scale): fraction(a.FloatString(scale)),
			"multi_if(a < b, -1, a > b, 1, 0)": big.NewRat(int64(a.Cmp(b)), 1),
		}
		if b.Sign() != 0 {
			quotient := new(big.Rat).Quo(a, b)
			whole := new(big.Rat).SetInt(new(big.Int).Quo(quotient.Num(), quotient.Denom()))
			wants["a * b / b"] = a
			wants["a % b"] = new(big.Rat).Sub(a, whole.Mul(whole, b))
		}
		for text, want := range wants {
			_, got, err := evaluate(text, row.Row{Schema: shape, Values: []row.Value{valueA, valueB}}, Options{})
			if err != nil || fraction(got.Text()).Cmp(want) != 0 {
				t.Fatalf("%s: got %v, %v; want %s", text, got, err, want.FloatString(40))
			}
		}
	})
}
