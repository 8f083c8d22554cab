// Package guest makes a Go program a module for the Wasm transform. Build it with GOOS=wasip1 GOARCH=wasm.
package guest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
)

const protocol = 1

// Call is what a module knows besides the row.
type Call[Options any] struct {
	// Options are the block of that name in the job file.
	Options Options `json:"-"`
	Table   string  `json:"table"`
	// Change is +I, or for a change event -U, +U or -D.
	Change string `json:"change"`
}

// Main answers rows until the job ends. Options, In and Out are read and written by package encoding/json.
//
// apply returns one Out to map, none to filter, and several to fan out. Each holds the fields to set, and the
// rest of the row stays. A row that does not fit In is rejected as BAD_VALUE. An error that is not from
// Reject, and a panic, is a bug: the handler's on_panic decides.
func Main[Options, In, Out any](apply func(Call[Options], In) ([]Out, error)) {
	answers := os.Stdout
	os.Stdout = os.Stderr // what the program prints must not pass for an answer
	if err := serve(os.Stdin, answers, apply); !errors.Is(err, io.EOF) {
		panic(err)
	}
}

// Reject returns the error that makes a dead letter of the row. The field may be empty, and the message must
// not quote the row.
func Reject(field, message string) error { return &rejection{Field: field, Message: message} }

type rejection struct {
	Code    string `json:"code,omitempty"`
	Field   string `json:"field"`
	Message string `json:"message"`
}

func (r *rejection) Error() string { return r.Message }

type answer[Out any] struct {
	Protocol int        `json:"protocol,omitzero"`
	Rows     []Out      `json:"rows,omitzero"`
	Reject   *rejection `json:"reject,omitzero"`
	Error    string     `json:"error,omitzero"`
}

func serve[Options, In, Out any](
	input io.Reader, output io.Writer, apply func(Call[Options], In) ([]Out, error),
) error {
	lines := json.NewDecoder(input)
	answers := json.NewEncoder(output)
	var greeting struct{ Options json.RawMessage }
	if err := lines.Decode(&greeting); err != nil {
		return err
	}
	var options Options
	next := answer[Out]{Protocol: protocol}
	strict := json.NewDecoder(bytes.NewReader(greeting.Options))
	strict.DisallowUnknownFields()
	if err := strict.Decode(&options); err != nil {
		next.Error = "options: " + err.Error()
	}
	for {
		if err := answers.Encode(next); err != nil {
			return err
		}
		request := struct {
			Call[Options]
			Row json.RawMessage
		}{Call: Call[Options]{Options: options}}
		if err := lines.Decode(&request); err != nil {
			return err
		}
		next = answerRow(request.Call, request.Row, apply)
	}
}

func answerRow[Options, In, Out any](
	call Call[Options], object []byte, apply func(Call[Options], In) ([]Out, error),
) answer[Out] {
	var in In
	if err := json.Unmarshal(object, &in); err != nil { // its text may quote the row
		misfit := &rejection{Code: "BAD_VALUE", Message: "the row does not have the types that the module takes"}
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
			misfit.Field = mismatch.Field
			misfit.Message = mismatch.Field + " is not of the type that the module takes"
		}
		return answer[Out]{Reject: misfit}
	}
	rows, err := apply(call, in)
	if rejected, ok := errors.AsType[*rejection](err); ok {
		return answer[Out]{Reject: rejected}
	} else if err != nil {
		return answer[Out]{Error: "the module failed: " + err.Error()}
	}
	return answer[Out]{Rows: append([]Out{}, rows...)}
}
