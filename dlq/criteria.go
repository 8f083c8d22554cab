package dlq

import (
	"slices"
	"strings"
	"time"
)

// Criteria is the part of a selection that the queue and a redrive from a topic share. A letter must suit each field
// that is set, and any one item of a list. A redrive stores the JSON with its group's offsets.
type Criteria struct {
	IDs    []string `json:"id,omitempty"`
	Codes  []string `json:"code,omitempty"`
	Stages []string `json:"stage,omitempty"`
	Tables []string `json:"table,omitempty"`
	// Since and Until bound the time of the last failure. Since is inclusive, and Until is not.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// MatchesCause checks the stage, the table and the code. isCode reports whether an item of Codes names the letter's.
func (c Criteria) MatchesCause(stage, table string, isCode func(string) bool) bool {
	isStage := func(wanted string) bool { return strings.EqualFold(wanted, stage) }
	isTable := func(wanted string) bool { return wanted == table }
	return allows(c.Stages, isStage) && allows(c.Tables, isTable) && allows(c.Codes, isCode)
}

// MatchesLetter checks the rest.
func (c Criteria) MatchesLetter(id string, occurred time.Time) bool {
	isID := func(wanted string) bool { return wanted == id }
	tooEarly := !c.Since.IsZero() && occurred.Before(c.Since)
	tooLate := !c.Until.IsZero() && !occurred.Before(c.Until)
	return allows(c.IDs, isID) && !tooEarly && !tooLate
}

func allows(list []string, suits func(string) bool) bool {
	return len(list) == 0 || slices.ContainsFunc(list, suits)
}
