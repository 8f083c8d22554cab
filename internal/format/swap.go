package format

import (
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// keepTakenKeys is for one UPDATE that changes several keys at once, such as 1 to 2 and 2 to 3. Written in turn, the
// second change would find the row that has just moved to 2, and move it on. So the second loses its old image, and
// the first gets that image as Displaces: the row that it overwrites.
func keepTakenKeys(rows []Decoded, keyNames row.Value) {
	var names []string
	for _, name := range logical.Elements(keyNames) {
		names = append(names, name.Text())
	}
	taken := map[string]*Decoded{}
	for i := range rows {
		updated := &rows[i]
		if updated.Before == nil {
			continue
		}
		from := keyIn(*updated.Before, names)
		to := keyIn(updated.Row, names)
		if slices.Equal(from, to) {
			continue
		}
		if taker := taken[fmt.Sprintf("%q", from)]; taker != nil {
			taker.Displaces = updated.Before
			updated.Before = nil
		}
		taken[fmt.Sprintf("%q", to)] = updated
	}
}

func keyIn(r row.Row, names []string) []string {
	key := make([]string, len(names))
	for i, name := range names {
		key[i] = r.At(findFolded(r.Schema, name)).Text()
	}
	return key
}
