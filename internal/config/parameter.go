package config

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/spillway/spillway/internal/hocon"
)

const escapePassword = "move a password with symbols to the password option, or escape them, as %26 for &"

// parameter is a driver's setting, from a URL's query or from the properties block.
type parameter struct {
	name, value string
	node        *hocon.Node
	// afterPassword marks what may be the rest of a password that has an unescaped &.
	afterPassword bool
	// bare marks a name with no "=", which may have its value joined to it.
	bare bool
}

// key is the name in one case: the two drivers spell useSSL differently.
func (p parameter) key() string { return strings.ToLower(p.name) }

// subject names the parameter in a message.
func (p parameter) subject() string { return "the parameter " + hocon.SafeName(p.name) }

// unknownSubject is subject for a name that no driver has.
func (p parameter) unknownSubject() string {
	if p.afterPassword {
		return "a parameter after the password"
	}
	if p.bare {
		return "a parameter that has no ="
	}
	return p.subject()
}

func (p parameter) errorf(format string, args ...any) *hocon.Error {
	return p.node.Errorf("%s %s", p.subject(), fmt.Sprintf(format, args...))
}

func (l *loader) boolean(p parameter) bool {
	// MariaDB's driver takes a bare name for true.
	if p.value == "" || p.value == "1" || p.value == "0" {
		return p.value != "0"
	}
	value, err := hocon.ParseBool(p.value)
	if err != nil {
		l.fail(p.errorf("%v", err))
	}
	return value
}

func (l *loader) properties(block *hocon.Node) []parameter {
	if block != nil && block.Kind != hocon.Object {
		l.fail(block.Errorf("must be a block").Suggest("write properties { name = value }"))
	}
	var parameters []parameter
	for name, node := range block.Leaves() {
		if !node.IsScalar() {
			l.fail(node.Errorf("must be a single value, not a list"))
		}
		parameters = append(parameters, parameter{name: name, value: node.Text, node: node})
	}
	return parameters
}

func queryParameters(node *hocon.Node, query string) []parameter {
	var parameters []parameter
	afterPassword := false
	for pair := range strings.SplitSeq(query, "&") {
		name, value, hasValue := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		if name != "" {
			parameters = append(parameters, parameter{name, unescape(value), node, afterPassword, !hasValue})
			afterPassword = afterPassword || strings.Contains(strings.ToLower(name), "pass")
		}
	}
	return parameters
}

// unescape leaves a text as it is if its % signs are not escapes, as in a password pasted whole.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
