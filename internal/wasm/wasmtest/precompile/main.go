// Command precompile fills the cache that its first argument names with the modules that the others name.
package main

import (
	"context"
	"log"
	"os"

	"github.com/tetratelabs/wazero"
)

func main() {
	cache, err := wazero.NewCompilationCacheWithDir(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	runtime := wazero.NewRuntimeWithConfig(ctx,
		wazero.NewRuntimeConfig().WithCloseOnContextDone(true).WithDebugInfoEnabled(false).WithCompilationCache(cache))
	for _, path := range os.Args[2:] {
		code, err := os.ReadFile(path)
		if err == nil {
			_, err = runtime.CompileModule(ctx, code)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}
