package store_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Such a statement would work in most tests, and fail for a job that has env.bookkeeping.schema.
func TestNoStatementNamesATableWithoutItsSchema(t *testing.T) {
	bare := regexp.MustCompile(`(FROM|UPDATE|INTO|JOIN|From:|From =)\s+"?spillway_\w+|db\.NewInserter|\)\.Insert\(\w`)
	for _, path := range get(filepath.Glob("*.go"))(t) {
		// The statements of migrations go through execute, which adds the schema.
		isExempt := path == "names.go" || path == "migrate.go" || strings.HasPrefix(path, "format2")
		if isExempt || strings.HasSuffix(path, "_test.go") {
			continue
		}
		for _, found := range bare.FindAll(get(os.ReadFile(path))(t), -1) {
			t.Errorf("%s has %q; use the functions of names.go", path, found)
		}
	}
}
