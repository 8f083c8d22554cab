package logical

import (
	"testing"

	"github.com/spillway/spillway/row"
)

func TestAnEnumsMemberLosesTheEscapeOfItsComma(t *testing.T) {
	enum, _ := Connect("io.debezium.data.Enum", map[string]string{"allowed": `plain,a\,b,c\\,d`})
	for sent, want := range map[string]string{"plain": "plain", `a\,b`: "a,b", "a,b": "a,b", `c\\,d`: `c\,d`,
		`c\,d`: `c\,d`} {
		got, rejection := enum.Apply(row.StringValue(sent))
		if rejection != nil || got.Text() != want {
			t.Errorf("%s became %s, %v; want %s", sent, got.Text(), rejection, want)
		}
	}
}
