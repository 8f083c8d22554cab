package retry

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Outage is a server that is failing, or does not answer.
type Outage struct {
	// Server is empty if it is not known which, and Since is zero if it is not known since when.
	Server string    `json:"server"`
	Since  time.Time `json:"since,omitzero"`
	// Details say what was being done, and have the driver's own words.
	Details []string `json:"details"`
}

// Summary is the outage without its details.
func (o Outage) Summary() string {
	waiting := "waiting for " + cmp.Or(o.Server, "a server")
	if !o.Since.IsZero() {
		waiting += " since " + o.Since.UTC().Format("2006-01-02 15:04:05 UTC")
	}
	return waiting + "; Spillway keeps retrying, and nothing is lost"
}

// Outages has one for each server.
type Outages []Outage

// These keep a member's report of its outages small.
const mostDetails, longestDetail = 4, 1000

// With adds outages, and joins those of one server.
func (all Outages) With(more ...Outage) Outages {
	all = slices.Clone(all)
	for _, o := range more {
		i := slices.IndexFunc(all, func(known Outage) bool { return known.Server == o.Server })
		if i < 0 {
			all = append(all, o)
			continue
		}
		if all[i].Since.IsZero() || !o.Since.IsZero() && o.Since.Before(all[i].Since) {
			all[i].Since = o.Since
		}
		details := slices.Compact(slices.Sorted(slices.Values(slices.Concat(all[i].Details, o.Details))))
		all[i].Details = details[:min(len(details), mostDetails)]
	}
	slices.SortFunc(all, func(a, b Outage) int { return strings.Compare(a.Server, b.Server) })
	return all
}

// Since is zero if a server has no outage.
func (all Outages) Since(server string) time.Time {
	if i := slices.IndexFunc(all, func(o Outage) bool { return o.Server == server }); i >= 0 {
		return all[i].Since
	}
	return time.Time{}
}

// String is empty if there is none.
func (all Outages) String() string {
	texts := make([]string, len(all))
	for i, o := range all {
		texts[i] = fmt.Sprintf("%s (%s)", o.Summary(), strings.Join(o.Details, "; "))
	}
	return strings.Join(texts, "; ")
}

// Encode returns the form in which a member stores them, which is empty if there is none.
func (all Outages) Encode() string {
	if len(all) == 0 {
		return ""
	}
	text, _ := json.Marshal(all) // texts and times cannot fail
	return string(text)
}

// DecodeOutages reads what Encode has written. Format 1 stored only a detail.
func DecodeOutages(text string) (all Outages) {
	if text != "" && json.Unmarshal([]byte(text), &all) != nil {
		return Outages{{Details: []string{text}}}
	}
	return all
}
