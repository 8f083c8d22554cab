package lookup

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/spillway/spillway/row"
)

// address is a URL with fields in its path or its query, and nowhere else.
type address struct {
	template
	// origin is the scheme, host and port, which is all of it that may be shown.
	origin string
	// inPath is how many of the fields come before the query.
	inPath int
}

// parseAddress never quotes the URL, which may hold a secret.
func parseAddress(written string) (address, error) {
	t, err := parseTemplate(strings.TrimSpace(written))
	if err != nil {
		return address{}, err
	}
	sample := strings.Join(t.texts, "x")
	parsed, err := url.Parse(sample)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" ||
		strings.ContainsAny(sample, "# ") {
		return address{}, errors.New("must be an http:// or https:// URL, with no space and no #")
	}
	if _, afterScheme, _ := strings.Cut(t.texts[0], "://"); !strings.ContainsAny(afterScheme, "/?") {
		return address{}, errors.New("may have fields only in its path and its query: a row cannot choose the host")
	}
	a := address{template: t, origin: parsed.Scheme + "://" + parsed.Host, inPath: len(t.fields)}
	if query := slices.IndexFunc(t.texts, func(text string) bool { return strings.Contains(text, "?") }); query >= 0 {
		a.inPath = query
	}
	return a, nil
}

// of returns a key's URL, unless a server might take that for another path than the one that is meant.
func (a address) of(key []row.Value) (_ string, ok bool) {
	for _, part := range key[:a.inPath] {
		if climbs(part.Text()) {
			return "", false
		}
	}
	return a.fill(key,
		func(_ int, text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }), true
}

// climbs reports whether a text has a segment that is empty, . or .., to a server that unescapes before it routes.
func climbs(text string) bool {
	for segment := range strings.SplitSeq(strings.ReplaceAll(text, `\`, "/"), "/") {
		if name, _, _ := strings.Cut(segment, ";"); name == "" || name == "." || name == ".." {
			return true
		}
	}
	return false
}
