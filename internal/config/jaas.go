package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/hocon"
)

const jaasForm = `write org.apache.kafka.common.security.scram.ScramLoginModule required username="..." password="...";`

var (
	// A backslash at the end of a line is left over from a properties file.
	jaasStart  = regexp.MustCompile(`^(?:\s|\\\n)*([\w.$]+)(?:\s|\\\n)+(?i:required|requisite|sufficient|optional)\b`)
	jaasOption = regexp.MustCompile(
		`^(?:\s|\\\n)*([\w.$-]+)\s*=\s*(?:"((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'|([^\s"';\\]+))`,
	)
	jaasEnd    = regexp.MustCompile(`^(?:\s|\\\n)*;?\s*$`)
	jaasEscape = regexp.MustCompile(`\\.`)
)

// jaasOptions returns the options of the one login module in sasl.jaas.config as a block, or nil after a mistake. No
// message quotes any of the text: with a misplaced quote, parts of a password are read as the names of options.
func (l *loader) jaasOptions(node *hocon.Node, modules ...string) *hocon.Node {
	start := jaasStart.FindStringSubmatch(node.Text)
	if start == nil {
		l.Fail(node.Errorf("must start with a login module and the word required").Suggest(jaasForm))
		return nil
	}
	// Connectors that shade a class put a prefix before its name.
	if !slices.ContainsFunc(modules, func(module string) bool { return strings.HasSuffix(start[1], module) }) {
		l.Fail(
			hocon.NotSupported(node, "with this sasl.mechanism, this login module").
				Suggest("use %s", strings.Join(modules, " or ")),
		)
		return nil
	}
	if hocon.HasVariable(node.Text) {
		l.Warn(node.Errorf("has a ${variable} that is not set").Suggest(hocon.HowToSetVariables))
	}
	block := &hocon.Node{Position: node.Position, Path: node.Path, Kind: hocon.Object}
	for rest := node.Text[len(start[0]):]; !jaasEnd.MatchString(rest); {
		option := jaasOption.FindStringSubmatch(rest)
		if option == nil {
			l.Fail(
				node.Errorf(`must have one login module, with options like name="value"`).
					Suggest(`in a value, write \" for " and \\ for \`),
			)
			return nil
		}
		value := jaasEscape.ReplaceAllStringFunc(option[2]+option[3], unescapeJAAS) + option[4]
		block = block.Without(option[1])
		rest = rest[len(option[0]):]
		block.Children = append(block.Children,
			&hocon.Node{Position: node.Position, Path: node.Path, Kind: hocon.String, Key: option[1], Text: value})
	}
	return block
}

func unescapeJAAS(escape string) string {
	if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return escape[1:]
}

func (l *loader) decodeJAAS(options *hocon.Node, into any, known string) bool {
	return l.Succeeds(func() {
		l.Decode(options, into, func(unknown ...*hocon.Error) {
			if len(unknown) > 0 {
				l.Fail(options.Errorf("has an unknown option").Suggest("this login module takes %s", known))
			}
		})
	})
}
