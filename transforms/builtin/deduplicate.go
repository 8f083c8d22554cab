package builtin

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var deduplicateSpec = transforms.Spec[deduplicateOptions]{
	Name:    "Deduplicate",
	Summary: "Filters a row that is a duplicate of an earlier row with the same key.",
	New: func(options deduplicateOptions, _ transforms.Env) (transforms.Transform, error) {
		return deduplicator{options.keep(options.Lifetime), namesOf("fields", options.Fields)}, nil
	},
	Examples: []transforms.Example{{
		Summary: "A repeat is filtered",
		Options: `key_field = user, fields = [event_id]`,
		Earlier: []string{`{"user":"ann","event_id":7,"try":1}`},
		Input:   `{"user":"ann","event_id":7,"try":2}`,
	}, {
		Summary: "Another key's event is no repeat",
		Options: `key_field = user, fields = [event_id]`,
		Earlier: []string{`{"user":"ann","event_id":7}`},
		Input:   `{"user":"bo","event_id":7}`,
		Output:  []string{`{"user":"bo","event_id":7}`},
	}, {
		Summary:   "A row without one of the fields is rejected",
		Options:   `key_field = user, fields = [event_id]`,
		Input:     `{"user":"ann"}`,
		Rejection: "MISSING_KEY: event_id is missing, and Deduplicate needs it to recognize duplicates",
	}},
}

type deduplicateOptions struct {
	stateOptions
	Fields   []string      `key:"fields" help:"two rows of one key are duplicates if these fields are equal. If you list none, only the first row of each key passes"`
	Lifetime time.Duration `key:"lifetime" default:"7d" min:"0s" help:"how long a row is remembered. 0s means forever"`
}

type deduplicator struct {
	stateful
	fields []fieldName
}

func (d deduplicator) Bind(in *row.Schema) (transforms.Step, error) {
	fields, err := findAll(d.fields, in)
	return transforms.Step{Output: in, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		state := out.State()
		if in.Change == row.Delete {
			state.Set(lastDelete(in), placeOf(out.Message()))
		}
		if in.Change.Retracts() {
			out.Pass()
			return nil
		}
		for _, field := range fields {
			if in.At(field.position).IsMissing() {
				return row.Reject(
					row.MissingKey,
					field.Name,
					field.Name+" is missing, and Deduplicate needs it to recognize duplicates",
				)
			}
		}
		item := strconv.Quote(in.Table) + itemOf(in, fields)
		if seen := state.Get(item); seen == nil || bytes.Compare(seen, state.Get(lastDelete(in))) < 0 {
			state.Set(item, placeOf(out.Message()))
			out.Pass()
		}
		return nil
	}}, err
}

// lastDelete names the item that records a key's latest delete. A delete may carry only the key, so it cannot name the
// items that it ends. Every item from before it counts as gone.
func lastDelete(in row.Row) string { return "deleted" + strconv.Quote(in.Table) }

// placeOf spells where a row is in its partition, in a way that sorts.
func placeOf(m transforms.Message) []byte { return fmt.Appendf(nil, "%016x.%08x", m.Offset, m.Index) }
