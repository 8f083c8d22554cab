package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// Apicurio's Confluent-compatible API knows only one of its two kinds of id, and a setting of the server says
// which. So an id from a header is asked of its own API, beside that one. Apicurio 3 serves version 2 of it too.

// ErrNotApicurio means that a message names its schema as only Apicurio does, and that no URL is Apicurio's.
var ErrNotApicurio = errors.New(
	"the schema's id is Apicurio's; set schema_registry.url to its address that ends in /apis/ccompat/v7 or v6",
)

// newApicurio returns nil for the address of another kind of registry.
func newApicurio(address string, options []sr.ClientOpt) (*sr.Client, error) {
	base, _, isApicurio := strings.Cut(address, "/apis/ccompat/")
	if !isApicurio {
		return nil, nil
	}
	acceptAnything := sr.PreReq(func(request *http.Request) error {
		request.Header.Set("Accept", "*/*")
		return nil
	})
	return sr.NewClient(append(slices.Clip(options), sr.URLs(base+"/apis/registry/v2"), acceptAnything)...)
}

type apicurioReference struct{ GroupID, ArtifactID, Version, Name string }

// fetchFromApicurio goes by the text for the schema's type, which older versions do not tell.
func fetchFromApicurio(ctx context.Context, api *sr.Client, id ID) (*Schema, error) {
	path := fmt.Sprint("/ids/globalIds/", id.number)
	if id.kind == contentID {
		path = fmt.Sprint("/ids/contentIds/", id.number)
	}
	schema := &Schema{}
	var err error
	schema.Text, err = readApicurio(ctx, api, path, schema, map[apicurioReference]bool{})
	switch text := strings.TrimSpace(schema.Text); {
	case err != nil:
		return nil, err
	case text == "":
		return nil, errors.New("the answer has no schema")
	case !strings.ContainsAny(text[:1], `{["`):
		schema.Type = Protobuf
	case jsonSchemaMark.MatchString(text):
		schema.Type = JSON
	}
	return schema, nil
}

var jsonSchemaMark = regexp.MustCompile(`"\$schema"\s*:|"type"\s*:\s*"object"`)

// readApicurio returns the text at a path, and adds all that it refers to.
func readApicurio(
	ctx context.Context, api *sr.Client, path string, into *Schema, seen map[apicurioReference]bool,
) (string, error) {
	var text []byte
	if err := api.Do(ctx, http.MethodGet, path, nil, &text); err != nil {
		return "", err
	}
	var references []apicurioReference
	// Before 2.2 it has no references, and no such path.
	if err := api.Do(ctx, http.MethodGet, path+"/references", nil, &references); err != nil &&
		apicurioNotFound(err) == nil {
		return "", err
	}
	for _, reference := range references {
		if seen[reference] {
			continue
		}
		seen[reference] = true
		if len(seen) > maxReferences {
			return "", fmt.Errorf("it has more than %d references", maxReferences)
		}
		path := fmt.Sprintf(
			"/groups/%s/artifacts/%s/versions/%s",
			url.PathEscape(cmp.Or(reference.GroupID, "default")),
			url.PathEscape(reference.ArtifactID),
			url.PathEscape(reference.Version),
		)
		referred, err := readApicurio(ctx, api, path, into, seen)
		if isNotFound(err) {
			return "", errMissingReference
		} else if err != nil {
			return "", err
		}
		into.References = append(into.References, Reference{Name: reference.Name, Text: referred})
	}
	return string(text), nil
}

// apicurioNotFound returns a 404 that comes from Apicurio itself, and so from no proxy.
func apicurioNotFound(err error) *sr.ResponseError {
	refusal, ok := errors.AsType[*sr.ResponseError](err)
	if !ok || refusal.StatusCode != http.StatusNotFound || refusal.ErrorCode != http.StatusNotFound {
		return nil
	}
	return refusal
}

var apicurioLacksSchema = regexp.MustCompile(`(Artifact|Content|Version)NotFoundException`)

// isNotInApicurio tells a missing schema from a missing path.
func isNotInApicurio(err error) bool {
	refusal := apicurioNotFound(err)
	return refusal != nil && apicurioLacksSchema.Match(refusal.Raw)
}
