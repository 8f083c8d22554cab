// Package transformtest tests a transform the way a job runs it: its options are read as job-file text,
// its input is decoded as a JSON message, and its rows go through the real chain.
package transformtest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
	"github.com/spillway/spillway/transforms"
)

// Examples runs each of a spec's examples, and then any further ones, as a subtest.
func Examples[C any](t *testing.T, spec transforms.Spec[C], further ...transforms.Example) {
	t.Helper()
	examples := slices.Concat(spec.Examples, further)
	if len(examples) == 0 {
		t.Errorf("%s has no examples", spec.Name)
	}
	for _, example := range examples {
		t.Run(example.Summary, func(t *testing.T) {
			if err := check(t, spec, example); err != nil {
				t.Error(err)
			}
		})
	}
}

func check[C any](t *testing.T, spec transforms.Spec[C], example transforms.Example) error {
	job, err := Start(spec, example.Options, example.Fields, transforms.Env{})
	if err != nil {
		return fmt.Errorf("the job does not start: %w", err)
	}
	defer job.Close()
	job.table = example.Table
	for _, input := range example.Earlier {
		if _, err := job.Run(t.Context(), input); err != nil && !errors.As(err, new(*row.Rejection)) {
			return err
		}
	}
	var want []string
	for _, output := range example.Output {
		want = append(want, jsonscan.Compact(output))
	}
	// A job may give a transform the same row again.
	for _, attempt := range []string{"first", "second"} {
		got, _, err := job.try(t.Context(), transforms.Message{}, example.Input)
		rejected := ""
		if rejection, ok := errors.AsType[*row.Rejection](err); ok {
			rejected = rejection.Error()
		} else if err != nil {
			return err
		}
		if rejected != example.Rejection || !slices.Equal(got, want) {
			return fmt.Errorf("the %s time:\n got rows %s, rejection %q\nwant rows %s, rejection %q",
				attempt, got, rejected, want, example.Rejection)
		}
		table := cmp.Or(example.OutputTable, example.Table)
		if slices.ContainsFunc(job.tables, func(got string) bool { return got != table }) {
			return fmt.Errorf("got rows of the tables %q, want %q", job.tables, table)
		}
	}
	return nil
}

// Start makes a transform and binds it as a job does at start, and returns the error that would stop that
// job. An unknown option, which a job only warns of, is an error too. The options and the fields are
// written as in a transforms.Example.
func Start[C any](spec transforms.Spec[C], options, fields string, env transforms.Env) (*Job, error) {
	registry := transforms.NewRegistry()
	if err := spec.Register(registry); err != nil {
		return nil, err
	}
	transform, err := registry.Build(spec.Name, func(into any) error { return decode("options", options, into) }, env)
	if err != nil {
		return nil, err
	}
	source := format.Config{Name: format.JSON, Coercer: env.Coercer}
	if fields != "" {
		source.Schema, err = declare(fields)
		if err != nil {
			return nil, err
		}
	}
	links := []chain.Link{{Name: spec.Name, Transform: transform}}
	output, err := chain.Check(links, source.Shape())
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	return newJob(links, format.New(source), output), nil
}

func declare(text string) (*row.Schema, error) {
	var schema struct {
		Fields []struct {
			Name string
			Type row.Type
		} `key:"fields" entries:"true"`
	}
	if err := decode("fields", "fields {"+text+"\n}", &schema); err != nil {
		return nil, err
	}
	fields := make([]row.Field, len(schema.Fields))
	for i, field := range schema.Fields {
		fields[i] = row.Field{Name: field.Name, Type: field.Type}
	}
	return row.NewSchema(fields...), nil
}

func decode(name, text string, into any) error {
	node, err := hocon.Parse(name, []byte(text), nil)
	if err != nil {
		return err
	}
	warnings, err := hocon.Decode(node, into)
	if err == nil && len(warnings) > 0 {
		return hocon.Errors(warnings)
	}
	return err
}
