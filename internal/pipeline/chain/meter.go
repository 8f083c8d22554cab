package chain

import "time"

// Reading the clock costs as much as a simple transform, so a busy runner times only some rows. The stride is a
// prime, to fall in with no pattern in the data.
const (
	timedInFull  = 64
	timingStride = 17
)

// origin lets a link be timed by the monotonic clock alone, at half the cost of time.Now.
var origin = time.Now()

// Meter is the work of one link. Its Time is an estimate after the first few rows.
type Meter struct {
	In, Out int64
	Time    time.Duration
}

// stopwatch times the links for one source row.
type stopwatch struct {
	// rows counts those since the meters were drained. The current one stands for weight of them.
	rows, weight int
	lapped       time.Duration
}

func (w *stopwatch) start() {
	w.rows++
	switch {
	case w.rows <= timedInFull:
		w.weight = 1
	case (w.rows-timedInFull)%timingStride == timingStride/2+1: // the middle row of its stride
		w.weight = timingStride
	default:
		w.weight = 0
		return
	}
	w.lapped = time.Since(origin)
}

func (w *stopwatch) lap() time.Duration {
	if w.weight == 0 {
		return 0
	}
	began := w.lapped
	w.lapped = time.Since(origin)
	return (w.lapped - began) * time.Duration(w.weight)
}

// DrainMeters hands over what each link has done since the last call.
func (r *Runner) DrainMeters(take func(link int, meter Meter)) {
	for i := range r.stages {
		if r.stages[i].diverts { // its rows are those that the transform's own link is given
			r.stages[i].meter.In = 0
		}
		take(i, r.stages[i].meter)
		r.stages[i].meter = Meter{}
	}
	r.stopwatch.rows = 0
}
