package wasm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"
)

const (
	watchEvery = time.Second
	maxFile    = 256 << 20
)

// Host runs the newest version of a file that works. It is safe for concurrent use.
type Host struct {
	config Config
	log    *slog.Logger
	life   context.Context
	end    context.CancelFunc
	// chores are the watch on the file, and the closing of old versions.
	chores sync.WaitGroup

	mu      sync.Mutex
	current *module
}

// Open loads the file, and watches it until Close.
func Open(config Config, log *slog.Logger) (*Host, error) {
	h := &Host{config: config, log: log}
	h.life, h.end = context.WithCancel(context.Background())
	seen, err := os.Stat(config.Path)
	if err == nil {
		h.current, err = h.load(seen)
	}
	if err != nil {
		h.end()
		return nil, err
	}
	h.chores.Go(func() { h.watch(seen) })
	return h, nil
}

func (h *Host) load(file os.FileInfo) (*module, error) {
	if !file.Mode().IsRegular() || file.Size() > maxFile {
		return nil, fmt.Errorf("%s must be a file of at most 256 MiB", h.config.Path)
	}
	code, err := os.ReadFile(h.config.Path)
	if err != nil {
		return nil, err
	}
	m, err := load(h.life, &h.config, code)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", h.config.Path, err)
	}
	return m, nil
}

// watch compiles each new version of the file in the background, so rows never wait for the compiler. seen is nil
// while the file is not there.
func (h *Host) watch(seen os.FileInfo) {
	for {
		select {
		case <-time.After(watchEvery):
		case <-h.life.Done():
			return
		}
		file, err := os.Stat(h.config.Path)
		if isUnchanged(seen, file) {
			continue
		}
		var next *module
		seen = file
		if err == nil {
			next, err = h.load(file)
		}
		if err == nil {
			h.replace(next)
			h.log.Info("the module has been replaced", "path", h.config.Path)
		} else if h.life.Err() == nil {
			h.log.Error("the module's replacement is refused, and the old one goes on", "error", err)
		}
	}
}

func isUnchanged(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size() && a.Mode() == b.Mode()
}

func (h *Host) replace(next *module) {
	h.mu.Lock()
	defer h.mu.Unlock()
	old := h.current
	h.current = next
	h.closeIfUnused(old)
}

func (h *Host) closeIfUnused(m *module) {
	if m != h.current && m.leases == 0 {
		h.chores.Go(m.close)
	}
}

// Close must not be called during a Call.
func (h *Host) Close() {
	h.end()
	h.chores.Wait()
	h.current.close()
}

// Lease is an instance of one version, for one goroutine.
type Lease struct {
	host   *Host
	module *module
	// instance is nil until one is needed.
	instance *instance
}

// Lease returns a hold on the version that is current.
func (h *Host) Lease() *Lease {
	h.mu.Lock()
	defer h.mu.Unlock()
	m := h.current
	lease := &Lease{host: h, module: m}
	m.leases++
	if len(m.idle) > 0 {
		lease.instance = m.idle[len(m.idle)-1]
		m.idle = m.idle[:len(m.idle)-1]
	}
	return lease
}

// ErrNoInstance marks a failure that came before the line was read.
var ErrNoInstance = errors.New("the module has to be started again")

// Call gives the module a line, and returns an answer that is good until the next call.
func (l *Lease) Call(ctx context.Context, line []byte) (answer []byte, err error) {
	if l.instance == nil {
		l.instance, err = l.module.start(ctx)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoInstance, err)
		}
	}
	answer, err = l.instance.call(ctx, line, l.host.config.Timeout)
	if err != nil {
		l.instance = nil
	}
	return answer, err
}

// Release ends the lease.
func (l *Lease) Release() {
	l.host.mu.Lock()
	defer l.host.mu.Unlock()
	l.module.leases--
	if l.instance != nil {
		l.module.idle = append(l.module.idle, l.instance)
	}
	l.host.closeIfUnused(l.module)
}
