//go:build integration

package samples

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeJob(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "job.conf")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
