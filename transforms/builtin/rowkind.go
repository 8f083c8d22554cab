package builtin

import (
	"context"
	"slices"
	"strings"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// kindNames follows row.Change.
var kindNames = []string{"INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"}

var filterRowKindSpec = transforms.Spec[filterRowKindOptions]{
	Name:    "FilterRowKind",
	Summary: "Filters rows by their kind of change.",
	New:     newFilterRowKind,
	Examples: []transforms.Example{{
		Summary: "A plain message is an insert",
		Options: `include_kinds = [INSERT, UPDATE_AFTER]`,
		Input:   `{"id":1}`,
		Output:  []string{`{"id":1}`},
	}, {
		Summary: "Kinds may be left out instead",
		Options: `exclude_kinds = [INSERT]`,
		Input:   `{"id":1}`,
	}},
}

type filterRowKindOptions struct {
	Include []string `key:"include_kinds" help:"the kinds that pass: INSERT, UPDATE_BEFORE, UPDATE_AFTER or DELETE"`
	Exclude []string `key:"exclude_kinds" help:"the kinds that are filtered. Set either this option or include_kinds"`
}

func newFilterRowKind(options filterRowKindOptions, _ transforms.Env) (transforms.Transform, error) {
	includes := len(options.Include) > 0
	key := "exclude_kinds"
	if includes {
		key = "include_kinds"
	}
	if includes == (len(options.Exclude) > 0) {
		return nil, badOption(key, "exactly one of include_kinds and exclude_kinds must list something")
	}
	listed := make([]bool, len(kindNames))
	for _, name := range slices.Concat(options.Include, options.Exclude) {
		kind := slices.Index(kindNames, strings.ToUpper(name))
		if kind < 0 {
			return nil, badOption(key, "%q is none of %s", name, strings.Join(kindNames, ", "))
		}
		listed[kind] = true
	}
	passes := func(in row.Row, _ transforms.Emitter) bool { return listed[in.Change] == includes }
	return kindFilter{rowFilter: passes, hidesDeletes: listed[row.Delete] != includes}, nil
}

type kindFilter struct {
	rowFilter
	hidesDeletes bool
}

// HidesDeletes implements transforms.DeleteHider.
func (f kindFilter) HidesDeletes() bool { return f.hidesDeletes }

// rowFilter passes the rows for which it holds.
type rowFilter func(row.Row, transforms.Emitter) bool

func (passes rowFilter) Bind(in *row.Schema) (transforms.Step, error) {
	return transforms.Step{Output: in, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		if passes(in, out) {
			out.Pass()
		}
		return nil
	}}, nil
}

var rowKindExtractorSpec = transforms.Spec[rowKindExtractor]{
	Name:    "RowKindExtractor",
	Summary: "Turns every change into an insert, and puts the original kind of change into a new field.",
	New: func(options rowKindExtractor, _ transforms.Env) (transforms.Transform, error) {
		return options, checkOutputs([]fieldName{{"custom_field_name", options.Field}})
	},
	Examples: []transforms.Example{{
		Summary: "The short form is the default",
		Input:   `{"id":1}`,
		Output:  []string{`{"id":1,"row_kind":"+I"}`},
	}, {
		Summary: "The full form",
		Options: `custom_field_name = op, transform_type = FULL`,
		Input:   `{"id":1}`,
		Output:  []string{`{"id":1,"op":"INSERT"}`},
	}},
}

type rowKindExtractor struct {
	Field string `key:"custom_field_name" default:"row_kind" help:"the name of the new field"`
	Form  string `key:"transform_type" enum:"SHORT,FULL" default:"SHORT" help:"how the kind is written. For an insert, SHORT writes +I and FULL writes INSERT"`
}

// HidesDeletes implements transforms.DeleteHider.
func (rowKindExtractor) HidesDeletes() bool { return true }

func (e rowKindExtractor) Bind(in *row.Schema) (transforms.Step, error) {
	output, position := in.With(row.Field{Name: e.Field, Type: stringType})
	if position < in.Len() {
		return transforms.Step{}, row.Reject(row.RuleError, e.Field,
			"there is a field "+e.Field+" already; choose another custom_field_name")
	}
	return transforms.Step{Output: output, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		added := out.Add()
		copy(added.Values, in.Values)
		added.Change = row.Insert
		added.Values[position] = row.StringValue(in.Change.String())
		if e.Form == "FULL" {
			added.Values[position] = row.StringValue(kindNames[in.Change])
		}
		return nil
	}}, nil
}
