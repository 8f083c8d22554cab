package config

import (
	"fmt"
	"strings"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/sink/assertion"
	"github.com/spillway/spillway/row"
)

type tableRuleOptions struct {
	Rows    []*hocon.Node `key:"row_rules"`
	Fields  []*hocon.Node `key:"field_rules"`
	Catalog *hocon.Node   `key:"catalog_table_rule"`
}

type ruleOptions struct {
	Type   string      `key:"rule_type" enum:"NULL,NOT_NULL,MIN,MAX,MIN_LENGTH,MAX_LENGTH,MIN_ROW,MAX_ROW"`
	Value  *hocon.Node `key:"rule_value"`
	Equals *hocon.Node `key:"equals_to"`
}

func expected[T any](node *hocon.Node, value T) *assertion.Expected[T] {
	return &assertion.Expected[T]{Value: value, At: placeOf(node)}
}

func placeOf(node *hocon.Node) string { return fmt.Sprintf("%s: %s", node.Position, node.Path) }

func (l *loader) readAssert(sink *Sink, block *hocon.Node) {
	var options struct {
		Rules struct {
			tableRuleOptions
			Names  []string `key:"table-names"`
			Tables []struct {
				Path string `key:"table_path" required:"true"`
				tableRuleOptions
			} `key:"tables_configs"`
		} `key:"rules" required:"true" help:"such as { row_rules = [{ rule_type = MIN_ROW, rule_value = 1 }] }"`
		pluginOptions
		Replicas *hocon.Node `key:"multi_table_sink_replica"`
	}
	sink.Assert = (&assertion.Rules{})
	if !l.Decode(block, &options, l.onUnknownPluginKeys) {
		return
	}
	rules := options.Rules
	hasOwnRule := rules.Rows != nil || rules.Fields != nil || rules.Catalog != nil
	if !hasOwnRule && len(rules.Names) == 0 && len(rules.Tables) == 0 {
		l.Fail(
			hocon.At(block, "rules").
				Errorf("has no rule").
				Suggest("add row_rules, field_rules, table-names, catalog_table_rule or tables_configs"),
		)
	}
	if len(rules.Names) > 0 {
		sink.Assert.Names = expected(hocon.At(block, "rules.table-names"), rules.Names)
	}
	sink.Assert.Tables = []assertion.Table{l.tableRules("", rules.tableRuleOptions)}
	for _, table := range rules.Tables {
		sink.Assert.Tables = append(sink.Assert.Tables, l.tableRules(table.Path, table.tableRuleOptions))
	}
}

func (l *loader) tableRules(path string, options tableRuleOptions) assertion.Table {
	table := assertion.Table{Path: path}
	for _, node := range options.Rows {
		rule, ok := l.rule(node)
		if !ok {
			continue
		}
		if !strings.HasSuffix(rule.Type, "_ROW") {
			l.Warn(node.Errorf("has no effect").Suggest("row_rules takes MIN_ROW and MAX_ROW"))
			continue
		}
		count, misfit := l.job.Coercer.To(row.DecimalValue(rule.Bound), row.Type{Kind: row.Int, Bits: 64})
		switch bound := *expected(node, count.Int()); {
		case misfit != nil:
			l.Fail(hocon.At(node, "rule_value").Errorf("must be a whole number"))
		case rule.Type == "MIN_ROW":
			table.MinRows = append(table.MinRows, bound)
		default:
			table.MaxRows = append(table.MaxRows, bound)
		}
	}
	for _, node := range options.Fields {
		table.Fields = append(table.Fields, l.fieldRules(node))
	}
	if options.Catalog != nil {
		l.readCatalogRule(&table, options.Catalog)
	}
	return table
}

func (l *loader) fieldRules(block *hocon.Node) assertion.Field {
	var options struct {
		Name  string        `key:"field_name" required:"true"`
		Type  *hocon.Node   `key:"field_type"`
		Rules []*hocon.Node `key:"field_value"`
	}
	l.Decode(block, &options, l.Warn)
	field := assertion.Field{At: placeOf(block), Name: options.Name}
	if options.Type != nil {
		field.Type = l.fieldType(options.Type)
	}
	for _, node := range options.Rules {
		rule, _ := l.rule(node)
		field.Rules = append(field.Rules, rule)
		if strings.HasSuffix(rule.Type, "_ROW") {
			l.Warn(node.Errorf("has no effect").Suggest("move it to row_rules"))
		}
	}
	return field
}

func (l *loader) rule(node *hocon.Node) (rule assertion.Rule, ok bool) {
	var options ruleOptions
	if !l.Decode(node, &options, l.Warn) {
		return rule, false
	}
	rule = assertion.Rule{At: placeOf(node), Type: options.Type}
	if options.Equals != nil {
		var err error
		rule.Equals, err = row.ParseJSON(string(options.Equals.AppendJSON(nil)))
		if err != nil {
			l.Fail(options.Equals.Errorf("%v", err))
		}
	} else if rule.Type == "" {
		l.Warn(node.Errorf("has no effect").Suggest("add rule_type or equals_to"))
	}
	if rule.Type == "" || strings.HasSuffix(rule.Type, "NULL") {
		return rule, true
	}
	if options.Value == nil {
		l.Fail(node.Missing("rule_value").Suggest("%s needs a number", rule.Type))
		return rule, false
	}
	bound, misfit := l.job.Coercer.To(row.StringValue(options.Value.Text), row.Type{Kind: row.Decimal})
	rule.Bound = bound.Text()
	if misfit != nil {
		l.Fail(options.Value.Errorf("must be a number"))
	}
	return rule, misfit == nil
}

type catalogRuleOptions struct {
	Identifier struct {
		Table   string      `key:"table"`
		Catalog *hocon.Node `key:"catalog_name"`
	} `key:"table_identifier_rule"`
	PrimaryKey *struct {
		Columns []string    `key:"primary_key_columns"`
		Name    *hocon.Node `key:"primary_key_name"`
	} `key:"primary_key_rule"`
	Constraints []struct {
		Type    string `key:"constraint_key_type" enum:"INDEX_KEY,UNIQUE_KEY" default:"INDEX_KEY"`
		Columns []struct {
			Name  string      `key:"constraint_key_column_name" required:"true"`
			Order *hocon.Node `key:"constraint_key_sort_type"`
		} `key:"constraint_key_columns"`
		Name *hocon.Node `key:"constraint_key_name"`
	} `key:"constraint_key_rule"`
	Columns []struct {
		Name     string      `key:"name" required:"true"`
		Type     *hocon.Node `key:"type" required:"true"`
		Length   *hocon.Node `key:"column_length"`
		Nullable *hocon.Node `key:"nullable"`
		Default  *hocon.Node `key:"default_value"`
		Comment  *hocon.Node `key:"comment"`
	} `key:"column_rule"`
	// SeaTunnel does not read this one either.
	Path *hocon.Node `key:"table_path"`
}

func (l *loader) readCatalogRule(table *assertion.Table, block *hocon.Node) {
	var options catalogRuleOptions
	if !l.Decode(block, &options, l.Warn) {
		return
	}
	if name := options.Identifier.Table; name != "" {
		table.Name = expected(hocon.At(block, "table_identifier_rule"), name)
	}
	if key := options.PrimaryKey; key != nil && key.Columns != nil {
		table.PrimaryKey = expected(hocon.At(block, "primary_key_rule"), key.Columns)
	}
	var keys []string
	for _, constraint := range options.Constraints {
		var columns []string
		for _, column := range constraint.Columns {
			columns = append(columns, column.Name)
		}
		keys = append(keys, assertion.Key(constraint.Type == "UNIQUE_KEY", columns))
		table.Constraints = expected(hocon.At(block, "constraint_key_rule"), keys)
	}
	var columns []row.Field
	for _, column := range options.Columns {
		columns = append(columns, row.Field{Name: column.Name, Type: l.fieldType(column.Type)})
		table.Columns = expected(hocon.At(block, "column_rule"), columns)
		for _, detail := range []*hocon.Node{column.Length, column.Nullable, column.Default, column.Comment} {
			if detail != nil {
				table.Details = append(table.Details,
					*expected(detail, assertion.Detail{Column: column.Name, Key: detail.Key, Value: detail.Text}))
			}
		}
	}
}
