package dlq

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
)

// Cause is the same for all letters with one stage, code, table and field.
func (f *Rejection) Cause() string {
	return digest(fmt.Sprintf("%d %q %q %q", f.Stage, f.Code, f.TablePath, f.Fields))
}

// overLength finds the figures in the sink's own words for a value that is too long.
var overLength = regexp.MustCompile(`has (\d+) (characters|bytes), and its column allows (\d+)`)

// ValueLength is that of a value which is too long, or zero.
func (f *Rejection) ValueLength() int64 {
	if f.Code != row.TooLong {
		return 0
	}
	found := overLength.FindStringSubmatch(f.Message)
	if found == nil {
		return 0
	}
	length, _ := strconv.ParseInt(found[1], 10, 64) // digits that we printed
	return length
}

// hint suggests the cure for letters like this one, the longest of whose values has some length.
func (f *Rejection) hint(longest int64) string {
	first, _, _ := strings.Cut(f.Fields, ",")
	field := "the field"
	set := "--set " + usage.ShellWord(cmp.Or(first, "FIELD")) + "="
	if first != "" {
		field = "`" + first + "`"
	}
	if _, statements, found := strings.Cut(f.Message, row.DDLLead); found && f.NativeCode == row.NeedsDDL {
		return "Run this, then replay: " + statements
	}
	switch f.Code {
	case row.TooLong:
		if found := overLength.FindStringSubmatch(f.Message); found != nil {
			return fmt.Sprintf("%s allows %s %s; the longest of these has %d. Widen the column, then replay.", field, found[3],
				found[2], longest)
		}
		return "A value is longer than its column. Widen the column, then replay."
	case row.OutOfRange:
		return "The type of " + field + " cannot hold these values. Widen it and replay, or replay with " + set + "VALUE."
	case row.NullNotAllowed:
		return "These rows lack " + field + ". Give the column a default or allow NULL, or replay with " + set + "VALUE."
	case row.BadValue:
		if strings.Contains(f.Message, "date_format") {
			return "Set date_format in the source to say how " + field + " is written, then replay."
		}
		return "The values of " + field + " do not fit its type. Change the type or convert them in a transform, " +
			"or replay with " + set + "VALUE."
	case row.DuplicateKey:
		return "The key is already stored. Ignore these if they are repeats; to overwrite, set primary_keys and replay " +
			"with --force."
	case row.ForeignKey:
		return "A row that these refer to is missing, or one still refers to them. Mend that, then replay; " +
			"retry { codes = [FOREIGN_KEY] } waits for late parents."
	case row.CheckFailed:
		return "A constraint or trigger refuses these rows. Change it and replay, or replay with " + set + "VALUE."
	case row.Malformed:
		return "These messages cannot be decoded. Correct the source's format and replay, replace a payload, or ignore them."
	case row.TooLarge:
		return "These rows pass a size limit. Raise the one that the example names, then replay."
	case row.UnknownField:
		return "The table has no column for " + field + ". Add one, or list the field in ignore_fields, then replay."
	case row.MissingKey:
		return "These rows lack their key. Replay each with " + set + "VALUE, or ignore them."
	case row.NoRoute:
		return "There is no table or partition for these rows. Create it, list it in the sink's tables, then replay."
	default:
		return f.Plugin + " refuses these rows. Change its rule and replay, replay with " + set + "VALUE, or ignore them."
	}
}

// replayCaveat ends a hint, each of which advises a replay, if a transform of the job refuses those.
func (q *Queue) replayCaveat() string {
	for _, link := range q.job.Pipeline.Chain {
		if spec, _ := chain.StateOf(link); spec.NoReplay != "" {
			return " But a row that goes through " + spec.Name + " cannot be replayed: " + spec.NoReplay + "."
		}
	}
	return ""
}
