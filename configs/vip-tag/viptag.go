package main

import (
	"context"
	"strings"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var vipTagSpec = transforms.Spec[vipTag]{
	Name:    "VipTag",
	Summary: "Tags users as VIP or NORMAL by the start of their id.",
	New:     func(options vipTag, _ transforms.Env) (transforms.Transform, error) { return options, nil },
	Examples: []transforms.Example{{
		Summary: "An id with the prefix is a VIP's",
		Input:   `{"user_id":"VIP_7"}`,
		Output:  []string{`{"user_id":"VIP_7","user_tag":"VIP"}`},
	}, {
		Summary: "The prefix counts only at the start",
		Options: `field = buyer`,
		Input:   `{"buyer":"NOT_VIP_7"}`,
		Output:  []string{`{"buyer":"NOT_VIP_7","user_tag":"NORMAL"}`},
	}, {
		Summary:   "A row with no id is a dead letter",
		Input:     `{"user_id":null}`,
		Rejection: "RULE_ERROR: user_id is required",
	}},
}

// vipTag is both the options and the transform.
type vipTag struct {
	Field  string `key:"field" default:"user_id" help:"the field that holds the user's id"`
	Prefix string `key:"prefix" default:"VIP_" help:"what a VIP's id starts with"`
}

func (v vipTag) Bind(schema *row.Schema) (transforms.Step, error) {
	id, err := schema.Find(v.Field)
	if err != nil {
		return transforms.Step{}, err
	}
	output, tag := schema.With(row.Field{Name: "user_tag", Type: row.Type{Kind: row.String}})
	return transforms.Step{Output: output, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		if in.At(id).IsMissing() {
			return row.Reject(row.RuleError, v.Field, v.Field+" is required")
		}
		values := out.Add().Values
		copy(values, in.Values)
		values[tag] = row.StringValue("NORMAL")
		if strings.HasPrefix(in.At(id).Text(), v.Prefix) {
			values[tag] = row.StringValue("VIP")
		}
		return nil
	}}, nil
}
