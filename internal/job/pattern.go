package job

import (
	"slices"
	"strings"
)

// TablePattern returns the sink's table with its placeholders, if rows may go to tables that are not among Targets.
func (s *Jdbc) TablePattern() (string, bool) {
	r := &s.route
	if r.query != "" || !r.isOpenEnded() && len(s.RouteFields) == 0 || r.listed != nil {
		return "", false
	}
	parts := slices.Concat([]string{r.database, r.schema}, r.parts)
	last := len(parts) - 1
	parts[last] = r.Prefix + parts[last] + r.Suffix
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "."), true
}

// TopicPattern returns the sink's topic with its placeholders.
func (k *KafkaSink) TopicPattern() string { return k.topic }
