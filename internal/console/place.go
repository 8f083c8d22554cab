package console

import (
	"maps"
	"net/url"
)

// place is a page's address, from which its links are made. The whole of a view's state is in it.
type place struct {
	path  string
	query url.Values
}

// newPlace leaves out the empty fields that a form sends.
func newPlace(path string, query url.Values) place {
	kept := url.Values{}
	for name, values := range query {
		for _, value := range values {
			if value != "" {
				kept.Add(name, value)
			}
		}
	}
	return place{path: path, query: kept}
}

func (p place) Get(name string) string { return p.query.Get(name) }

// With links to the first page of the view with one parameter changed. An empty value removes it.
func (p place) With(name, value string) string {
	query := maps.Clone(p.query)
	query.Del("cursor")
	query.Set(name, value)
	if value == "" {
		query.Del(name)
	}
	if len(query) == 0 {
		return p.path
	}
	return p.path + "?" + query.Encode()
}

func (p place) without(name string) place {
	p.query = maps.Clone(p.query)
	p.query.Del(name)
	return p
}

// pager links the pages of a list. Each link is empty where there is no such page.
type pager struct{ Newest, Older string }

func (p place) pager(next string) (links pager) {
	if p.Get("cursor") != "" {
		links.Newest = p.With("cursor", "")
	}
	if next != "" {
		links.Older = p.With("cursor", next)
	}
	return links
}
