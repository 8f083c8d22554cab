package builtin

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/wasm/wasmtest"
	"github.com/spillway/spillway/transforms"
	"github.com/spillway/spillway/transforms/transformtest"
)

func TestWasmExamples(t *testing.T) {
	dir := t.TempDir()
	wasmtest.Build(t, "../../configs/wasm-prices", filepath.Join(dir, "prices.wasm"), filepath.Join(dir, "compiled"))
	t.Chdir(dir)
	spec := wasmSpec
	options := wasmSpec.Examples[0].Options
	spec.Examples = append(slices.Clone(spec.Examples),
		transforms.Example{Summary: "No rows is a filter", Options: options, Input: `{"price":0}`},
		transforms.Example{
			Summary: "A row that the module cannot read is a bad one", Options: options, Input: `{"price":"low"}`,
			Rejection: "BAD_VALUE: price is not of the type that the module takes",
		})
	for i := range spec.Examples {
		spec.Examples[i].Options += ", cache_dir = compiled"
	}
	transformtest.Examples(t, spec)
}

func TestWasmMistakes(t *testing.T) {
	testMistakes(t, wasmSpec, []mistake{
		{``, "path"},
		{`path = a.wasm, options = 3`, "must be a block"},
		{`path = a.wasm, fields { x = colour }`, "fields.x"},
	})
}

func TestWasmRefusesWhatIsNoCommand(t *testing.T) {
	const header = "\x00asm\x01\x00\x00\x00"
	for content, says := range map[string]string{
		"#!/bin/sh":                         "no WebAssembly module",
		header:                              "does not export _start",
		header + "\x05\x04\x01\x00\x80\x20": "fits max_memory_mb", // a memory of 256 MiB
	} {
		path := filepath.Join(t.TempDir(), "module.wasm")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := start(t, wasmSpec, `path = "`+path+`"`, "").Run(t.Context(), `{}`)
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v, want an error with %q", content, err, says)
		}
	}
}

func TestWasmOptionsBecomeJSON(t *testing.T) {
	node, err := hocon.Parse("options", []byte(`a = 1.50, b = "7", c = [true, null, { "d\"" = x }], e = 007`), nil)
	if err != nil {
		t.Fatal(err)
	}
	got := string(node.AppendJSON(nil))
	want := `{"a":1.50,"b":"7","c":[true,null,{"d\"":"x"}],"e":"007"}`
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
