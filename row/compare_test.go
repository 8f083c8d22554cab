package row_test

import (
	"cmp"
	"testing"

	"github.com/spillway/spillway/row"
)

func TestCompare(t *testing.T) {
	ascending := [][]string{
		{"-1e999999999"},
		{"-10", "-1e1", "-10.00"},
		{"-9.99"},
		{"0", "-0", "0.000", "0e99"},
		{"1e-999999999"},
		{"0.05", "5E-2", "0.0005e+2"},
		{"9007199254740992"},
		{"9007199254740992.5"},
		{"9007199254740993"},
		{"1e99999999999999999999"},
	}
	for i, equals := range ascending {
		for j, others := range ascending {
			for _, a := range equals {
				for _, b := range others {
					got := row.CompareNumbers(a, b)
					want := cmp.Compare(i, j)
					if got != want {
						t.Errorf("Compare(%s, %s) = %d, want %d", a, b, got, want)
					}
				}
			}
		}
	}
}
