// Package builtin holds the transforms that come with Spillway. They use the plugin contract as any
// other transform would, and docs/transforms.md describes them.
package builtin

import (
	"errors"
	"fmt"

	"github.com/spillway/spillway/transforms"
)

// Register adds the built-in transforms to a registry.
func Register(registry *transforms.Registry) error {
	return errors.Join(
		transforms.Register(registry, copySpec),
		transforms.Register(registry, dataValidatorSpec),
		transforms.Register(registry, extractSpec),
		transforms.Register(registry, deduplicateSpec),
		transforms.Register(registry, fieldMapperSpec),
		transforms.Register(registry, filterSpec),
		transforms.Register(registry, jsonPathSpec),
		transforms.Register(registry, lookupSpec),
		transforms.Register(registry, replaceSpec),
		transforms.Register(registry, runningTotalSpec),
		transforms.Register(registry, sequenceSpec),
		transforms.Register(registry, sessionSpec),
		transforms.Register(registry, splitSpec),
		transforms.Register(registry, windowSpec),
		transforms.Register(registry, sqlSpec),
	)
}

func badOption(key, format string, args ...any) error {
	return &transforms.OptionError{Key: key, Message: fmt.Sprintf(format, args...)}
}
