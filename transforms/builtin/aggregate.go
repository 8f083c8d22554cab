package builtin

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/spillway/spillway/row"
)

// aggregate is one of a window's totals. That is stored as a number's text, which is empty until there is a value.
type aggregate struct {
	Function string `key:"function" enum:"COUNT,SUM,MIN,MAX" required:"true" help:"what to compute"`
	Field    string `key:"field" help:"the field with the number. COUNT counts the rows that have this field, or all rows if you name no field"`
	As       string `key:"as" help:"the new field for the total. The default is made from the function and the field, such as sum_amount"`
}

// complete fills in the name, and returns the total's field.
func (a *aggregate) complete(key string) (row.Field, error) {
	a.As = cmp.Or(a.As, strings.TrimSuffix(strings.ToLower(a.Function)+"_"+a.Field, "_"))
	switch {
	case a.Function == "COUNT":
		return row.Field{Name: a.As, Type: row.Type{Kind: row.Int}}, nil
	case a.Field == "":
		return row.Field{}, badOption(key, "%s needs a field", a.Function)
	}
	return row.Field{Name: a.As, Type: decimalType}, nil
}

func (a *aggregate) add(total string, in row.Row, field input, coercer row.Coercer) (string, error) {
	if a.Field != "" && in.At(field.position).IsMissing() {
		return total, nil
	}
	if a.Function == "COUNT" {
		return strconv.FormatInt(a.value(total).Int()+1, 10), nil
	}
	amount, rejection := amountOf(in, field, coercer)
	switch {
	case rejection != nil:
		return "", rejection
	case amount == nil:
		return total, nil
	case a.Function == "SUM", total == "":
		return plus(total, amount)
	}
	order := row.CompareNumbers(amount.Text('f'), total)
	isNewExtreme := order < 0 && a.Function == "MIN" || order > 0 && a.Function == "MAX"
	if isNewExtreme {
		return amount.Text('f'), nil
	}
	return total, nil
}

func (a *aggregate) value(total string) row.Value {
	switch {
	case a.Function == "COUNT":
		count, _ := strconv.ParseInt(total, 10, 64) // none is 0
		return row.IntValue(count)
	case total == "":
		return row.NullValue()
	}
	return row.DecimalValue(total)
}
