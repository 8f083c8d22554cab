package avro

import (
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
)

const escapeMark = "_x"

// strictName also matches the empty name, so that goavro gets to refuse it.
var strictName = regexp.MustCompile(`^([A-Za-z_]\w*)?$`)

// labelOf spells a name in the ASCII that goavro insists on and other writers do not.
func labelOf(name string) string {
	if strictName.MatchString(name) && !strings.HasPrefix(name, escapeMark) {
		return name
	}
	return escapeMark + hex.EncodeToString([]byte(name))
}

// typeLabels holds the labels that types have taken. Each has its own, because in goavro a name hides
// an earlier type, even a built-in one.
type typeLabels map[string]bool

func newTypeLabels() typeLabels {
	taken := typeLabels{}
	for _, name := range kindNames {
		taken[name] = true
	}
	return taken
}

func (taken typeLabels) take(name string) string {
	label := labelOf(strings.ReplaceAll(name, ".", "_"))
	for taken[label] {
		label += "_" + strconv.Itoa(len(taken))
	}
	taken[label] = true
	return label
}
