package expr

import (
	"testing"
	"time"

	"github.com/spillway/spillway/row"
)

// dayReader reads a number as days where a time is wanted, and refuses text for a number.
type dayReader struct{}

func (dayReader) Read(v row.Value, as row.Type) (row.Value, *row.Rejection) {
	switch {
	case isTemporal(as.Kind):
		return row.DateValue(time.Unix(v.Int()*86400, 0).UTC()), nil
	case v.Kind() == row.String:
		return row.Value{}, row.Reject(row.BadValue, "", "has two readings")
	default:
		return v, nil
	}
}

func TestAProducersValuesAreReadWhereTheyAreUsed(t *testing.T) {
	unexplained := row.Type{Reader: dayReader{}}
	in := row.Row{
		Schema: row.NewOpenSchema(row.Field{Name: "born", Type: unexplained}, row.Field{Name: "price", Type: unexplained},
			row.Field{Name: "exact", Type: row.Type{Kind: row.Decimal, Reader: dayReader{}}}),
		Values: []row.Value{row.IntValue(19792), row.StringValue("1234"), row.DecimalValue("1.25")},
	}
	for _, c := range []struct {
		expression, want string
		keepsReader      bool
	}{
		{"born", "19792", true},
		{"(born)", "19792", true},
		{"COALESCE(born, price)", "19792", true},
		{"COALESCE(born, 0)", "19792", true},
		{"COALESCE(born, CAST('2000-01-01' AS DATE))", "2024-03-10", false},
		{"born + 1", "19793", false},
		{"CAST(born AS DATE)", "2024-03-10", false},
		{"YEAR(born)", "2024", false},
		{"born > CAST('2024-03-09' AS DATE)", "true", false},
		{"UPPER(price)", "1234", false},
		{"ABS(exact)", "1.25", false},
		{"price * 2", "BAD_VALUE: price has two readings", false},
		{"price > 100", "BAD_VALUE: price has two readings", false},
		{"price BETWEEN 1 AND 2", "BAD_VALUE: price has two readings", false},
	} {
		term, value, err := evaluate(c.expression, in, Options{})
		got := value.Text()
		if err != nil {
			got = err.Error()
		}
		if got != c.want || (term.Type.Reader != nil) != c.keepsReader {
			t.Errorf("%s: got %s with the reader %v, want %s", c.expression, got, term.Type.Reader, c.want)
		}
	}
}
