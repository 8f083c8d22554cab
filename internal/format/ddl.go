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
	// With IF NOT EXISTS, the table may have been there before.
	createTable = regexp.MustCompile(`(?i)^\s*CREATE\s+(?:OR\s+REPLACE\s+)?TABLE\s+(IF\s+NOT\s+EXISTS\b)?`)
	// columnClause has the two names of RENAME COLUMN, the two of CHANGE, and the one of ADD or of DROP.
	columnClause = regexp.MustCompile(`(?i)(?:^|,)\s*(?:` +
		`RENAME\s+COLUMN\s+(?:IF\s+EXISTS\s+)?` + identifier + `\s+TO\s+` + identifier +
		`|CHANGE\s+(?:COLUMN\s+)?(?:IF\s+EXISTS\s+)?` + identifier + `\s+` + identifier +
		`|ADD\s+(?:COLUMN\s+)?(?:IF\s+NOT\s+EXISTS\s+)?` + identifier +
		`|DROP\s+(?:COLUMN\s+)?(?:IF\s+EXISTS\s+)?` + identifier + `)`)
	// notAColumn matches a columnClause whose name is a keyword.
	notAColumn = regexp.MustCompile(`(?i)(?:^|,)\s*(?:ADD|DROP)\s+` +
		`(?:CHECK|CONSTRAINT|FOREIGN|FULLTEXT|INDEX|KEY|PARTITION|PRIMARY|SPATIAL|UNIQUE)$`)
	addedList = regexp.MustCompile(`(?i)\bADD\s*(?:COLUMN\s*)?\((?:[^()]|\([^()]*\))*\)`)
	// cascadingKey has the name of the parent.
	cascadingKey = regexp.MustCompile(`(?i)\bFOREIGN\s+KEY[^(]*\([^)]*\)\s*REFERENCES\s+(?:` + identifier + `\s*\.\s*)?` +
		identifier + `\s*\([^)]*\)[\s\w]*?\bON\s+(?:DELETE|UPDATE)\s+(?:CASCADE|SET\s+NULL)`)
)

// schemaChange is the source row of an event that holds a statement of MySQL's. It changes no row.
func schemaChange(statement, table string, at event.Position) Decoded {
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
	changed := Decoded{Filtered: true, Origin: Origin{Position: at}}.from(table)
	for _, names := range cascadingKey.FindAllStringSubmatch(statement, -1) {
		changed.Cascades = append(changed.Cascades, event.Cascade{Child: table, Parent: unquote(names[2])})
	}
	created := createTable.FindStringSubmatch(statement)
	changed.Creates = created != nil && created[1] == ""
	head := alterTable.FindString(statement)
	if head == "" {
		return changed
	}
	clauses := statement[len(head):]
	clauses = addedList.ReplaceAllStringFunc(clauses, spellOutList)
	places := columnClause.FindAllStringIndex(clauses, -1)
	for i, names := range columnClause.FindAllStringSubmatch(clauses, -1) {
		rename := event.Rename{From: unquote(names[1] + names[3] + names[6]), To: unquote(names[2] + names[4] + names[5])}
		if rename.From == "" {
			rename.Default, rename.HasDefault = defaultIn(clauses[places[i][1]:], texts)
		}
		if rename.From != rename.To && !notAColumn.MatchString(names[0]) {
			changed.Renames = append(changed.Renames, rename)
		}
	}
	return changed
}

// spellOutList turns ADD (a int, b int) into ADD a int, ADD b int.
func spellOutList(clause string) string {
	start, list, _ := strings.Cut(strings.TrimSuffix(clause, ")"), "(")
	return start + " " + strings.Join(definition.FindAllString(list, -1), ", ADD ")
}

func unquote(name string) string {
	if name == "" || name[0] != '`' && name[0] != '"' {
		return name
	}
	return strings.ReplaceAll(name[1:len(name)-1], "``", "`")
}
