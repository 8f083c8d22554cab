package console

import (
	"strings"
	"testing"

	"github.com/spillway/spillway/dlq"
)

func TestOnlyTheLettersOwnRowIsMarked(t *testing.T) {
	const rows = `[{"n":1},{"n":2,"in":{"n":3}},{"n":4}]`
	for _, c := range []struct {
		payload     string
		index, rows int32
		isEvent     bool
		want        string
	}{
		{`{"in":{"n":1},"N":2,"data":[{"n":3}]}`, 0, 1, false, "2,"},
		{`[{"n":1}]`, 0, 1, false, "1"},
		{rows, 1, 3, false, "2,"},
		{`{"data":` + rows + `,"old":[{"n":5},{"n":6},{"n":7}],"sqlType":{"n":8}}`, 2, 3, true, "4"},
		{`{"before":{"n":1},"after":{"n":2},"source":{"n":3}}`, 0, 1, true, "2"},
		{`{"before":{"n":1},"after":{"id":2}}`, 0, 1, true, ""},
		{`{"schema":{"n":1},"payload":{"before":{"n":2},"after":null}}`, 0, 1, true, "2"},
		{`{"schema":{"n":1},"payload":{"n":2}}`, 0, 1, false, "2"},
		{`{"n":1,"rows":` + rows + `}`, 1, 3, false, ""},
	} {
		lines := payloadLines(c.payload)
		markRow(lines, &dlq.Entry{Field: "n", Index: c.index, Rows: c.rows}, c.isEvent)
		var marked string
		for _, line := range lines {
			if line.AtFault {
				marked += line.Rest
			}
		}
		if marked = strings.TrimSpace(marked); marked != c.want {
			t.Errorf("%s: marked %q, want %q", c.payload, marked, c.want)
		}
	}
}
