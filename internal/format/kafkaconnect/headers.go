package kafkaconnect

import (
	"slices"

	"github.com/spillway/spillway/row"
)

type headerFrom struct {
	Fields    []string `key:"fields" required:"true"`
	Headers   []string `key:"headers" required:"true"`
	Operation string   `key:"operation" required:"true" enum:"move,copy"`
}

func (h *headerFrom) prepare() *badOption {
	if len(h.Fields) != len(h.Headers) {
		return &badOption{"headers", "must have a name for each of fields"}
	}
	return nil
}

func (h *headerFrom) apply(r *Record, s side) (bool, *row.Rejection) {
	whole, rejection := s.structIn(r)
	if whole == nil {
		return true, orTombstone(rejection)
	}
	for i, name := range h.Fields {
		found, rejection := pathSyntax{}.find(whole, name)
		if rejection != nil {
			return false, rejection
		}
		r.Headers = append(r.Headers, found.Clone(h.Headers[i]))
	}
	if h.Operation == "move" {
		whole.Members = without(whole.Members, h.Fields)
	}
	return true, nil
}

func without(members []datum, names []string) []datum {
	return slices.DeleteFunc(members, func(member datum) bool { return slices.Contains(names, member.Name) })
}

type insertHeader struct {
	plain
	Header string `key:"header" required:"true"`
	Value  string `key:"value.literal" required:"true"`
}

func (h *insertHeader) apply(r *Record, _ side) (bool, *row.Rejection) {
	header := guess(h.Value)
	header.Name = h.Header
	r.Headers = append(r.Headers, header)
	return true, nil
}

type dropHeaders struct {
	plain
	Headers []string `key:"headers" required:"true"`
}

func (h *dropHeaders) apply(r *Record, _ side) (bool, *row.Rejection) {
	r.Headers = without(r.Headers, h.Headers)
	return true, nil
}
