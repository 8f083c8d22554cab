package format

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/spillway/spillway/internal/format/event"
)

const identifier = "(`(?:[^`]|``)+`|\"[^\"]+\"|[\\pL\\pN_$]+)"

var (
	// notCode matches a name in backticks only so that no quote or comment is seen inside one.
	notCode    = regexp.MustCompile("(?s)`[^`]*`|'(?:[^'\\\\]|\\\\.|'')*'|/\\*.*?\\*/|(?:-- |#)[^\\n]*")
	alterTable = regexp.MustCompile(`(?i)^\s*ALTER\s+(?:(?:ONLINE|IGNORE)\s+)*TABLE\s+(?:IF\s+EXISTS\s+)?` +
		`(?:` + identifier + `\s*\.\s*)?` + identifier)
	// columnClause has the two names of RENAME COLUMN, the two of CHANGE, and the one of ADD or of DROP.
	columnClause = regexp.MustCompile(`(?i)(?:^|,)\s*(?:` +
		`RENAME\s+COLUMN\s+(?:IF\s+EXISTS\s+)?` + identifier + `\s+TO\s+` + identifier +
		`|CHANGE\s+(?:COLUMN\s+)?(?:IF\s+EXISTS\s+)?` + identifier + `\s+` + identifier +
		`|ADD\s+(?:COLUMN\s+)?(?:IF\s+NOT\s+EXISTS\s+)?` + identifier +
		`|DROP\s+(?:COLUMN\s+)?(?:IF\s+EXISTS\s+)?` + identifier + `)`)
	// cascadingKey has the name of the parent.
	cascadingKey = regexp.MustCompile(`(?i)\bFOREIGN\s+KEY[^(]*\([^)]*\)\s*REFERENCES\s+(?:` + identifier + `\s*\.\s*)?` +
		identifier + `\s*\([^)]*\)[\s\w]*?\bON\s+(?:DELETE|UPDATE)\s+(?:CASCADE|SET\s+NULL)`)
)

// schemaChange is the source row of an event that holds a statement of MySQL's. It changes no row.
func schemaChange(statement, table string, at int64) Decoded {
	var texts []string
	statement = notCode.ReplaceAllStringFunc(statement, func(part string) string {
		switch part[0] {
		case '`':
			return part
		case '\'':
			texts = append(texts, part)
			return fmt.Sprintf("'%d'", len(texts)-1)
		default:
			return " "
		}
	})
	changed := Decoded{Filtered: true}
	for _, names := range cascadingKey.FindAllStringSubmatch(statement, -1) {
		changed.Cascades = append(changed.Cascades, event.Cascade{Child: table, Parent: unquote(names[2])})
	}
	head := alterTable.FindString(statement)
	if head == "" {
		return changed
	}
	clauses := statement[len(head):]
	places := columnClause.FindAllStringIndex(clauses, -1)
	for i, names := range columnClause.FindAllStringSubmatch(clauses, -1) {
		rename := event.Rename{
			Table: table, From: unquote(names[1] + names[3] + names[6]), To: unquote(names[2] + names[4] + names[5]),
			Time: at, Clause: i,
		}
		if rename.From == "" {
			rename.Default, rename.HasDefault = defaultIn(clauses[places[i][1]:], texts)
		}
		if rename.From != rename.To {
			changed.Renames = append(changed.Renames, rename)
		}
	}
	return changed
}

func unquote(name string) string {
	if name == "" || name[0] != '`' && name[0] != '"' {
		return name
	}
	return strings.ReplaceAll(name[1:len(name)-1], "``", "`")
}
