package config

import (
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/row"
)

const maxRetries = 100

type retryOptions struct {
	// The job [replays dead letters by itself](error-queue.md#automatic-retry) if they have one of these error codes.
	Codes []string `key:"codes"`
	// A list of up to 100 durations. The job waits that long before each of those replays.
	After []span `key:"after"`
}

func (l *loader) retry(handler *hocon.Node, options retryOptions) dlq.Retry {
	const example = "write retry { codes = [FOREIGN_KEY], after = [10s, 1m, 10m] }"
	switch {
	case handler.Get("retry") == nil || handler.Get("retry.codes") != nil && len(options.Codes) == 0:
		return dlq.Retry{} // an empty list turns off what a stage would inherit
	case len(options.Codes) == 0 || len(options.After) == 0:
		l.Fail(hocon.At(handler, "retry").Errorf("needs both codes and after").Suggest(example))
	case len(options.After) > maxRetries || slices.Contains(options.After, forever):
		l.Fail(
			hocon.At(handler, "retry.after").
				Errorf("must list at most %d waits, none of them forever", maxRetries).
				Suggest(example),
		)
	}
	var retry dlq.Retry
	for _, name := range options.Codes {
		code := row.Code(strings.ToUpper(strings.TrimSpace(name)))
		if !slices.Contains(row.Codes(), code) {
			l.Fail(
				hocon.At(handler, "retry.codes").Errorf("%q is not an error code", name).Suggest("the codes are %s", row.Codes()),
			)
		}
		retry.Codes = append(retry.Codes, code)
	}
	for _, wait := range options.After {
		retry.After = append(retry.After, time.Duration(wait))
	}
	return retry
}
