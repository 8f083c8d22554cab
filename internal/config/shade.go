package config

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/hocon"
)

// alwaysShaded are the options that shade.identifier covers, besides those in shade.options.
var alwaysShaded = []string{"username", "password", "auth", "token", "access_key", "secret_key"}

// serviceBlocks are the blocks in which a transform names a server of its own.
var serviceBlocks = []string{"jdbc", "redis"}

// unshade returns a plugin's block with its shaded options decoded.
func (l *loader) unshade(block *hocon.Node) *hocon.Node {
	plain := *block
	plain.Children = slices.Clone(block.Children)
	for i, option := range plain.Children {
		if option.Kind == hocon.Object && slices.Contains(serviceBlocks, option.Key) {
			plain.Children[i] = l.unshade(option)
		}
		if !option.IsScalar() || !slices.Contains(l.shaded, option.Key) {
			continue
		}
		text, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(option.Text, "="))
		if err != nil {
			l.Fail(option.Errorf("is not base64").Suggest("encode it, or remove env.shade.identifier"))
			continue
		}
		decoded := *option
		decoded.Kind = hocon.String
		decoded.Text = string(text)
		plain.Children[i] = &decoded
	}
	return &plain
}
