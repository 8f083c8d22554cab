package dlq

import (
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/row"
)

const (
	messageColumn    = "error_message"
	stacktraceColumn = "stacktrace"
	timeColumn       = "occur_time"
)

// letterCopy is a letter as it is read back from a topic, an error table or an error file.
type letterCopy struct {
	// cells holds the columns that the copy has, as text.
	cells map[string]string
	// occurred is zero in a table, whose server compares the times.
	occurred time.Time
	// key, value and headers are only on a topic.
	key, value []byte
	headers    []MessageHeader
}

func (c *letterCopy) id() string { return c.cells[idColumn] }

// isBlank reports whether the copy has been erased. A column may have cut the word short, and a file pads it.
func (c *letterCopy) isBlank() bool {
	return !c.hasMessage() && c.cells[stacktraceColumn] == "" &&
		strings.HasPrefix(ErasedText, strings.TrimSpace(c.cells[messageColumn]))
}

// hasMessage is false for a copy that was made without include_original_data, whose texts quote nothing either.
func (c *letterCopy) hasMessage() bool {
	return c.cells[originalDataColumn] != "" || len(c.key)+len(c.value) > 0
}

// suits checks all of a filter but its statuses.
func (c *letterCopy) suits(f Filter, s search) bool {
	stage := c.cells["error_stage"]
	r := Rejection{
		Code:      row.Code(c.cells["error_code"]),
		TablePath: c.cells["source_table_path"],
		Fields:    c.cells["error_field"],
	}
	for known := range row.Stage(row.Stages) {
		if known.String() == stage {
			r.Stage = known
		}
	}
	criteria := f.Criteria
	if c.occurred.IsZero() {
		criteria.Since = time.Time{}
		criteria.Until = time.Time{}
	}
	isCode := func(wanted string) bool { return wanted == string(r.Code) }
	return criteria.MatchesCause(stage, r.TablePath, isCode) && criteria.MatchesLetter(c.id(), c.occurred) &&
		(f.Cause == "" || f.Cause == r.Cause()) && (f.Search == "" || c.holds(s))
}

func (c *letterCopy) holds(s search) bool {
	data := c.cells[originalDataColumn]
	decoded, _ := base64.StdEncoding.DecodeString(data) // it gives as much as is base64
	message := c.cells[messageColumn]
	return slices.Contains(s, c.id()) ||
		s.isIn(c.cells["source_table_path"], c.cells["error_code"], message, c.cells[stacktraceColumn], data,
			string(decoded)) || s.isInMessage(&Original{Key: c.key, Value: c.value, Headers: c.headers})
}
