package builtin

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// maxDigits bounds an amount on either side of its point, so that a sum stays exact and cheap.
const maxDigits = 100

var (
	decimalType = row.Type{Kind: row.Decimal}
	instantType = row.Type{Kind: row.Instant}
)

// stateOptions are those of every transform that keeps state.
type stateOptions struct {
	KeyField string `key:"key_field" required:"true" help:"the field whose value is also the key of the Kafka message"`
	Name     string `key:"name" help:"the name under which the state is stored. The default is the name of the transform"`
}

// stateful makes a transform Stateful.
type stateful struct{ spec transforms.StateSpec }

func (o stateOptions) keep(lifetime time.Duration) stateful {
	return stateful{transforms.StateSpec{Name: o.Name, KeyField: o.KeyField, Lifetime: lifetime}}
}

func (k stateful) Keeps() transforms.StateSpec { return k.spec }

func findAll(names []fieldName, in *row.Schema) ([]input, error) {
	inputs := make([]input, len(names))
	for i, name := range names {
		var err error
		inputs[i], err = name.find(in)
		if err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

// itemOf names the item of state for a row's values in some fields. A number equals its text, 1.50 is 1.5, and all
// missing values are one.
func itemOf(in row.Row, fields []input) string {
	var item []byte
	for _, field := range fields {
		if value := in.At(field.position); !value.IsMissing() {
			text := value.Text()
			if value.Kind() == row.Decimal && strings.Contains(text, ".") && !strings.ContainsAny(text, "eE") {
				text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
			}
			item = strconv.AppendQuote(item, text)
		}
		item = append(item, ',')
	}
	return string(item)
}

func insertsOnly(in row.Row, plugin string) *row.Rejection {
	if in.Change == row.Insert {
		return nil
	}
	return row.Reject(row.RuleError, "", plugin+" adds up inserts only, and this row is an update or a delete")
}

// amountOf returns nil for a missing value.
func amountOf(in row.Row, field input, coercer row.Coercer) (*apd.Decimal, *row.Rejection) {
	value, rejection := coercer.To(in.At(field.position), decimalType)
	if rejection != nil || value.IsMissing() {
		return nil, rejection.About(field.Name)
	}
	if text := value.Text(); len(text) <= 3*maxDigits {
		amount, _, err := apd.NewFromString(text)
		if err == nil && amount.Exponent >= -maxDigits && amount.NumDigits()+int64(amount.Exponent) <= maxDigits {
			return amount, nil
		}
	}
	return nil, row.Reject(row.OutOfRange, field.Name,
		fmt.Sprintf("%s has more than %d digits on one side of its point", field.Name, maxDigits))
}

// plus adds an amount to a stored sum, which is empty before the first.
func plus(sum string, amount *apd.Decimal) (string, error) {
	total := new(apd.Decimal)
	if sum != "" {
		if _, _, err := total.SetString(sum); err != nil {
			return "", fmt.Errorf("a stored sum is no number: %w", err)
		}
	}
	_, err := apd.BaseContext.Add(total, total, amount)
	return total.Text('f'), err
}

// eventTime is a row's time in milliseconds: that of a field, or else of its message.
type eventTime struct {
	field   *input
	coercer row.Coercer
}

func findEventTime(name string, in *row.Schema, coercer row.Coercer) (eventTime, error) {
	if name == "" {
		return eventTime{}, nil
	}
	field, err := fieldName{"time_field", name}.find(in)
	return eventTime{field: &field, coercer: coercer}, err
}

func (e eventTime) name() string {
	if e.field == nil {
		return ""
	}
	return e.field.Name
}

func (e eventTime) of(in row.Row, out transforms.Emitter) (int64, *row.Rejection) {
	if e.field == nil {
		return out.Message().Timestamp.UnixMilli(), nil
	}
	value, rejection := e.coercer.To(in.At(e.field.position), instantType)
	if rejection == nil && value.IsMissing() {
		return 0, row.Reject(row.NullNotAllowed, e.field.Name, e.field.Name+" is missing, and the row needs a time")
	}
	return value.Time().UnixMilli(), rejection.About(e.field.Name)
}

// recall reads an item of JSON, and reports whether there was one.
func recall[T any](state transforms.State, item string, into *T) (bool, error) {
	stored := state.Get(item)
	if stored == nil {
		return false, nil
	}
	if err := json.Unmarshal(stored, into); err != nil {
		return false, fmt.Errorf("the stored state is another transform's; give this one its own name: %w", err)
	}
	return true, nil
}
