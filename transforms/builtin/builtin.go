// Package builtin holds the transforms that come with Spillway. They use the plugin contract as any
// other transform would, and their reference in docs/ is generated from their specs.
package builtin

import (
	"errors"
	"fmt"

	"github.com/spillway/spillway/transforms"
)

// specs are in the order of their names.
var specs = []transforms.Plugin{
	copySpec,
	dataValidatorSpec,
	deduplicateSpec,
	defineSinkTypeSpec,
	extractSpec,
	fieldEncryptSpec,
	fieldMapperSpec,
	fieldRenameSpec,
	filterSpec,
	filterRowKindSpec,
	jsonPathSpec,
	lookupSpec,
	metadataSpec,
	regexExtractSpec,
	replaceSpec,
	rowKindExtractorSpec,
	runningTotalSpec,
	sequenceSpec,
	sessionSpec,
	splitSpec,
	sqlSpec,
	tableFilterSpec,
	tableMergeSpec,
	tableRenameSpec,
	wasmSpec,
	windowSpec,
}

// Register adds the built-in transforms to a registry.
func Register(registry *transforms.Registry) (err error) {
	for _, spec := range specs {
		err = errors.Join(err, spec.Register(registry))
	}
	return err
}

func badOption(key, format string, args ...any) error {
	return &transforms.OptionError{Key: key, Message: fmt.Sprintf(format, args...)}
}
