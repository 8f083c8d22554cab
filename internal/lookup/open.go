package lookup

import (
	"context"
	"fmt"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/transforms"
)

// New reads a Lookup's jdbc, redis or http block.
func New(kind string, block transforms.Block, settings Settings) (Service, error) {
	var node *hocon.Node
	if err := block.Decode(&node); err != nil {
		return nil, err
	}
	switch kind {
	case "jdbc":
		return NewSQL(node, settings)
	case "redis":
		return NewRedis(node, settings)
	case "http":
		return NewHTTP(node, settings)
	default:
		return nil, fmt.Errorf("there is no lookup of the kind %q", kind)
	}
}

// Open connects to a service. A failure that waiting may cure is a *transforms.OutageError.
func Open(ctx context.Context, service Service) error {
	err := service.Open(ctx)
	if err == nil || retry.IsPermanent(err) {
		return err
	}
	return &transforms.OutageError{Err: err}
}
