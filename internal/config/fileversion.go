package config

import (
	"crypto/sha256"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/hocon"
)

// ownSetting matches the path of a setting that the members of one job may have different values for.
// It covers secrets and URLs too, as a digest that others can read would let them test a guess.
var ownSetting = regexp.MustCompile(`(?i)^\.env\.(http|verify|read_limit|job\.mode)\b|` +
	`(instance\.id|client\.id|client\.rack|parallelism|url|password|passwd|pwd|secret|token|jaas\.config|headers|[._]key)$`)

// fileVersion returns a short digest of a file's settings, with its variables and includes resolved.
// Comments, layout and the order of keys make no difference.
func fileVersion(root *hocon.Node) string {
	digest := sha256.New()
	for _, section := range sectionNames {
		if node := root.Get(section); node != nil {
			writeSettings(digest, "."+section, node)
		}
	}
	return fmt.Sprintf("%.4x", digest.Sum(nil))
}

func writeSettings(w io.Writer, path string, node *hocon.Node) {
	if ownSetting.MatchString(path) {
		return
	}
	switch node.Kind {
	case hocon.Object:
		byKey := func(a, b *hocon.Node) int { return strings.Compare(a.Key, b.Key) }
		for _, child := range slices.SortedFunc(slices.Values(node.Children), byKey) {
			writeSettings(w, path+"."+child.Key, child)
		}
	case hocon.List:
		for i, child := range node.Children {
			writeSettings(w, fmt.Sprint(path, ".", i), child)
		}
	default:
		fmt.Fprintf(w, "%q=%q\n", path, node.Text)
	}
}
