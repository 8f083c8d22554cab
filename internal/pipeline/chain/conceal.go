package chain

import (
	"slices"

	"github.com/spillway/spillway/transforms"
)

// Conceals reports whether a link may encrypt, mask or drop a field of some flows. A transform that is no
// Concealer is assumed to.
func (l *Link) Conceals(in []Flow) bool {
	transform, tells := l.Transform.(transforms.Concealer)
	if !tells {
		return true
	}
	return slices.ContainsFunc(in, func(flow Flow) bool {
		return (!flow.Known() || l.takes(flow.Table)) && transform.Conceals(flow.Shape)
	})
}
