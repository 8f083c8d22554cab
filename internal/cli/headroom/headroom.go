// Package headroom bounds the garbage that the process keeps between two collections.
package headroom

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// By default Go lets the heap grow to twice what is in use. That is cheap for small batches, and wasteful for large
// ones. A fixed memory limit would instead slow down a member that really needs more.
const (
	wantedHeapBytes = 105 << 20
	leastGCPercent  = 30
)

// Limit sets the collector's percentage after each collection, unless the user has chosen one.
func Limit() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := int(100*wantedHeapBytes/max(live[0].Value.Uint64(), wantedHeapBytes/2)) - 100
	debug.SetGCPercent(max(percent, leastGCPercent))
	runtime.AddCleanup(new(*int), func(struct{}) { Limit() }, struct{}{})
}
