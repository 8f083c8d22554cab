package chain

import "testing"

func TestTheTimedRowsStandForAll(t *testing.T) {
	runner := New(linksOf(pass))
	for range 2 {
		standFor := 0
		timed := 0
		for rows := 1; rows <= 5000; rows++ {
			runner.Run(t.Context(), number(1), nil)
			standFor += runner.stopwatch.weight
			timed += min(runner.stopwatch.weight, 1)
			if off := max(standFor-rows, rows-standFor); off > timingStride/2 || rows <= timedInFull && off > 0 {
				t.Fatalf("the timed ones of %d rows stand for %d", rows, standFor)
			}
		}
		runner.DrainMeters(func(_ int, meter Meter) {
			if meter.In != 5000 || meter.Out != 5000 || meter.Time <= 0 || timed > 500 {
				t.Errorf("got %+v, from %d timed rows", meter, timed)
			}
		})
	}
}
