package store

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// searchFor is the condition that a letter has a text as its id, in its own texts, or in the reason for ignoring it.
func searchFor(d db.Dialect, text string) string {
	terms := []string{inOwnTexts(d, text), inReason(d, text)}
	if id := strings.ToLower(text); dlq.IsLetterID(id) {
		terms = append(terms, "error_id = "+db.Literal(d, id))
	}
	return strings.Join(terms, " OR ")
}

// inOwnTexts is the condition that a letter's table, code, error or message holds a text, in any of its JSON spellings.
func inOwnTexts(d db.Dialect, text string) string {
	c := newCaseless(d, text)
	terms := []string{c.holds("table_path", c.text), c.holds("code", c.text), c.holds("message", c.text)}
	var inSibling, inPart []string
	for _, spelling := range dlq.Spellings(c.text) {
		terms = append(terms, c.holds("original_text", spelling))
		inSibling = append(inSibling, c.holds("s.original_text", spelling))
	}
	for _, spelling := range dlq.Spellings(text) {
		inPart = append(inPart, hasBytes(d, "m.bytes", spelling))
	}
	terms = append(terms,
		// Of the many letters of one message, only the first have its text.
		fmt.Sprintf("message_id <> '' AND original_text = '' AND message_id IN "+
			"(SELECT s.message_id FROM %s s WHERE s.message_id <> '' AND (%s))",
			nameIn(d, lettersTable), strings.Join(inSibling, " OR ")),
		fmt.Sprintf("message_id <> '' AND "+
			"(SELECT COUNT(*) FROM %s m WHERE m.message_id = l.message_id AND m.field = 1 AND (%s)) > 0",
			nameIn(d, messagesTable), strings.Join(inPart, " OR ")))
	// The texts are read in a subquery, so that the query around it needs no column that its index lacks.
	return fmt.Sprintf("(%s) AND (SELECT COUNT(*) FROM %s l WHERE l.error_id = spillway_letters.error_id AND (%s)) > 0",
		mayHold(dlq.Spellings(text)), nameIn(d, lettersTable), strings.Join(terms, " OR "))
}

// inReason is the condition that a letter is ignored for a reason that holds a text. It reads no letter unless some
// reason does. After a failed replay, the action that ignored the letter is in its history.
func inReason(d db.Dialect, text string) string {
	actions := fmt.Sprintf("(SELECT a.action_id FROM %s a WHERE a.action = '%s' AND %s)",
		nameIn(d, activity), dlq.ActionIgnore, holdsText(d, "a.note", text))
	const same = "l.error_id = spillway_letters.error_id"
	return fmt.Sprintf("status = 'ignored' AND EXISTS %[1]s AND "+
		"((SELECT COUNT(*) FROM %[2]s l WHERE %[4]s AND l.action_id IN %[1]s) > 0 OR "+
		"(SELECT COUNT(*) FROM %[3]s l WHERE %[4]s AND l.attempt = %[5]d AND l.action_id IN %[1]s) > 0)",
		actions, nameIn(d, lettersTable), nameIn(d, attemptsTable), same, dlq.IgnoringAttempt)
}

func hasBytes(d db.Dialect, column, text string) string {
	return fmt.Sprintf(d.Syntax().HasBytes, column, d.AppendLiteral(nil, row.BytesValue([]byte(text))))
}

// holdsText overlooks case.
func holdsText(d db.Dialect, column, text string) string {
	c := newCaseless(d, text)
	return c.holds(column, c.text)
}

// maxFolded bounds the depth of a caseless condition. It is more than an alphabet has.
const maxFolded = 40

// caseless looks for one text in any case. LOWER knows only ASCII in SQLite and under PostgreSQL's C locale, and
// knows no JSON escape anywhere. So the other cases of the text's letters are replaced one by one.
type caseless struct {
	dialect db.Dialect
	// text has the letters in lower case.
	text    string
	letters []rune
}

func newCaseless(d db.Dialect, text string) caseless {
	c := caseless{dialect: d}
	c.text = strings.Map(func(r rune) rune {
		lower := foldCase(r)
		switch {
		case lower < utf8.RuneSelf || unicode.SimpleFold(lower) == lower:
			return r
		case slices.Contains(c.letters, lower):
		case len(c.letters) == maxFolded:
			return r
		default:
			c.letters = append(c.letters, lower)
		}
		return lower
	}, text)
	return c
}

var likeEscapes = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

// holds is the condition that a column has one of the spellings of the text.
func (c caseless) holds(column, spelling string) string {
	folded := "LOWER(" + column + ")"
	for _, lower := range c.letters {
		for other := unicode.SimpleFold(lower); other != lower; other = unicode.SimpleFold(other) {
			from := string(other)
			to := string(lower)
			if !strings.Contains(spelling, to) {
				from = dlq.AsJSONEscapes(from)
				to = dlq.AsJSONEscapes(to)
			}
			folded = fmt.Sprintf("REPLACE(%s, %s, %s)", folded, db.Literal(c.dialect, from), db.Literal(c.dialect, to))
		}
	}
	pattern := db.Literal(c.dialect, "%"+likeEscapes.Replace(spelling)+"%")
	return fmt.Sprintf("%s LIKE LOWER(%s) ESCAPE '!'", folded, pattern)
}
