// Package sinktest makes batches for the tests of sinks, and shows their verdicts.
package sinktest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/row"
)

// Units makes a unit of each JSON object, or array of objects, as schema = auto would.
// A field called _ is the row's change, such as -D.
func Units(messages ...string) ([]sink.Unit, error) {
	units := make([]sink.Unit, len(messages))
	for i, message := range messages {
		if message[0] != '[' {
			message = "[" + message + "]"
		}
		var objects []map[string]json.RawMessage
		if err := json.Unmarshal([]byte(message), &objects); err != nil {
			return nil, err
		}
		for _, object := range objects {
			var fields []row.Field
			var values []row.Value
			var change row.Change
			for _, name := range slices.Sorted(maps.Keys(object)) {
				value, err := row.ParseJSON(string(object[name]))
				if err != nil {
					return nil, err
				}
				if name == "_" {
					change = map[string]row.Change{"-U": row.UpdateBefore, "+U": row.UpdateAfter, "-D": row.Delete}[value.Text()]
					continue
				}
				fields = append(fields, row.Field{Name: name})
				values = append(values, value)
			}
			units[i].Rows = append(units[i].Rows,
				chain.Output{Row: row.Row{Schema: row.NewOpenSchema(fields...), Values: values, Change: change}})
		}
	}
	return units, nil
}

// Verdicts lists the units that were not written, as position:CODE(fields).
func Verdicts(units []sink.Unit) string {
	var list []string
	for i, unit := range units {
		if r := unit.Rejection; r != nil {
			list = append(list, fmt.Sprintf("%d:%s(%s)", i, r.Code, strings.Join(r.Fields, ",")))
		} else if unit.Skipped {
			list = append(list, fmt.Sprintf("%d:skipped", i))
		}
	}
	return strings.Join(list, " ")
}

// ToEverySink copies each unit's rows for the sinks after the first.
func ToEverySink(units []sink.Unit, sinks int) {
	for i := range units {
		for _, out := range units[i].Rows {
			for out.Sink = 1; out.Sink < sinks; out.Sink++ {
				units[i].Rows = append(units[i].Rows, out)
			}
		}
	}
}
