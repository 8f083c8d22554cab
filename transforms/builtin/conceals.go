package builtin

import "github.com/spillway/spillway/row"

// A dead letter holds its message as it came. These say when that is more than the transform lets through.

// Conceals reports whether the selection drops a field. With schema = auto there may always be another.
func (s selection) Conceals(in *row.Schema) bool {
	kept := map[int]bool{}
	for _, name := range s.sources {
		if source, err := name.find(in); err == nil {
			kept[source.position] = true
		}
	}
	return in.Open() || len(kept) < in.Len()
}

// Conceals is false when it decrypts.
func (e encrypter) Conceals(*row.Schema) bool { return !e.decrypts }

// Conceals is false when it keeps the other fields.
func (f *flattener) Conceals(*row.Schema) bool { return !f.keepOthers }

// Conceals reports whether the query leaves a field out, or puts another value under its name.
func (q sqlQuery) Conceals(in *row.Schema) bool { return !q.query.KeepsFields(in) }
