// Package logs makes the process's logger.
package logs

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"
	"unicode"
)

const (
	// repeatInterval is how long an error is only counted after it has been logged.
	repeatInterval = 30 * time.Second
	maxRemembered  = 1000
)

// Options says how to log.
type Options struct {
	JSON  bool
	Level slog.Level
}

// New returns a logger with times in UTC. A warning or an error that has an "error" attribute is written once in an
// interval; its repeats are then summed up in one line. Flush writes the sums that are outstanding.
func New(to io.Writer, o Options) (log *slog.Logger, flush func()) {
	options := &slog.HandlerOptions{Level: o.Level, ReplaceAttr: plain}
	var handler slog.Handler = slog.NewTextHandler(to, options)
	if o.JSON {
		handler = slog.NewJSONHandler(to, options)
	}
	all := &repeats{seen: map[string]*repeat{}}
	return slog.New(summarizer{Handler: handler, repeats: all}), all.flush
}

// plain spells durations and enumerations in JSON as in text.
func plain(_ []string, attribute slog.Attr) slog.Attr {
	switch value := attribute.Value; value.Kind() {
	case slog.KindTime:
		attribute.Value = slog.TimeValue(value.Time().UTC())
	case slog.KindDuration, slog.KindAny:
		attribute.Value = slog.StringValue(value.String())
	default:
	}
	return attribute
}

type everyKey struct{}

// Every is the context of a line that is never summed up.
var Every = context.WithValue(context.Background(), everyKey{}, true)

type summarizer struct {
	slog.Handler
	repeats *repeats
	// scope has the attributes of the logger, so that one job's lines are no repeats of another's.
	scope string
}

func (s summarizer) WithAttrs(attributes []slog.Attr) slog.Handler {
	return summarizer{
		Handler: s.Handler.WithAttrs(attributes),
		repeats: s.repeats,
		scope:   s.scope + fmt.Sprint(attributes),
	}
}

func (s summarizer) WithGroup(name string) slog.Handler {
	return summarizer{Handler: s.Handler.WithGroup(name), repeats: s.repeats, scope: s.scope}
}

func (s summarizer) Handle(ctx context.Context, record slog.Record) error {
	if record.Level >= slog.LevelWarn && ctx.Value(everyKey{}) == nil {
		if key, isError := keyOf(record); isError && s.repeats.count(s.scope+key, s.Handler, record) {
			return nil
		}
	}
	return s.Handler.Handle(ctx, record)
}

// keyOf leaves out the error's digits, as ports and offsets differ between repeats.
func keyOf(record slog.Record) (key string, isError bool) {
	key = record.Message
	for attribute := range record.Attrs {
		text := attribute.Value.String()
		if attribute.Key == "error" {
			text = strings.Join(strings.FieldsFunc(text, unicode.IsDigit), "")
			isError = true
		}
		key += "\x00" + text
	}
	return key, isError
}

type repeats struct {
	mu   sync.Mutex
	seen map[string]*repeat
}

type repeat struct {
	handler slog.Handler
	last    slog.Record
	times   int
	timer   *time.Timer
}

// count reports whether a record is a repeat.
func (r *repeats) count(key string, handler slog.Handler, record slog.Record) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.seen[key]; known != nil {
		known.last = record.Clone()
		known.times++
		return true
	}
	if len(r.seen) < maxRemembered {
		r.seen[key] = &repeat{handler: handler, timer: time.AfterFunc(repeatInterval, func() { r.endInterval(key) })}
	}
	return false
}

func (r *repeats) endInterval(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.seen[key]; known != nil && known.sumUp() {
		known.timer.Reset(repeatInterval)
	} else {
		delete(r.seen, key)
	}
}

func (r *repeats) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, known := range r.seen {
		known.timer.Stop()
		known.sumUp()
	}
	clear(r.seen)
}

// sumUp reports whether there was anything to write.
func (r *repeat) sumUp() bool {
	if r.times == 0 {
		return false
	}
	r.last.AddAttrs(slog.Int("repeats", r.times))
	_ = r.handler.Handle(context.Background(), r.last) // as slog itself, we have nowhere to report a failing log
	r.times = 0
	return true
}
