package builtin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var dataValidatorSpec = transforms.Spec[dataValidatorOptions]{
	Name:    "DataValidator",
	Summary: "Rejects rows that break rules, and passes the others unchanged.",
	New:     newDataValidator,
	Examples: []transforms.Example{{
		Summary: "A number may arrive as text, and a missing value breaks only the NOT_NULL rule",
		Options: `field_rules = [
			{ field_name = qty, rule_type = RANGE, min_value = 1 }
			{ field_name = email, rule_type = UDF, function_name = EMAIL }
		]`,
		Input:  `{"qty":"3"}`,
		Output: []string{`{"qty":"3"}`},
	}, {
		Summary: "The message lists every rule that the row breaks",
		Options: `field_rules = [
			{ field_name = name, rule_type = NOT_NULL }
			{ field_name = sku, rules = [
				{ rule_type = LENGTH, exact_length = 6 }
				{ rule_type = REGEX, pattern = "[A-Z]+-\\d+", custom_message = "sku is not like AB-123" }
			] }
		]`,
		Fields:    `name = string, sku = string`,
		Input:     `{"sku":"ab1"}`,
		Rejection: "RULE_ERROR: name must not be null; sku must have a length of exactly 6; sku is not like AB-123",
	}, {
		Summary: "With on_null = REJECT a missing value is a fault, once for each field",
		Options: `on_null = REJECT, field_rules = [
			{ field_name = qty, rules = [{ rule_type = RANGE, min_value = 1 }, { rule_type = LENGTH, max_length = 3 }] }
		]`,
		Input:     `{"qty":null}`,
		Rejection: "RULE_ERROR: qty is null, which leaves its rules undecided",
	}, {
		Summary: "SKIP filters the row instead",
		Options: `row_error_handle_way = SKIP, field_rules = [{ field_name = qty, rule_type = RANGE, min_value = 1 }]`,
		Input:   `{"qty":0}`,
	}},
}

type dataValidatorOptions struct {
	FieldRules  []fieldRuleOptions `key:"field_rules" required:"true" help:"a list of blocks. Each names a field, and has one rule or several"`
	OnNull      string             `key:"on_null" default:"PASS" enum:"PASS,REJECT" help:"with PASS, a null or absent value breaks only the NOT_NULL rule. With REJECT, it breaks every rule"`
	RowErrorWay errorWay           `key:"row_error_handle_way,error_handle_way" default:"FAIL" enum:"FAIL,SKIP,ROUTE_TO_TABLE" help:"FAIL rejects a bad row, SKIP filters it, and ROUTE_TO_TABLE sends it to a second table"`
	ErrorTable  string             `key:"row_error_handle_way.error_table,error_table" help:"the table for ROUTE_TO_TABLE. If you set none, the bad row is filtered"`
}

// fieldRuleOptions has both layouts: one rule beside the field's name, or a list of them.
type fieldRuleOptions struct {
	Field string `key:"field_name" required:"true" help:"the field to check"`
	ruleOptions
	Rules []ruleOptions `key:"rules" help:"a list of rules for the same field. Each is a block with the options above"`
}

func newDataValidator(options dataValidatorOptions, env transforms.Env) (transforms.Transform, error) {
	if len(options.FieldRules) == 0 {
		return nil, badOption("field_rules", "must have at least one rule")
	}
	v := &validator{
		skip: options.RowErrorWay == waySkip || options.RowErrorWay == wayRouteToTable,
		zone: cmp.Or(env.Coercer.Zone, time.UTC),
	}
	if options.RowErrorWay == wayRouteToTable && options.ErrorTable != "" {
		if parts := strings.Split(options.ErrorTable, "."); len(parts) > 3 || slices.Contains(parts, "") {
			return nil, badOption("row_error_handle_way.error_table", "must be table, database.table or database.schema.table")
		}
		v.errorTable = row.ParseTablePath(options.ErrorTable, "")
	}
	for i, entry := range options.FieldRules {
		key := fmt.Sprintf("field_rules[%d]", i)
		field := fieldName{key + ".field_name", entry.Field}
		if entry.ruleOptions != (ruleOptions{}) || len(entry.Rules) == 0 {
			if err := v.addRule(key, field, entry.ruleOptions); err != nil {
				return nil, err
			}
		}
		for j, listed := range entry.Rules {
			if err := v.addRule(fmt.Sprintf("%s.rules[%d]", key, j), field, listed); err != nil {
				return nil, err
			}
		}
	}
	if options.OnNull == onNullReject {
		v.requireValues()
	}
	return v, nil
}

// requireValues gives each field that has rules a NOT_NULL rule, unless it has one.
func (v *validator) requireValues() {
	check := demanding("is null, which leaves its rules undecided",
		func(value row.Value) bool { return !value.IsMissing() })
	for _, rule := range v.rules {
		if !slices.ContainsFunc(
			v.rules, func(other fieldRule) bool { return other.kind == ruleNotNull && other.field.name == rule.field.name },
		) {
			v.rules = append(v.rules, fieldRule{field: rule.field, kind: ruleNotNull, check: check})
		}
	}
}

type validator struct {
	rules []fieldRule
	skip  bool
	// errorTable, unless zero, gets the rows that are skipped.
	errorTable row.TablePath
	zone       *time.Location
}

type fieldRule struct {
	field         fieldName
	kind          ruleType
	check         check
	customMessage string
}

func (v *validator) addRule(key string, field fieldName, options ruleOptions) error {
	check, err := options.compile(key)
	if err != nil {
		return err
	}
	v.rules = append(v.rules,
		fieldRule{field: field, kind: options.Type, check: check, customMessage: options.CustomMessage})
	return nil
}

// judge returns a function that gives a row's faults, one for each rule that it breaks.
func (v *validator) judge(schema *row.Schema) (func(row.Row) []*row.Rejection, error) {
	positions := make([]int, len(v.rules))
	for i, rule := range v.rules {
		field, err := rule.field.find(schema)
		if err != nil {
			return nil, err
		}
		if rule.kind == ruleRange && !mayBe(field, row.Int, row.Float, row.Decimal, row.String) {
			return nil, badOption(rule.field.key, "RANGE needs a number, and %s is of type %s", field.Name, field.Type)
		}
		positions[i] = field.position
	}
	return func(in row.Row) (rejections []*row.Rejection) {
		if in.Change.Retracts() { // it may hold only its key, and removing a bad row is no fault
			return nil
		}
		for i, position := range positions {
			// An update that leaves a field out keeps what is stored.
			if value := in.At(position); value.Kind() != row.Absent || in.Change != row.UpdateAfter {
				if rejection := v.rules[i].fault(value); rejection != nil {
					rejections = append(rejections, rejection)
				}
			}
		}
		return rejections
	}, nil
}

func (v *validator) Bind(schema *row.Schema) (transforms.Step, error) {
	judge, err := v.judge(schema)
	apply := func(_ context.Context, in row.Row, out transforms.Emitter) error {
		var all *row.Rejection
		for _, rejection := range judge(in) {
			all = all.And(rejection)
		}
		if all == nil {
			out.Pass()
		} else if !v.skip {
			return all
		}
		return nil
	}
	return transforms.Step{Output: schema, Apply: apply, Retract: apply}, err
}

func (r *fieldRule) fault(value row.Value) *row.Rejection {
	if value.IsMissing() && r.kind != ruleNotNull {
		return nil
	}
	demand := r.check(value)
	if demand == "" {
		return nil
	}
	rejection := row.Reject(row.RuleError, r.field.name, r.field.name+" "+demand)
	if r.customMessage != "" {
		rejection.Message = r.customMessage
	}
	if !value.IsMissing() {
		rejection.Detail = r.field.name + " is " + excerpt(value)
	}
	return rejection
}

func excerpt(value row.Value) string {
	whole := value.String()
	if start := fmt.Sprintf("%.64s", whole); start != whole {
		return start + "…"
	}
	return whole
}
