package postgres

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway/spillway/internal/db"
)

// A pooler gives each transaction whichever of its connections is free. So a transaction makes its own
// settings, which end with it, and nothing is set in the session.

// setting is a server parameter and its value.
type setting struct{ name, value string }

// ownSettings leave the zone alone, so that a column's default is that of any other client.
var ownSettings = []setting{
	{"array_nulls", "on"},
	{"DateStyle", "ISO, YMD"},
	{"idle_in_transaction_session_timeout", strconv.FormatInt(db.IdleTimeout.Milliseconds(), 10)},
	{"lock_timeout", strconv.FormatInt(db.LockTimeout.Milliseconds(), 10)},
}

// localSettings returns the statements with which every transaction begins.
func localSettings(given []setting) string {
	var calls []string
	if !slices.ContainsFunc(given, isSearchPath) {
		// Null is the path that the server gives this user, whatever another client has left in the session.
		calls = append(calls, "pg_catalog.set_config('search_path', NULL, TRUE)")
	}
	for _, s := range slices.Concat(given, ownSettings) {
		calls = append(calls, fmt.Sprintf("pg_catalog.set_config(%s, %s, TRUE)",
			db.Literal(dialect{}, s.name), db.Literal(dialect{}, s.value)))
	}
	return "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT " + strings.Join(calls, ", ") + "; "
}

func isSearchPath(s setting) bool { return strings.EqualFold(s.name, "search_path") }

var (
	// optionWord is a word of the options parameter, in which a backslash keeps a space from ending it.
	optionWord   = regexp.MustCompile(`(?s)(?:-c\s+)?(?:\\.|\S)+`)
	optionEscape = regexp.MustCompile(`(?s)\\(.)`)
	optionForm   = regexp.MustCompile(`(?s)^(?:-c\s*|--)([^=]+)=(.*)$`)
	// sessionOnly are the parameters that mean nothing, or are refused, inside a transaction.
	sessionOnly = regexp.MustCompile(`(?i)^(default_transaction_\w+|\w+_preload_libraries|log_(dis)?connections|` +
		`idle_session_timeout|ignore_system_indexes|post_auth_delay|jit_\w+_support|standard_conforming_strings|client_encoding)$`)
)

// givenSettings returns the URL's settings that a transaction can carry, and the rest of its options. A
// pooler refuses options or drops them.
func (d Driver) givenSettings() (carried []setting, startupOptions string) {
	var rest []string
	for _, word := range optionWord.FindAllString(d.Options, -1) {
		parts := optionForm.FindStringSubmatch(optionEscape.ReplaceAllString(word, "$1"))
		if parts == nil {
			rest = append(rest, word)
			continue
		}
		name := strings.ReplaceAll(parts[1], "-", "_")
		if sessionOnly.MatchString(name) {
			rest = append(rest, word)
			continue
		}
		carried = append(carried, setting{name: name, value: parts[2]})
	}
	if d.SearchPath != "" {
		carried = append(carried, setting{name: "search_path", value: d.SearchPath})
	}
	return carried, strings.Join(rest, " ")
}
