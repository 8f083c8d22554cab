//go:build integration

package console_test

import (
	"bytes"
	"cmp"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

// description is openapi.yaml, as a tree.
var description = sync.OnceValues(func() (document map[string]any, err error) {
	text, err := os.ReadFile("../../internal/console/openapi.yaml")
	if err != nil {
		return nil, err
	}
	// The description lets answers gain fields. Here a field that it lacks is a mistake.
	text = regexp.MustCompile(`(schema|items): \{ \$ref`).
		ReplaceAll(text, []byte(`$1: { unevaluatedProperties: false, $$ref`))
	return document, yaml.Unmarshal(text, &document)
})

func descend(node any, keys ...string) any {
	for _, key := range keys {
		branch, _ := node.(map[string]any)
		node = branch[key]
	}
	return node
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

// operations returns the path of each of the API's operations with a method.
func operations(t *testing.T, method string) (paths []string) {
	t.Helper()
	document, err := description()
	must(t, err)
	for path, item := range document["paths"].(map[string]any) {
		if descend(item, strings.ToLower(method)) != nil {
			paths = append(paths, path)
		}
	}
	return paths
}

func checkAgainstDescription(t *testing.T, response *http.Response, body []byte) {
	t.Helper()
	document, err := description()
	must(t, err)
	request := response.Request
	pointer := ""
	if response.StatusCode >= http.StatusBadRequest {
		pointer = "#/components/responses/Error"
	}
	for _, path := range operations(t, request.Method) {
		if regexp.MustCompile("^/api/v1" + pathParameter.ReplaceAllString(path, "[^/]+") + "$").
			MatchString(request.URL.EscapedPath()) {
			keys := []string{strings.ToLower(request.Method), "responses", strconv.Itoa(response.StatusCode)}
			shared, _ := descend(descend(document, "paths", path), append(keys, "$ref")...).(string)
			pointer = cmp.Or(pointer, shared, "#/paths/"+strings.ReplaceAll(path, "/", "~1")+"/"+strings.Join(keys, "/"))
		}
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	must(t, compiler.AddResource("openapi.yaml", document))
	schema, err := compiler.Compile("openapi.yaml" + pointer + "/content/application~1json/schema")
	must(t, err)
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	must(t, err)
	if err := schema.Validate(value); err != nil {
		t.Errorf("%s %s does not answer as described: %v\n%s", request.Method, request.URL.Path, err, body)
	}
}
