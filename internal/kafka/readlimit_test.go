package kafka

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestAThrottleTakesAsLongAsItsTighterLimitAsks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := ReadLimit{Rows: rapid.IntRange(0, 5000).Draw(t, "rows"), Bytes: rapid.IntRange(0, 9000).Draw(t, "bytes")}
		rows := rapid.IntRange(1, 20).Draw(t, "rows of a message")
		bytes := rapid.IntRange(0, 20_000).Draw(t, "bytes of a message")
		const messages = 50
		throttle := NewThrottle(limit)
		began := time.Unix(1_000_000, 0)
		now := began
		for range messages {
			throttle.Count(now, rows, bytes)
			now = now.Add(throttle.Wait(now))
		}
		want := max(secondsFor(messages*rows, limit.Rows), secondsFor(messages*bytes, limit.Bytes))
		if took := now.Sub(began).Seconds(); took < want-0.001 || took > want+0.001 {
			t.Fatalf("the messages took %f s, and should take %f", took, want)
		}
	})
}

func secondsFor(amount, perSecond int) float64 {
	if perSecond == 0 {
		return 0
	}
	return float64(amount) / float64(perSecond)
}
