package builtin

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/spillway/spillway/internal/lookup"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var lookupSpec = transforms.Spec[lookupOptions]{
	Name:    "Lookup",
	Summary: "Fills fields from a SQL table, Redis or an HTTP service.",
	New:     newLookup,
	Examples: []transforms.Example{{
		Summary: "A null key is a miss, for which nothing is asked",
		Options: `http { url = "http://localhost:8080/products/{sku}" }, fields = [{ name = category, default = UNKNOWN }]`,
		Input:   `{"sku":null}`,
		Output:  []string{`{"sku":null,"category":"UNKNOWN"}`},
	}, {
		Summary:   "A miss can reject the row",
		Options:   `http { url = "http://localhost:8080/products/{sku}" }, fields = [{ name = category }], on_miss = REJECT`,
		Input:     `{"qty":1}`,
		Rejection: "RULE_ERROR: the lookup found nothing for sku",
	}},
}

type missAction string

const (
	missFilter missAction = "FILTER"
	missReject missAction = "REJECT"
)

type lookupOptions struct {
	Jdbc   transforms.Block `key:"jdbc" help:"look in a SQL table"`
	Redis  transforms.Block `key:"redis" help:"or in Redis"`
	HTTP   transforms.Block `key:"http" help:"or ask an HTTP service; one of the three is required"`
	Fields []struct {
		Name    string   `key:"name" required:"true" help:"the field to fill"`
		From    string   `key:"from" help:"the column, the hash's field or the dotted path, if it has another name"`
		Type    row.Type `key:"type" default:"string" help:"its type"`
		Default *string  `key:"default" help:"the value for a miss or a null"`
	} `key:"fields" required:"true" split:"false" help:"a list of blocks"`
	OnMiss       missAction    `key:"on_miss" enum:"DEFAULT,FILTER,REJECT" default:"DEFAULT" help:"DEFAULT fills in the defaults, FILTER drops the row, and REJECT makes it a RULE_ERROR"`
	CacheSize    int           `key:"cache.size" default:"100000" min:"0" help:"keys that a process remembers. An entry counts once more for each KiB; 0 remembers none"`
	CacheTTL     time.Duration `key:"cache.ttl" default:"5m" min:"0s" max:"8760h" help:"how long an answer is remembered"`
	CacheMissTTL time.Duration `key:"cache.miss_ttl" default:"30s" min:"0s" max:"8760h" help:"likewise a miss or a rejection, never for longer than cache.ttl"`
	Timeout      time.Duration `key:"timeout" default:"5s" min:"1ms" max:"10m" help:"for one query or request"`
	Concurrency  int           `key:"concurrency" default:"8" min:"1" max:"1024" help:"connections or requests that a process has at once"`
}

// lookupTransform is the Lookup transform.
type lookupTransform struct {
	options  lookupOptions
	service  lookup.Service
	coercer  row.Coercer
	keys     []fieldName
	outputs  []row.Field
	defaults []row.Value
	// missed is the answer for every key that is not there.
	missed lookupResult
	// cache is nil until Open, and if nothing is to be remembered.
	cache *otter.Cache[string, lookupResult]
}

// lookupResult is what becomes of the rows that have one key. The cache holds it in place, since each pointer that a
// hit follows is a wait for memory.
type lookupResult struct {
	// first and rest are the fields' values, which are the defaults unless found is set.
	first     row.Value
	rest      []row.Value
	rejection *row.Rejection
	found     bool
}

func (l *lookupTransform) notFound(rejection *row.Rejection) lookupResult {
	return lookupResult{first: l.defaults[0], rest: l.defaults[1:], rejection: rejection}
}

// weight is an entry's size in KiB, rounded up.
func weight(key string, answer lookupResult) uint32 {
	bytes := len(key)
	if answer.found {
		bytes += len(answer.first.Text())
		for _, value := range answer.rest {
			bytes += len(value.Text())
		}
	}
	return uint32(1 + bytes>>10)
}

func newLookup(options lookupOptions, env transforms.Env) (transforms.Transform, error) {
	l := &lookupTransform{options: options, coercer: env.Coercer}
	settings := lookup.Settings{
		Timeout:     options.Timeout,
		Concurrency: options.Concurrency,
		Coercer:     env.Coercer,
		Log:         env.Logger,
	}
	var names []fieldName
	for i, field := range options.Fields {
		key := fmt.Sprintf("fields[%d]", i)
		fallback := row.NullValue()
		if field.Default != nil {
			var rejection *row.Rejection
			fallback, rejection = env.Coercer.To(row.StringValue(*field.Default), field.Type)
			if rejection != nil {
				return nil, badOption(key+".default", "%s", rejection.Message)
			}
		}
		names = append(names, fieldName{key + ".name", field.Name})
		settings.Wanted = append(settings.Wanted, lookup.Wanted{Name: field.Name, From: field.From})
		l.outputs = append(l.outputs, row.Field{Name: field.Name, Type: field.Type})
		l.defaults = append(l.defaults, fallback)
	}
	if len(names) == 0 {
		return nil, badOption("fields", "must list at least one field")
	}
	if err := l.choose(settings); err != nil {
		return nil, err
	}
	l.missed = l.notFound(nil)
	keys := l.service.KeyFields()
	if options.OnMiss == missReject {
		l.missed.rejection = &row.Rejection{
			Code:    row.RuleError,
			Fields:  keys,
			Message: "the lookup found nothing for " + strings.Join(keys, ", "),
		}
	}
	return l, checkOutputs(names)
}

func (l *lookupTransform) choose(settings lookup.Settings) (err error) {
	for _, kind := range []struct {
		key, keyOption string
		block          transforms.Block
	}{
		{"jdbc", "jdbc.match", l.options.Jdbc},
		{"redis", "redis.key", l.options.Redis},
		{"http", "http.url", l.options.HTTP},
	} {
		if kind.block == nil {
			continue
		}
		if l.service != nil {
			return badOption(kind.key, "a Lookup takes only one of jdbc, redis and http")
		}
		l.service, err = lookup.New(kind.key, kind.block, settings)
		if err != nil {
			return err
		}
		l.keys = namesOf(kind.keyOption, l.service.KeyFields())
	}
	if l.service == nil {
		return badOption("jdbc", "a Lookup needs one of the blocks jdbc, redis and http")
	}
	return nil
}

func (l *lookupTransform) Open(ctx context.Context) error {
	if err := lookup.Open(ctx, l.service); err != nil {
		return err
	}
	if l.options.CacheSize > 0 {
		l.cache = otter.Must(&otter.Options[string, lookupResult]{
			MaximumWeight: uint64(l.options.CacheSize),
			Weigher:       weight,
			ExpiryCalculator: otter.ExpiryWritingFunc(
				func(e otter.Entry[string, lookupResult]) time.Duration { return l.lifetime(e.Value) },
			),
		})
	}
	return nil
}

func (l *lookupTransform) Close() error {
	if l.cache != nil {
		l.cache.StopAllGoroutines()
	}
	return l.service.Close()
}

func (l *lookupTransform) lifetime(answer lookupResult) time.Duration {
	if answer.found {
		return l.options.CacheTTL
	}
	return min(l.options.CacheMissTTL, l.options.CacheTTL)
}

// learn converts an answer once, for all the rows that will have it.
func (l *lookupTransform) learn(key string, q *lookup.Question) lookupResult {
	answer := l.missed
	if q.Rejection != nil {
		q.Rejection.Fields = l.service.KeyFields()
		answer = l.notFound(q.Rejection)
	} else if q.Values != nil {
		answer = l.typed(q.Values)
	}
	if l.cache != nil && l.lifetime(answer) > 0 {
		l.cache.Set(key, answer)
	}
	return answer
}

func (l *lookupTransform) typed(values []row.Value) lookupResult {
	for i, value := range values {
		var rejection *row.Rejection
		if value.IsMissing() {
			values[i] = l.defaults[i]
		} else if values[i], rejection = l.coercer.To(detached(value), l.outputs[i].Type); rejection != nil {
			return l.notFound(rejection.About(l.outputs[i].Name))
		}
	}
	answer := lookupResult{first: values[0], found: true}
	if len(values) > 1 {
		answer.rest = values[1:]
	}
	return answer
}

// detached copies a value out of the document that it is part of, which the cache would otherwise hold whole.
func detached(v row.Value) row.Value {
	switch v.Kind() {
	case row.String:
		return row.StringValue(strings.Clone(v.Text()))
	case row.Decimal:
		return row.DecimalValue(strings.Clone(v.Text()))
	case row.Array:
		return row.ArrayValue(strings.Clone(v.Text()))
	case row.Object:
		return row.ObjectValue(strings.Clone(v.Text()))
	default:
		return v
	}
}
