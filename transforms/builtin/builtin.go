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
		transforms.Register(registry, deduplicateSpec),
		transforms.Register(registry, extractSpec),
		transforms.Register(registry, fieldEncryptSpec),
		transforms.Register(registry, fieldMapperSpec),
		transforms.Register(registry, fieldRenameSpec),
		transforms.Register(registry, filterRowKindSpec),
		transforms.Register(registry, filterSpec),
		transforms.Register(registry, jsonPathSpec),
		transforms.Register(registry, lookupSpec),
		transforms.Register(registry, metadataSpec),
		transforms.Register(registry, regexExtractSpec),
		transforms.Register(registry, replaceSpec),
		transforms.Register(registry, rowKindExtractorSpec),
		transforms.Register(registry, runningTotalSpec),
		transforms.Register(registry, sequenceSpec),
		transforms.Register(registry, sessionSpec),
		transforms.Register(registry, splitSpec),
		transforms.Register(registry, sqlSpec),
		transforms.Register(registry, tableFilterSpec),
		transforms.Register(registry, wasmSpec),
		transforms.Register(registry, windowSpec),
	)
}

func badOption(key, format string, args ...any) error {
	return &transforms.OptionError{Key: key, Message: fmt.Sprintf(format, args...)}
}
