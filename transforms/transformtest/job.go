package transformtest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/chain"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/jsonscan"
	"github.com/spillway/spillway/row"
)

// Job is a started transform with a JSON source before it. One goroutine uses it at a time.
type Job struct {
	decoder format.Decoder
	runner  *chain.Runner
	output  *row.Schema
}

// Output returns the shape of the rows that come out, as far as it is known at start.
func (j *Job) Output() *row.Schema { return j.output }

// Run sends one JSON object through the transform. It returns the rows that come out as compact JSON
// objects, without their absent fields. The error is a *row.Rejection only if the transform rejected the row.
func (j *Job) Run(ctx context.Context, input string) ([]string, error) {
	decoded := j.decoder.Decode([]byte(input), nil)
	if rejection := decoded[0].Rejection; rejection != nil {
		return nil, errors.New("the input does not reach the transform: " + rejection.Error())
	}
	if len(decoded) != 1 || decoded[0].Filtered {
		return nil, errors.New("the input must be one JSON object")
	}
	in := decoded[0].Row
	before := slices.Clone(in.Values)
	rows, failure := j.runner.Run(ctx, in, nil)
	switch {
	case !slices.Equal(in.Values, before):
		return nil, errors.New("the transform changed its input")
	case failure != nil && failure.Bug != nil:
		return nil, fmt.Errorf("the transform has a bug: %w\n%s", failure.Bug, failure.Stack)
	case failure != nil:
		return nil, failure.Rejection
	}
	var objects []string
	for _, emitted := range rows {
		objects = append(objects, objectOf(emitted))
	}
	return objects, nil
}

func objectOf(r row.Row) string {
	object := []byte{'{'}
	for i, value := range r.Values {
		if value.Kind() == row.Absent {
			continue
		}
		if len(object) > 1 {
			object = append(object, ',')
		}
		object = value.AppendJSON(append(jsonscan.AppendQuoted(object, r.Schema.Field(i).Name), ':'))
	}
	return string(append(object, '}'))
}
