package fromconnect

import (
	"maps"
	"slices"
	"strings"
)

// settings is a configuration that knows which of its keys have been dealt with.
type settings struct {
	values map[string]string
	taken  map[string]bool
}

// setting is a value with its whole key, for messages.
type setting struct {
	key, value string
	isSet      bool
}

// newSettings trims the values, as Connect does.
func newSettings(values map[string]string) *settings {
	s := &settings{values: map[string]string{}, taken: map[string]bool{}}
	for key, value := range values {
		s.values[key] = strings.TrimSpace(value)
	}
	return s
}

// take returns the first of some keys that is set. The settings may be nil.
func (s *settings) take(keys ...string) setting {
	for _, key := range keys {
		if s == nil {
			break
		}
		if value, isSet := s.values[key]; isSet {
			s.taken[key] = true
			return setting{key, value, true}
		}
	}
	return setting{key: keys[0]}
}

// group is the settings under a prefix, by the rest of their keys.
type group map[string]setting

func (g group) names() []string { return slices.Sorted(maps.Keys(g)) }

// takeUnder returns the keys with a prefix that have not been taken yet.
func (s *settings) takeUnder(prefix string) group {
	under := group{}
	if s == nil {
		return under
	}
	for key := range s.values {
		if name, found := strings.CutPrefix(key, prefix); found && !s.taken[key] {
			under[name] = s.take(key)
		}
	}
	return under
}

// fresh returns the same settings with none taken.
func (s *settings) fresh() *settings {
	if s == nil {
		return nil
	}
	return &settings{values: s.values, taken: map[string]bool{}}
}

func splitList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// hasAnyPrefix is for the lists of keys that are known to be harmless.
func hasAnyPrefix(key string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}
