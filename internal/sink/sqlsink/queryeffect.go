package sqlsink

import (
	"regexp"
	"strings"
)

var (
	// assignmentList finds what follows SET, or MySQL's ON DUPLICATE KEY UPDATE.
	assignmentList = regexp.MustCompile(`(?is)\b(?:SET|KEY\s+UPDATE)\s(.*?)(?:\sRETURNING\s.*)?$`)
	// plainAssignments give each column a placeholder, the inserted row's value or the time, whatever it held.
	plainAssignments = regexp.MustCompile(`(?is)^(\s*[^\s=,]+\s*=\s*` +
		`(\?|VALUES?\s*\([^()]+\)|(EXCLUDED|NEW)\.[^\s,+\-*/|]+|NOW\(\)|CURRENT_TIMESTAMP)\s*(,|$))+$`)
	// plainCondition compares columns with placeholders, and only for equality.
	plainCondition = regexp.MustCompile(`(?is)^(\s*[^\s=<>!]+\s*=\s*\?\s*(AND\s|$))+$`)
	where          = regexp.MustCompile(`(?i)\sWHERE\s`)
)

// readEffect says Computes of any statement that it cannot tell to be a plain overwrite or delete.
func readEffect(q *query) Effect {
	text := strings.TrimSpace(q.head + strings.Join(q.pieces, "?") + q.tail)
	statement := where.Split(text, 2)
	if len(statement) == 2 && !plainCondition.MatchString(statement[1]) {
		return Computes
	}
	if q.mayDelete && !q.procedure {
		return Removes
	}
	assignments := assignmentList.FindStringSubmatch(statement[0])
	if assignments == nil || plainAssignments.MatchString(assignments[1]) {
		return Sets
	}
	return Computes
}
