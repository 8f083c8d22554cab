package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/format/event"
)

// History is what ALTER TABLE has done to the names of one source table's columns, as steps that a copy can take one at
// a time. A point in a History is a number of steps. A row has the names of one point, and the copy those of another.
type History struct {
	Steps      []event.Rename
	statements []statement
	leftovers  []string
	// asides are the places of the steps that move a dropped column aside.
	asides []int
}

// statement is one ALTER TABLE, whose steps go from one point to another.
type statement struct {
	place      event.Place
	start, end int
}

// NewHistory returns the steps of a life.
//
// A copy never drops a column, so its name is still taken when the source gives it to another. With freesNames, a step
// first moves the old column aside, and columns that swap names go through a spare one. Without it, there are no such
// steps, and rows go by their names.
func NewHistory(life Life, freesNames bool) *History {
	h := &History{leftovers: life.Leftovers}
	for _, alter := range life.Alters {
		start := len(h.Steps)
		for _, step := range oneAtATime(alter.Renames, freesNames) {
			if freesNames && h.isDropped(step.To, len(h.Steps)) {
				h.asides = append(h.asides, len(h.Steps))
				h.Steps = append(h.Steps, event.Rename{From: step.To, To: h.asideName(step.To, alter.Place)})
			}
			h.Steps = append(h.Steps, step)
		}
		h.statements = append(h.statements, statement{place: alter.Place, start: start, end: len(h.Steps)})
	}
	return h
}

func inOrder(alters []event.Alter) []event.Alter {
	return slices.SortedFunc(slices.Values(alters), func(a, b event.Alter) int {
		// Several statements may have one time, as MySQL's log has whole seconds.
		return cmp.Or(cmp.Compare(a.Place.Position.ChangedAt, b.Place.Position.ChangedAt),
			cmp.Compare(a.Place.Offset, b.Place.Offset))
	})
}

// oneAtATime orders a statement's renames so that each name is given up before it is taken.
func oneAtATime(renames []event.Rename, breaksCircles bool) (steps []event.Rename) {
	waiting := slices.Clone(renames)
	isWanted := func(rename event.Rename) bool {
		return slices.ContainsFunc(waiting, func(other event.Rename) bool { return isSameName(other.To, rename.From) })
	}
	isReady := func(rename event.Rename) bool {
		return !slices.ContainsFunc(waiting, func(other event.Rename) bool {
			return other != rename && isSameName(other.From, rename.To)
		})
	}
	for len(waiting) > 0 {
		next := slices.IndexFunc(waiting, isReady)
		first := slices.IndexFunc(waiting, isWanted)
		switch {
		case next >= 0:
			steps = append(steps, waiting[next])
			waiting = slices.Delete(waiting, next, next+1)
		case breaksCircles && first >= 0:
			spare := fmt.Sprintf("%s_swap_%d", waiting[first].From, len(steps))
			steps = append(steps, event.Rename{From: waiting[first].From, To: spare})
			waiting[first].From = spare
		default:
			return steps
		}
	}
	return steps
}

func (h *History) asideName(name string, place event.Place) string {
	dated := name + "_before_" + time.UnixMilli(place.Position.ChangedAt).UTC().Format("20060102")
	aside := dated
	for number := 2; h.lastAbout(aside, len(h.Steps)) != nil; number++ {
		aside = fmt.Sprint(dated, "_", number)
	}
	return aside
}

// isSameName ignores case, as MySQL does. An empty name is no column's.
func isSameName(a, b string) bool { return a != "" && strings.EqualFold(a, b) }

// lastAbout returns the last step before a point that gives or takes a name, or nil.
func (h *History) lastAbout(name string, point int) *event.Rename {
	for i := point - 1; i >= 0; i-- {
		if step := &h.Steps[i]; isSameName(step.From, name) || isSameName(step.To, name) {
			return step
		}
	}
	return nil
}

// isDropped reports whether, at a point, the last column that had a name is dropped.
func (h *History) isDropped(name string, point int) bool {
	last := h.lastAbout(name, point)
	if last == nil {
		return slices.ContainsFunc(h.leftovers, func(leftover string) bool { return isSameName(leftover, name) })
	}
	return last.To == ""
}

// MovesAside reports whether the step after a point only makes room for another column of the same name.
func (h *History) MovesAside(point int) bool { return slices.Contains(h.asides, point) }

// Fit says how well some names fit each point of a History. Only the differences between points have a meaning.
type Fit []misfit

// misfit counts the names that the source does not have at a point, and the source's names that are not among them.
type misfit struct{ extra, missing int }

// FitOfRow takes a function that tells the names of a row's fields.
func (h *History) FitOfRow(has func(name string) bool) Fit { return h.fit(has, false) }

func (h *History) fit(has func(name string) bool, keepsDropped bool) Fit {
	fit := make(Fit, 1, len(h.Steps)+1)
	var now misfit
	for i, step := range h.Steps {
		// A row loses a name when the source drops it, and a copy only when the column is moved aside.
		switch {
		case step.From == "":
		case keepsDropped && step.To == "", !keepsDropped && h.MovesAside(i):
		case has(step.From):
			now.extra++
		default:
			now.missing--
		}
		switch {
		case step.To == "":
		case has(step.To):
			now.extra--
		default:
			now.missing++
		}
		fit = append(fit, now)
	}
	return fit
}

// PointOfRow returns the point whose names a row has. The names themselves count first, since a connector that sends a
// row again may give it a later place. Where the source has had them twice, the row's place decides. Names that it
// lacks count last, as a row need not have all its columns.
func (h *History) PointOfRow(fit Fit, place event.Place) int {
	end := len(h.Steps)
	fitsBetter := func(other misfit) bool { return other.extra < fit[end].extra }
	if end == 0 || place.Compare(h.statements[len(h.statements)-1].place) > 0 && !slices.ContainsFunc(fit, fitsBetter) {
		return end // as nearly every row is
	}
	best := 0
	var bestCost [3]int
	outOfOrder := 0
	for _, s := range h.statements {
		outOfOrder -= place.Compare(s.place)
		cost := [3]int{fit[s.end].extra, outOfOrder, fit[s.end].missing}
		if slices.Compare(cost[:], bestCost[:]) <= 0 {
			best = s.end
			bestCost = cost
		}
	}
	return best
}

// PointOfTable returns the latest point, up to a limit, that the columns of a copy fit best.
func (h *History) PointOfTable(has func(name string) bool, limit int) int {
	fit := h.fit(has, true)
	best := 0
	for point := range limit + 1 {
		if fit[point].extra <= fit[best].extra {
			best = point
		}
	}
	return best
}

// Advance takes the steps from a point on that need no DDL in a copy, and returns the point that it comes to.
func (h *History) Advance(point int, has func(name string) bool) int {
	for ; point < len(h.Steps); point++ {
		if step := h.Steps[point]; step.From != "" && step.To != "" && has(step.From) && !has(step.To) {
			break
		}
	}
	return point
}

// NamesAt returns what the names of one point are at a later one.
func (h *History) NamesAt(names []string, from, to int) []string {
	names = slices.Clone(names)
	find := func(name string) int {
		return slices.IndexFunc(names, func(other string) bool { return isSameName(other, name) })
	}
	for _, step := range h.Steps[from:to] {
		if i := find(step.From); i >= 0 && step.To != "" && find(step.To) < 0 {
			names[i] = step.To
		}
	}
	return names
}

// StepsOf returns the steps that have led a column to the name that it has at a point, from the last to the first.
func (h *History) StepsOf(name string, point int) (steps []event.Rename) {
	for _, step := range slices.Backward(h.Steps[:point]) {
		if isSameName(step.To, name) {
			steps = append(steps, step)
			name = step.From
		}
	}
	return steps
}

// Mark is a point in a form that stays true when earlier statements become known. It is stored as JSON.
type Mark struct {
	// Place is that of a statement, or of the row that the copy began with. It is never zero.
	Place event.Place `json:"place"`
	// Steps is how many of that statement's steps are before the point.
	Steps int `json:"steps"`
}

// MarkOf returns the mark of a point. That of point 0 is just before the first statement, which must exist.
func (h *History) MarkOf(point int) Mark {
	for _, s := range slices.Backward(h.statements) {
		if s.start < point {
			return Mark{Place: s.place, Steps: point - s.start}
		}
	}
	return Mark{Place: h.statements[0].place}
}

// PointOfMark is the reverse of MarkOf.
func (h *History) PointOfMark(mark Mark) int {
	point := 0
	for _, s := range h.statements {
		switch {
		case s.place == mark.Place:
			return min(s.start+mark.Steps, s.end)
		case mark.Place.Compare(s.place) > 0:
			point = s.end
		}
	}
	return point
}
