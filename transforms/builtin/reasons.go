package builtin

// This file has the answers of the transforms that are a transforms.Filter.

func (q sqlQuery) FilterReason() string {
	if q.query.Condition() == "" {
		return "it has no elements to explode"
	}
	return "WHERE " + q.query.Condition() + " is not true"
}

func (*lookupTransform) FilterReason() string { return "its key was not found" }
func (*validator) FilterReason() string       { return "it breaks a rule" }
func (deduplicator) FilterReason() string     { return "it repeats an earlier row" }
func (kindFilter) FilterReason() string       { return "its kind of change is not taken" }
func (tableFilter) FilterReason() string      { return "its table is not taken" }
