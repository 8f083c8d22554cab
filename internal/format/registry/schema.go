package registry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/spillway/spillway/internal/retry"
)

const (
	maxReferences = 1000
	pollInterval  = 200 * time.Millisecond
)

// ErrUnknownID is the registry's own word that it has no schema of an id. Any other error but
// ErrNotApicurio is an outage.
var ErrUnknownID = errors.New("the schema registry has no such schema")

var errMissingReference = errors.New("a schema that it refers to is missing")

// Type is the language of a schema.
type Type = sr.SchemaType

// The types of schema. A registry that names none means Avro.
const (
	Avro     = sr.TypeAvro
	Protobuf = sr.TypeProtobuf
	JSON     = sr.TypeJSON
)

// Schema is shared, and must not be changed.
type Schema struct {
	Type Type
	Text string
	// References are all the schemas that it needs, each after those that it needs itself.
	References []Reference
}

// Reference is a schema that another imports by Name.
type Reference struct{ Name, Text string }

// Size returns the length of all its texts.
func (s *Schema) Size() int {
	size := len(s.Text)
	for _, reference := range s.References {
		size += len(reference.Text)
	}
	return size
}

// Schema is Find for the id of a frame.
func (c *Client) Schema(ctx context.Context, id uint32) (*Schema, error) {
	return c.Find(ctx, FrameID(id))
}

// Find returns the schema of an id. Callers that ask at the same time share one request.
func (c *Client) Find(ctx context.Context, id ID) (*Schema, error) {
	if id.isApicurios() && !slices.ContainsFunc(c.apis, func(api endpoint) bool { return api.apicurio != nil }) {
		return nil, ErrNotApicurio
	}
	// Ids are signed. A registry answers a larger one with a bare 404, which would pass for an outage.
	if id.kind == confluentID && id.number > math.MaxInt32 {
		return nil, ErrUnknownID
	}
	if schema, cached := c.cache.get(id); cached {
		return orUnknown(schema)
	}
	fetched := c.fetches.DoChan(id.String(), func() (any, error) {
		if schema, cached := c.cache.get(id); cached {
			return schema, nil // another fetch has just ended
		}
		// One caller that gives up must not fail the others.
		schema, err := c.fetchPatiently(context.WithoutCancel(ctx), id)
		if err == nil {
			c.cache.put(id, schema)
		}
		return schema, err
	})
	var schema *Schema
	err := retry.Ask(ctx, "the schema registry at "+c.address, func() error {
		select {
		case result := <-fetched:
			schema, _ = result.Val.(*Schema)
			return result.Err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if err != nil {
		return nil, err
	}
	return orUnknown(schema)
}

func orUnknown(schema *Schema) (*Schema, error) {
	if schema == nil {
		return nil, ErrUnknownID
	}
	return schema, nil
}

// fetchPatiently is fetch, repeated for a while for an unknown id. A producer may send a message the moment
// that it has registered its schema with another replica.
func (c *Client) fetchPatiently(ctx context.Context, id ID) (*Schema, error) {
	schema, err := c.fetch(ctx, id)
	if schema != nil || err != nil || c.cache.wasUnknown(id) {
		return schema, err
	}
	polls := int(c.patience.allowance(c.cache.now()) / pollInterval)
	for range polls {
		time.Sleep(pollInterval)
		schema, err = c.fetch(ctx, id)
		if schema != nil || err != nil {
			return schema, err
		}
	}
	c.patience.spend(time.Duration(polls) * pollInterval)
	return nil, nil
}

// fetch returns nil for an unknown id.
func (c *Client) fetch(ctx context.Context, id ID) (schema *Schema, err error) {
	err = c.ask("read schema "+id.String(), func(api endpoint) (err error) {
		switch {
		case !id.isApicurios():
			schema, err = fetchFrom(ctx, api.Client, id)
		case api.apicurio == nil:
			err = errors.New("it is not Apicurio, whose id this is")
		default:
			schema, err = fetchFromApicurio(ctx, api.apicurio, id)
		}
		return err
	})
	if isNotFound(err) {
		return nil, nil
	}
	return schema, err
}

func schemaOf(ctx context.Context, api *sr.Client, id ID) (sr.Schema, error) {
	if id.kind == confluentID {
		return api.SchemaByID(ctx, int(id.number))
	}
	found, err := api.SchemaByGUID(ctx, id.String())
	return found.Schema, err
}

func fetchFrom(ctx context.Context, api *sr.Client, id ID) (*Schema, error) {
	found, err := schemaOf(ctx, api, id)
	switch {
	case err != nil:
		return nil, err
	case found.Schema == "":
		return nil, errors.New("the answer has no schema")
	}
	schema := &Schema{Type: found.Type, Text: found.Schema}
	// Messages outlive the deletion of a version that their schema refers to.
	err = resolve(sr.WithParams(ctx, sr.ShowDeleted), api, schema, found.References, map[sr.SchemaReference]bool{})
	if isNotFound(err) {
		return nil, errMissingReference
	} else if err != nil {
		return nil, err
	}
	return schema, nil
}

func resolve(
	ctx context.Context, api *sr.Client, into *Schema, references []sr.SchemaReference, seen map[sr.SchemaReference]bool,
) error {
	for _, reference := range references {
		if seen[reference] {
			continue
		}
		seen[reference] = true
		if len(seen) > maxReferences {
			return fmt.Errorf("it has more than %d references", maxReferences)
		}
		found, err := api.SchemaByVersion(ctx, reference.Subject, reference.Version)
		if err != nil {
			return err
		}
		if found.Schema.Schema == "" {
			return errors.New("the answer for a reference has no schema")
		}
		if err := resolve(ctx, api, into, found.References, seen); err != nil {
			return err
		}
		into.References = append(into.References, Reference{Name: reference.Name, Text: found.Schema.Schema})
	}
	return nil
}
