package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/wasm"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/row/jsonscan"
	"github.com/spillway/spillway/transforms"
)

// wasmStep is a Wasm for one worker and one shape of row.
type wasmStep struct {
	*wasmTransform
	destinations []int
	worker       transforms.Emitter
	line         []byte
}

// wasmAnswer has exactly one of its fields.
type wasmAnswer struct {
	Rows   []json.RawMessage
	Reject *struct {
		Code           row.Code
		Field, Message string
	}
	Error string
}

func (s *wasmTransform) Bind(in *row.Schema) (transforms.Step, error) {
	output, destinations := extend(in, s.outputs)
	step := &wasmStep{wasmTransform: s, destinations: destinations}
	return transforms.Step{
		Output:   output,
		Apply:    step.apply,
		EndBatch: func() { s.release(step.worker); step.line = nil },
	}, nil
}

func (s *wasmStep) apply(ctx context.Context, in row.Row, out transforms.Emitter) error {
	s.worker = out
	s.line = appendRequest(s.line[:0], in)
	text, err := s.leaseFor(out).Call(ctx, s.line)
	if errors.Is(err, wasm.ErrNoInstance) {
		return &transforms.OutageError{Err: err}
	} else if err != nil {
		return err
	}
	var answer wasmAnswer
	switch err := json.Unmarshal(text, &answer); {
	case err == nil && answer.Error != "":
		return errors.New(answer.Error)
	case err == nil && answer.Reject != nil:
		code := cmp.Or(answer.Reject.Code, row.RuleError)
		if !slices.Contains(row.Codes(), code) {
			return errors.New("the module rejected a row with a code that does not exist")
		}
		return row.Reject(code, answer.Reject.Field, cmp.Or(answer.Reject.Message, "the module rejected the row"))
	case err != nil || answer.Rows == nil:
		return errors.New("the module's answer is not one JSON object with rows, reject or error")
	}
	for _, changes := range answer.Rows {
		if err := s.set(addCopy(in, out), string(changes)); err != nil {
			return err
		}
	}
	return nil
}

func appendRequest(line []byte, in row.Row) []byte {
	line = jsonscan.AppendQuoted(append(line, `{"table":`...), row.ReadableTable(in.Table))
	line = append(jsonscan.AppendQuoted(append(line, `,"change":`...), in.Change.String()), `,"row":{`...)
	first := len(line)
	for i, value := range in.Values {
		if value.Kind() == row.Absent {
			continue
		}
		if len(line) > first {
			line = append(line, ',')
		}
		line = value.AppendJSON(append(jsonscan.AppendQuoted(line, in.Schema.Field(i).Name), ':'))
	}
	return append(line, "}}\n"...)
}

// set applies the members of a JSON object to a copy of the input.
func (s *wasmStep) set(values []row.Value, changes string) error {
	scanner := jsonscan.New(changes)
	if scanner.Peek() != '{' {
		return errors.New("the module's rows must be JSON objects")
	}
	for i := 0; scanner.Member(i); i++ {
		name := scanner.Name().Text()
		token := scanner.Value()
		if scanner.Err() != nil {
			break
		}
		field := slices.IndexFunc(s.outputs, func(f row.Field) bool { return f.Name == name })
		if field < 0 {
			return fmt.Errorf("the module set %.64q, which is not in the transform's fields", name)
		}
		value := row.StringValue(token.Text())
		if token.Kind != jsonscan.String {
			value, _ = row.ParseJSON(token.Text()) // the scanner has checked it
		}
		values[s.destinations[field]] = value
	}
	if err := scanner.Err(); err != nil {
		return fmt.Errorf("the module's answer: %w", err)
	}
	for i, destination := range s.destinations {
		var rejection *row.Rejection
		values[destination], rejection = s.env.Coercer.To(values[destination], s.outputs[i].Type)
		if rejection != nil {
			return rejection.About(s.outputs[i].Name)
		}
	}
	return nil
}
