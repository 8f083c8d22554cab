package chain

import "time"

// origin lets a link be timed by the monotonic clock alone, at half the cost of time.Now.
var origin = time.Now()

// Meter is the work of one link.
type Meter struct {
	In, Out int64
	Time    time.Duration
}

// DrainMeters hands over what each link has done since the last call.
func (r *Runner) DrainMeters(take func(link int, meter Meter)) {
	for i := range r.stages {
		if r.stages[i].Diverts() { // its rows are those that the transform's own link is given
			r.stages[i].meter.In = 0
		}
		take(i, r.stages[i].meter)
		r.stages[i].meter = Meter{}
	}
}
