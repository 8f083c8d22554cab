package conformance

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
	paths := get(filepath.Glob("../../store/*.go"))(t)
	if len(paths) == 0 {
		t.Fatal("the store has moved")
	}
	for _, path := range paths {
		name := filepath.Base(path)
		// The statements of migrations go through execute, which adds the schema.
		isExempt := name == "names.go" || name == "migrate.go" || strings.HasPrefix(name, "format2")
		if isExempt {
			continue
		}
		for _, found := range bare.FindAll(get(os.ReadFile(path))(t), -1) {
			t.Errorf("%s has %q; use the functions of names.go", path, found)
		}
	}
}
