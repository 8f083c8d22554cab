package replay

import (
	"errors"
	"slices"
	"strings"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/expr"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
)

// patch is the part of a repair that is computed from each row.
type patch struct {
	items   []expr.Item
	options expr.Options
	bound   map[*row.Schema]*boundPatch
}

type boundPatch struct {
	scope *expr.Scope
	terms []expr.Term
	err   error
}

// addPatch refuses a patch that suits none of the source's schemas.
func (r *repair) addPatch(text string) error {
	items, err := expr.ParseAssignments(text)
	if err == nil && !db.IsStorable(text) {
		err = errors.New("has a character that cannot be stored")
	}
	if err != nil {
		return usage.Errorf("patch: %v", err)
	}
	r.patch = &patch{
		items:   items,
		options: expr.Options{Coercer: r.job.Pipeline.Coercer},
		bound:   map[*row.Schema]*boundPatch{},
	}
	for _, target := range r.patch.targets() {
		if err := r.check("patch", assignment{field: target}); err != nil {
			return err
		}
		r.targets = append(r.targets, target)
	}
	for _, feed := range r.lenient().Source.Feeds {
		if err = r.patch.bind(feed.Format.Shape()).err; err == nil {
			return nil
		}
	}
	return usage.Errorf("patch: %v", err)
}

func (p *patch) targets() []string {
	names := make([]string, len(p.items))
	for i, item := range p.items {
		names[i] = item.Name
	}
	return names
}

func (p *patch) bind(shape *row.Schema) *boundPatch {
	if known := p.bound[shape]; known != nil {
		return known
	}
	b := &boundPatch{scope: expr.NewScope(shape, p.options), terms: make([]expr.Term, len(p.items))}
	for i := 0; i < len(p.items) && b.err == nil; i++ {
		b.terms[i], b.err = b.scope.Compile(p.items[i].Expr)
	}
	if len(p.bound) == rememberedShapes {
		clear(p.bound)
	}
	p.bound[shape] = b
	return b
}

// evaluate returns an assignment for each item, whose value is absent if it cannot be computed. A rejection
// quotes the patch only in its Detail, since the patch may hold data.
func (p *patch) evaluate(source row.Row) (assignments []assignment, rejections *row.Rejection) {
	if p == nil {
		return nil, nil
	}
	assignments = make([]assignment, len(p.items))
	for i, item := range p.items {
		assignments[i].field = item.Name
	}
	b := p.bind(source.Schema)
	if b.err != nil {
		return assignments, &row.Rejection{
			Code:    row.RuleError,
			Message: "the patch does not suit the row's fields",
			Detail:  b.err.Error(),
		}
	}
	b.scope.Load(source)
	defer b.scope.Release()
	for i, item := range p.items {
		value, cause := b.scope.Eval(&b.terms[i])
		if cause == nil {
			assignments[i].value = value
			continue
		}
		rejection := row.Reject(cause.Code, item.Name, "the patch cannot compute "+item.Name)
		rejection.Detail = strings.TrimSuffix(cause.Message+", "+cause.Detail, ", ")
		rejections = rejections.And(rejection)
	}
	return assignments, rejections
}

// changesAmong returns the assignments that would change a row.
func changesAmong(assignments []assignment, source row.Row) []assignment {
	return slices.DeleteFunc(slices.Clone(assignments), func(a assignment) bool {
		position, path := locate(source.Schema, a.field)
		was := source.At(position)
		is := withMember(was, path, a.value)
		return is.Text() == was.Text() && is.IsMissing() == was.IsMissing()
	})
}

// vouchesFor reports whether a patched row's key is still the one that the message was about. The chain may
// make a key of any field, so the message must show each part. A patch may also take a key from anywhere in
// the message's value, so for a part that it has written only the message's key counts.
func vouchesFor(o *dlq.Original, key sqlsink.Key, patched []assignment) bool {
	if len(patched) == 0 {
		return true
	}
	for column, text := range key.Parts() {
		witness := o
		if slices.ContainsFunc(patched, func(a assignment) bool { return a.mayBe(column, text) }) {
			witness = &dlq.Original{Key: o.Key}
		}
		if !Mentions(witness, column, text) {
			return false
		}
	}
	return true
}

// mayBe reports whether a column's value may be the assignment's. A field may reach its column under another
// name, so an equal value counts too.
func (a assignment) mayBe(column, text string) bool {
	return strings.EqualFold(a.field, column) || a.value.Text() == text
}
