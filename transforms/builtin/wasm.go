package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spillway/spillway/internal/wasm"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

const wasmProtocol = 1

// The examples run the module in configs/wasm-prices.
var wasmSpec = transforms.Spec[wasmOptions]{
	Name:    "Wasm",
	Summary: "Runs each row through a WebAssembly module, which can be replaced while the job runs.",
	New:     newWasm,
	Examples: []transforms.Example{{
		Summary: "The module sets the declared fields, and the others stay as they are",
		Options: `path = "prices.wasm", fields { band = string }, options { cheap_below = 10 }`,
		Input:   `{"id":9007199254740993,"price":9.50}`,
		Output:  []string{`{"id":9007199254740993,"price":9.50,"band":"CHEAP"}`},
	}, {
		Summary:   "The module can reject a row",
		Options:   `path = "prices.wasm", fields { band = string }, options { cheap_below = 10 }`,
		Input:     `{"id":1,"price":-1}`,
		Rejection: "RULE_ERROR: price is negative",
	}},
}

type wasmOptions struct {
	Path   string `key:"path" required:"true" help:"the module's file. It must be built as a WASI preview 1 command"`
	Fields []struct {
		Name string
		Type row.Type
	} `key:"fields" entries:"true" help:"the fields that the module may set, each as name = type in a block. All other fields pass unchanged"`
	Options   transforms.Block `key:"options" help:"your own settings. The module gets this block as JSON"`
	Timeout   time.Duration    `key:"timeout" default:"5s" min:"1ms" max:"10m" help:"how long the module may take for one row"`
	MemoryMiB int              `key:"max_memory_mb" default:"128" min:"1" max:"4096" help:"the memory limit in MiB for each instance of the module. Each worker has one instance"`
	CacheDir  string           `key:"cache_dir" help:"a folder in which to keep the compiled module, which saves seconds at each start. Anyone who can write to this folder can run code in the process"`
}

// wasmTransform is the Wasm transform.
type wasmTransform struct {
	env     transforms.Env
	config  wasm.Config
	outputs []row.Field
	host    *wasm.Host

	mu sync.Mutex
	// leases are by worker, so that all the shapes of a batch share one instance of one version.
	leases map[transforms.Emitter]*wasm.Lease
}

func newWasm(options wasmOptions, env transforms.Env) (transforms.Transform, error) {
	moduleOptions := []byte("{}")
	if options.Options != nil {
		if !options.Options.IsObject() {
			return nil, badOption("options", "must be a block")
		}
		moduleOptions = options.Options.AppendJSON(nil)
	}
	greeting := fmt.Appendf(nil, `{"protocol":%d,"options":%s`, wasmProtocol, moduleOptions)
	s := &wasmTransform{env: env, leases: map[transforms.Emitter]*wasm.Lease{}, config: wasm.Config{
		Path: options.Path, CacheDir: options.CacheDir, MemoryMiB: options.MemoryMiB, Timeout: options.Timeout,
		Greeting: append(greeting, "}\n"...), Greeted: checkGreeting,
	}}
	var names []fieldName
	for _, field := range options.Fields {
		names = append(names, fieldName{"fields", field.Name})
		s.outputs = append(s.outputs, row.Field{Name: field.Name, Type: field.Type})
	}
	return s, checkOutputs(names)
}

func checkGreeting(answer []byte) error {
	var greeted struct {
		Protocol int
		Error    string
	}
	switch err := json.Unmarshal(answer, &greeted); {
	case err == nil && greeted.Error != "":
		return errors.New(greeted.Error)
	case err != nil || greeted.Protocol != wasmProtocol:
		return fmt.Errorf(`it must answer its first line with {"protocol":%d}`, wasmProtocol)
	}
	return nil
}

func (s *wasmTransform) Open(context.Context) (err error) {
	s.host, err = wasm.Open(s.config, s.env.Logger)
	return err
}

func (s *wasmTransform) Close() error {
	s.host.Close()
	return nil
}

func (s *wasmTransform) leaseFor(worker transforms.Emitter) *wasm.Lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leases[worker] == nil {
		s.leases[worker] = s.host.Lease()
	}
	return s.leases[worker]
}

func (s *wasmTransform) release(worker transforms.Emitter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if lease := s.leases[worker]; lease != nil {
		delete(s.leases, worker)
		lease.Release()
	}
}
