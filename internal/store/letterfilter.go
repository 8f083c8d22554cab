package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// filterSQL is the whole filter as a condition on spillway_letters, except for the job.
func filterSQL(d db.Dialect, f dlq.Filter) string {
	if len(f.Statuses) == 0 {
		return "1 = 0"
	}
	where := "status IN " + db.List(d, f.Statuses)
	if f.Stages != nil {
		var numbers []row.Value
		for stage := range row.Stage(row.Stages) {
			if slices.Contains(f.Stages, stage.String()) {
				numbers = append(numbers, intValue(stage))
			}
		}
		where += " AND stage IN " + string(db.AppendTuple(nil, d, numbers))
	}
	if f.Codes != nil {
		where += " AND code IN " + db.List(d, f.Codes)
	}
	if f.Tables != nil {
		where += " AND table_path IN " + db.List(d, f.Tables)
	}
	return where + filterWithinGroup(d, f)
}

// filterWithinGroup returns the filter's conditions, each after an AND, other than those on status, stage, code and
// table. Those four are the same for all the letters of a dlq.Group.
func filterWithinGroup(d db.Dialect, f dlq.Filter) string {
	var where strings.Builder
	add := func(applies bool, format string, args ...any) {
		if applies {
			fmt.Fprintf(&where, " AND "+format, args...)
		}
	}
	add(f.IDs != nil, "error_id IN %s", db.List(d, f.IDs))
	add(f.Cause != "", "cause = %s", db.Literal(d, f.Cause))
	add(!f.Since.IsZero(), "occurred_at >= %d", f.Since.UnixMilli())
	add(!f.Until.IsZero(), "occurred_at < %d", f.Until.UnixMilli())
	add(f.Pinned, "first_at <= %d", f.AsOf)
	add(f.OnlyDoubtful, "(status <> 'superseded' OR action_id = '%s')", dlq.SupersededByKeyAlone)
	add(f.Published, "%s", isPublished(d))
	add(!f.SettledBefore.IsZero(), "settled_at < %d", f.SettledBefore.UnixMilli())
	add(f.Unerased, "%s", isUnerased)
	add(f.Search != "", "(%s)", searchFor(d, f.Search))
	return where.String()
}

var (
	likeEscapes = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")
	isUnerased  = fmt.Sprint("original_size <> ", sizeOfErased(dlq.LetterErased))
)

func hasBytes(d db.Dialect, column, text string) string {
	return fmt.Sprintf(d.Syntax().HasBytes, column, d.AppendLiteral(nil, row.BytesValue([]byte(text))))
}

// holdsText overlooks case.
func holdsText(d db.Dialect, column, text string) string {
	return fmt.Sprintf("LOWER(%s) LIKE LOWER(%s) ESCAPE '!'", column, db.Literal(d, "%"+likeEscapes.Replace(text)+"%"))
}

// searchFor is the condition that a letter's table, code, error or message holds a text, in any of its JSON spellings.
func searchFor(d db.Dialect, text string) string {
	like := func(column, text string) string { return holdsText(d, column, text) }
	terms := []string{like("table_path", text), like("code", text), like("message", text)}
	for _, spelling := range dlq.Spellings(text) {
		inPart := "m.field = 1 AND " + hasBytes(d, "m.bytes", spelling)
		// Of the many letters of one message, only the first have its text.
		inSibling := "original_text = '' AND message_id IN (SELECT s.message_id FROM " + nameIn(d, lettersTable) +
			" s WHERE " +
			"s.message_id <> '' AND " +
			like("s.original_text", spelling) + ")"
		inLargeMessage := "(SELECT COUNT(*) FROM " + nameIn(d, messagesTable) +
			" m WHERE m.message_id = l.message_id AND " + inPart + ") > 0"
		terms = append(terms,
			like("original_text", spelling), "message_id <> '' AND "+inSibling, "message_id <> '' AND "+inLargeMessage)
	}
	// The texts are read in a subquery, so that the query around it needs no column that its index lacks.
	return fmt.Sprintf("(%s) AND (SELECT COUNT(*) FROM %s l WHERE l.error_id = spillway_letters.error_id AND (%s)) > 0",
		mayHold(dlq.Spellings(text)), nameIn(d, lettersTable), strings.Join(terms, " OR "))
}
