package schema

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/spillway/spillway/internal/db"
)

// ColumnName returns the name for a new column beside some others. It is the field's own if the database allows that.
func ColumnName(abilities *db.Abilities, field string, others []db.Column) string {
	clashes := func(other db.Column) bool {
		return other.Name == field || !abilities.NamesKeepCase && strings.EqualFold(other.Name, field)
	}
	isAllowed := abilities.ColumnNames.MatchString(field) && db.IsStorable(field) &&
		(abilities.NameBytes == 0 || len(field) <= abilities.NameBytes) &&
		!slices.Contains(abilities.ReservedColumns, strings.ToLower(field))
	if isAllowed && !slices.ContainsFunc(others, clashes) {
		return field
	}
	return SubstituteName(field)
}

// SubstituteName returns a name that every database allows, and that no other field's is. Columns are found by it, so
// it must never change.
func SubstituteName(field string) string {
	const kept = 50
	start := strings.Map(func(r rune) rune {
		if r <= 0xFFFF && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return '_'
	}, field)
	return fmt.Sprintf("%s_%.4x", db.CutBytes(start, kept), sha256.Sum256([]byte(field)))
}
