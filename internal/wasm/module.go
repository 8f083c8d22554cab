// Package wasm runs WASI commands that answer each line of their input, for the Wasm transform.
package wasm

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

const (
	pagesPerMiB = 16
	// startTimeout is the least time that a module gets for answering its greeting.
	startTimeout = 30 * time.Second
)

// Config says what to run, and within which limits.
type Config struct {
	Path string
	// CacheDir, unless empty, keeps compiled modules for later processes.
	CacheDir  string
	MemoryMiB int
	// Timeout is for one answer.
	Timeout time.Duration
	// Greeting is the first line that an instance reads, and Greeted judges its answer.
	Greeting []byte
	Greeted  func(answer []byte) error
}

// module is one version of the file, compiled, and its instances.
type module struct {
	config   *Config
	cache    wazero.CompilationCache
	runtime  wazero.Runtime
	compiled wazero.CompiledModule
	// life ends every instance.
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	// These are guarded by the Host's lock.
	idle   []*instance
	leases int
}

// load returns a module of which one instance has started. Its instances end with life.
func load(life context.Context, config *Config, code []byte) (_ *module, err error) {
	m := &module{config: config}
	settings := wazero.NewRuntimeConfig().
		WithMemoryLimitPages(uint32(config.MemoryMiB * pagesPerMiB)).
		WithCloseOnContextDone(true).
		WithDebugInfoEnabled(false)
	if config.CacheDir != "" {
		m.cache, err = wazero.NewCompilationCacheWithDir(config.CacheDir)
		if err != nil {
			return nil, fmt.Errorf("cache_dir: %w", err)
		}
		settings = settings.WithCompilationCache(m.cache)
	}
	m.life, m.end = context.WithCancel(life)
	m.runtime = wazero.NewRuntimeWithConfig(m.life, settings)
	if err := m.prepare(code); err != nil {
		m.close()
		return nil, err
	}
	return m, nil
}

func (m *module) prepare(code []byte) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // a broken replacement must not end the process
			err = fmt.Errorf("it cannot be compiled: %v", cause)
		}
	}()
	if _, err := wasi_snapshot_preview1.Instantiate(m.life, m.runtime); err != nil {
		return err
	}
	m.compiled, err = m.runtime.CompileModule(m.life, code)
	if err != nil {
		return fmt.Errorf("it is no WebAssembly module that fits max_memory_mb: %w", err)
	}
	if m.compiled.ExportedFunctions()["_start"] == nil {
		return errors.New("it is not a WASI command: it does not export _start")
	}
	first, err := m.start(m.life)
	m.idle = append(m.idle, first)
	return err
}

func (m *module) start(ctx context.Context) (*instance, error) {
	i := newInstance(m)
	answer, err := i.call(ctx, m.config.Greeting, max(m.config.Timeout, startTimeout))
	if err == nil {
		err = m.config.Greeted(answer)
	}
	if err != nil {
		i.stop()
		return nil, fmt.Errorf("it does not start: %w", err)
	}
	return i, nil
}

// close waits for the instances, since their machine code is about to be unmapped.
func (m *module) close() {
	m.end()
	m.running.Wait()
	_ = m.runtime.Close(context.Background())
	if m.cache != nil {
		_ = m.cache.Close(context.Background())
	}
}
