package hocon

import (
	"regexp"
	"slices"
	"strings"
)

// placeholders are filled in by a sink, so they are never variables.
var placeholders = []string{
	"database_name", "schema_name", "table_name", "schema_full_name", "table_full_name",
	"primary_key", "unique_key", "field_names", "field",
}

// IsPlaceholder reports whether ${name} is reserved for sinks.
func IsPlaceholder(name string) bool { return slices.Contains(placeholders, name) }

var variableInText = regexp.MustCompile(`\$\{([^:{}]+)(?::([^{}]*))?\}`)

// HasVariable reports whether text has a ${name} that nothing has filled in.
func HasVariable(text string) bool { return variableInText.MatchString(text) }

// Expand replaces each ${name} and ${name:fallback} in text with what fill returns for it, and leaves
// it as it is when ok is false. The fallback is trimmed, and nil if there is none.
func Expand(text string, fill func(name string, fallback *string) (value string, ok bool)) string {
	return variableInText.ReplaceAllStringFunc(text, func(written string) string {
		var fallback *string
		name, after, hasFallback := strings.Cut(written[2:len(written)-1], ":")
		if hasFallback {
			fallback = new(strings.TrimSpace(after))
		}
		if value, ok := fill(strings.TrimSpace(name), fallback); ok {
			return value
		}
		return written
	})
}

// fillVariables puts -i variables into a quoted string. What they bring is not expanded again.
func (r *resolver) fillVariables(at site, node *Node) (err *Error) {
	node.Text = Expand(node.Text, func(name string, fallback *string) (string, bool) {
		if name == fileVariable && fallback != nil {
			err = at.errorf("${%s:...} cannot be inside quotes", fileVariable).
				Suggest(`end the quotes before it, as in "text"${%s:PATH}"more"`, fileVariable)
		}
		value := r.vars[name]
		isUnset := value == "" && fallback == nil
		if isUnset || IsPlaceholder(name) || err != nil {
			return "", false
		}
		if value == "" {
			value = *fallback
		}
		node.fromVariable = true
		err = r.spend(at, len(value))
		return value, true
	})
	return err
}

// ParseVariables reads the arguments of -i. Each is name=value, or several of those between commas.
// The error is an *Error.
func ParseVariables(arguments []string) (map[string]string, error) {
	vars := map[string]string{}
	for _, argument := range arguments {
		for _, assignment := range splitOutsideBrackets(argument) {
			if strings.TrimSpace(assignment) == "" {
				continue
			}
			name, value, ok := strings.Cut(assignment, "=")
			name = strings.TrimSpace(name)
			if !ok || name == "" {
				return nil, &Error{
					Key: "-i", Message: "expected name=value",
					Suggestion: `a value with a comma needs double quotes that get past the shell, as in -i 'name="a,b"'`,
				}
			}
			if IsPlaceholder(name) {
				return nil, &Error{
					Key:        "-i",
					Message:    name + " is reserved for a placeholder in sinks",
					Suggestion: "give the variable another name",
				}
			}
			vars[name] = trimQuotes(value)
		}
	}
	return vars, nil
}

// splitOutsideBrackets splits at the commas that are in neither double quotes nor square brackets.
func splitOutsideBrackets(text string) []string {
	var pieces []string
	start := 0
	depth := 0
	quoted := false
	for i, r := range text {
		switch {
		case r == '"':
			quoted = !quoted
		case quoted:
		case r == '[':
			depth++
		case r == ']' && depth > 0:
			depth--
		case r == ',' && depth == 0:
			pieces = append(pieces, text[start:i])
			start = i + 1
		}
	}
	return append(pieces, text[start:])
}

func trimQuotes(text string) string {
	if len(text) >= 2 && text[0] == '"' && text[len(text)-1] == '"' {
		return text[1 : len(text)-1]
	}
	return text
}
