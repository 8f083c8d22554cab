package format

import (
	"fmt"
	"slices"

	"github.com/spillway/spillway/internal/format/logical"
	"github.com/spillway/spillway/row"
)

// keepTakenKeys is for the rows of one UPDATE, which change their keys at the same time. Written in turn, a row
// that leaves a key would take along the earlier row that has just moved there. So it loses its old image,
// and the earlier row takes over the duty to remove it.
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
