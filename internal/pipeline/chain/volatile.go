package chain

import (
	"cmp"
	"slices"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// WhyVolatile names the transform by which a field of some streams may get another value when its message is read
// again. With no field it asks the same of whether a row gets there at all. It returns "" if there is none, and goes
// by the shapes that the links have been given so far.
func (r *Runner) WhyVolatile(streams []int, field string) string {
	search := volatility{stages: r.stages, known: map[streamField]string{}}
	return search.inAny(streams, field)
}

type streamField struct {
	stream int
	field  string
}

// volatility follows fields back through the links.
type volatility struct {
	stages []stage
	known  map[streamField]string
}

func (v volatility) inAny(streams []int, field string) (why string) {
	for _, stream := range streams {
		asked := streamField{stream, field}
		if _, isKnown := v.known[asked]; !isKnown && stream > 0 {
			v.known[asked] = v.after(&v.stages[stream-1], field)
		}
		why = cmp.Or(why, v.known[asked])
	}
	return why
}

func (v volatility) after(s *stage, field string) string {
	var inherited string
	input := func(name string) bool {
		why := v.inAny(s.Inputs, name)
		inherited = cmp.Or(inherited, why)
		return why != ""
	}
	if field == "" && input("") {
		return inherited
	}
	for in, bound := range s.bindings {
		if bound.err == nil && s.isVolatile(in, bound.step.Output, field, input) {
			return cmp.Or(inherited, s.Title())
		}
	}
	return ""
}

func (s *stage) isVolatile(in, out *row.Schema, field string, input func(string) bool) bool {
	if field != "" && !slices.Contains(out.Names(), field) {
		return false
	}
	if transform, tells := s.Transform.(transforms.Volatile); tells {
		return transform.IsVolatile(in, field, input)
	}
	if slices.Contains(in.Names(), field) {
		return input(field)
	}
	// A new field may be made of any other.
	return field != "" && slices.ContainsFunc(in.Names(), input)
}
