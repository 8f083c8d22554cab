package transforms

import "github.com/spillway/spillway/row"

// TableRouter is a Transform that renames or drops whole tables. Spillway applies its answer to rows before Apply
// sees them, and also to tombstones, to truncates, and to the tables that the job creates at start.
type TableRouter interface {
	Transform
	// RouteTable returns what a table becomes, and whether it is kept. It must always answer the same for a table.
	// The zero TablePath stands for a table that is not known until its messages come.
	RouteTable(from row.TablePath) (to row.TablePath, keep bool)
}

// Diverter is a Transform that also makes rows for a table of its own, such as a table of validation errors.
type Diverter interface {
	Transform
	// Diversion returns a second transform, which is given the same input, and the table that its rows go to.
	// The transform is nil if the options ask for no such table.
	Diversion() (maker Transform, into row.TablePath)
}

// DeleteHider is a Transform that may drop deletes or turn them into inserts. A truncate never reaches Apply, so
// Spillway asks here: after a transform that hides deletes, a truncate deletes nothing either.
type DeleteHider interface {
	Transform
	HidesDeletes() bool
}
