// Package wasmtest builds modules for tests.
package wasmtest

import (
	"os"
	"os/exec"
	"runtime/debug"
	"testing"
)

const wazero = "github.com/tetratelabs/wazero"

// Build makes a module of a Go package, and compiles it into a cache_dir in a process of its own. Under the
// race detector that would take minutes.
func Build(t *testing.T, pkg, module, cacheDir string) {
	t.Helper()
	run(t, []string{"GOOS=wasip1", "GOARCH=wasm"}, "build", "-buildvcs=false", "-o", module, pkg)
	run(t, nil, "run", "-ldflags=-X "+wazero+"/internal/version.version="+cacheVersion(),
		"github.com/spillway/spillway/internal/wasm/wasmtest/precompile", cacheDir, module)
}

// cacheVersion is the version by which wazero finds its cache in this binary. A test binary may not know its own.
func cacheVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dependency := range info.Deps {
			if dependency.Path == wazero {
				return dependency.Version
			}
		}
	}
	return "dev"
}

func run(t *testing.T, env []string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Env = append(os.Environ(), env...)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
}
