package retry

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnOutageNamesTheInnermostServerAndItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := NewWatch(time.Hour, slog.New(slog.DiscardHandler))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		retry := func(name string, try func(context.Context) error) {
			go func() { _ = w.Retry(ctx, name, Asking("the database", try)) }()
		}
		retry("reserve", Asking("Redis", func(context.Context) error { return errors.New("refused") }))
		retry("write", func(ctx context.Context) error {
			_ = Ask(ctx, "Kafka", func() error { return nil })
			<-ctx.Done()
			return ctx.Err()
		})
		const summary = " since 2000-01-01 00:00:00 UTC; Spillway keeps retrying, and nothing is lost "
		for _, c := range []struct {
			after  time.Duration
			detail string
		}{{15 * time.Second, "no answer yet"}, {time.Minute, "no answer within 30s: context deadline exceeded"}} {
			time.Sleep(c.after)
			want := "waiting for Redis" + summary + "(reserve: refused); waiting for the database" + summary +
				"(write: " + c.detail + ")"
			if got := DecodeOutages(w.Outages().Encode()).String(); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		}
	})
}
