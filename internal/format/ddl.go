package format

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/spillway/spillway/internal/format/event"
)

const identifier = "(`(?:[^`]|``)+`|\"[^\"]+\"|[\\pL\\pN_$]+)"

const doubleQuoted = `"(?:[^"\\]|\\.|"")*"`

var (
	// notCode matches a name in quotes only so that no other quote or comment is seen inside one.
	notCode = regexp.MustCompile(`(?is)\b(?:DEFAULT|COMMENT)\s*` + doubleQuoted + "|`[^`]*`|" + doubleQuoted +
		`|'(?:[^'\\]|\\.|'')*'|/\*.*?\*/|(?:-- |#)[^\n]*`)
	// versioned is a comment that the server runs.
	versioned  = regexp.MustCompile(`(?s)^/\*M?!\d*(.*)\*/$`)
	alterTable = regexp.MustCompile(`(?is)^\s*(?:SET\s+STATEMENT\b.*?\bFOR\s+)?` +
		`ALTER\s+(?:(?:ONLINE|IGNORE)\s+)*TABLE\s+(?:IF\s+EXISTS\s+)?` +
		`(?:` + identifier + `\s*\.\s*)?` + identifier + `(?:\s+(?:NOWAIT\b|WAIT\s+\d+))?`)
	createTable = regexp.MustCompile(`(?i)^\s*CREATE\s+(?:OR\s+REPLACE\s+)?TABLE\s+(IF\s+NOT\s+EXISTS\b)?`)
	dropTable   = regexp.MustCompile(`(?i)^\s*DROP\s+TABLES?\b`)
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
	statement = onlyCode(statement, &texts)
	changed := Decoded{Filtered: true, Origin: Origin{Position: at}}.from(table)
	for _, names := range cascadingKey.FindAllStringSubmatch(statement, -1) {
		changed.Cascades = append(changed.Cascades, event.Cascade{Child: table, Parent: unquote(names[2])})
	}
	changed.Effect = effectOf(statement)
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

// onlyCode leaves out a statement's comments, and replaces each text with its number among texts, in quotes.
func onlyCode(statement string, texts *[]string) string {
	return notCode.ReplaceAllStringFunc(statement, func(part string) string {
		switch part[0] {
		case '`', '"':
			return part
		case '/':
			if code := versioned.FindStringSubmatch(part); code != nil {
				return " " + onlyCode(code[1], texts) + " "
			}
			return " "
		case '-', '#':
			return " "
		default:
			start := strings.IndexAny(part, `'"`)
			*texts = append(*texts, part[start:])
			return fmt.Sprintf("%s'%d'", part[:start], len(*texts)-1)
		}
	})
}

func effectOf(statement string) event.Effect {
	created := createTable.FindStringSubmatch(statement)
	switch {
	case dropTable.MatchString(statement):
		return event.Drop
	case created == nil:
		return ""
	case created[1] != "":
		return event.MayCreate
	default:
		return event.Create
	}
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
