package processor

import (
	"testing"
	"time"
)

func TestATransactionShrinksForSlowRowsAndNotForManyTables(t *testing.T) {
	const limit, batchSize = 6000, 12_000
	cases := map[string]struct {
		last timing
		want int
	}{
		"quick":            {timing{rows: limit, tables: 1, took: 100 * time.Millisecond}, batchSize},
		"quick, not full":  {timing{rows: 10, tables: 1, took: time.Millisecond}, limit},
		"slow rows":        {timing{rows: limit, took: 12 * time.Second}, 1000},
		"many tables":      {timing{rows: limit, tables: 2000, took: 5 * time.Second}, batchSize},
		"those, timed out": {timing{rows: limit, tables: 6000, took: 32 * time.Second}, 500},
	}
	for name, c := range cases {
		if got := c.last.nextLimit(limit, batchSize); got != c.want {
			t.Errorf("%s: the next limit is %d, and should be %d", name, got, c.want)
		}
	}
}
