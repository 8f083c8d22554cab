package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Servers is a private set of real servers, which a test may stop, crash and reconfigure.
type Servers struct {
	t         testing.TB
	state     string
	arguments []string
	// started names all that the set has ever been asked for.
	started   []string
	addresses map[string]string
}

// StartServers starts some of the servers that services.sh knows, until the test ends.
func StartServers(t testing.TB, names ...string) *Servers {
	t.Helper()
	return StartServersWith(t, nil, names...)
}

// StartServersWith is StartServers with files, by name, that go in each server's own folder.
func StartServersWith(t testing.TB, files map[string]string, names ...string) *Servers {
	t.Helper()
	if testing.Short() {
		t.Skipf("-short: this test needs its own %s", strings.Join(names, " and "))
	}
	state := t.TempDir()
	s := &Servers{t: t, state: state, addresses: map[string]string{}}
	for _, server := range names {
		for name, content := range files {
			folder := filepath.Join(state, server+".files")
			err := errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	s.arguments = []string{"--state", state, "--port-offset", fmt.Sprint(reserveOffset(t))}
	t.Cleanup(func() {
		s.Discard(s.started...)
	})
	s.Start(names...)
	return s
}

// reserveOffset picks a port offset, and keeps other tests from it by listening on a port that it implies.
func reserveOffset(t testing.TB) int {
	// With these offsets no two kinds of server share a port, and all stay below the ephemeral range.
	const first, count, lockPort = 1000, 90, 19095
	for _, i := range rand.Perm(count) {
		offset := first + 10*i
		if lock, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", lockPort+offset)); err == nil {
			t.Cleanup(func() { _ = lock.Close() })
			return offset
		}
	}
	t.Fatal("no free port offset for private servers")
	return 0
}

// ReservePorts returns ten loopback ports that no other test uses before this one ends.
func ReservePorts(t testing.TB) (ports [10]int) {
	const aboveTheServers = 21000
	offset := reserveOffset(t)
	for i := range ports {
		ports[i] = aboveTheServers + offset + i
	}
	return ports
}

// StartRedis starts a redis-server with a configuration file, and returns a function that crashes it.
// The caller waits until it answers.
func StartRedis(t testing.TB, configuration string, flags ...string) (kill func()) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short: this test needs its own redis")
	}
	command := exec.Command(scriptPath(), append([]string{"redis-server", "redis.conf"}, flags...)...)
	var log strings.Builder
	command.Dir = t.TempDir()
	command.Stdout = &log
	command.Stderr = &log
	configuration = "bind 127.0.0.1\nsave \"\"\n" + configuration
	err := errors.Join(os.WriteFile(filepath.Join(command.Dir, "redis.conf"), []byte(configuration), 0o600),
		command.Start())
	if err != nil {
		t.Fatal(err)
	}
	kill = sync.OnceFunc(func() {
		_ = command.Process.Kill() // it fails only on a process that has ended
		_ = command.Wait()
	})
	t.Cleanup(func() {
		kill()
		if t.Failed() {
			t.Logf("the log of a redis-server:\n%s", &log)
		}
	})
	return kill
}

// Address returns a server's address, in the form of its SPILLWAY_TEST_* variable.
func (s *Servers) Address(name string) string {
	s.t.Helper()
	address := s.addresses[strings.ToUpper(name)]
	if address == "" {
		s.t.Fatalf("the private %s was not started", name)
	}
	return address
}

// HostPort returns a server's address without a scheme or a user.
func (s *Servers) HostPort(name string) string {
	s.t.Helper()
	address := s.Address(name)
	if at, err := url.Parse(address); err == nil && at.Host != "" {
		return at.Host
	}
	return address
}

// Path returns that of a file in a server's own folder.
func (s *Servers) Path(server, file string) string {
	return filepath.Join(s.state, server, "data", file)
}

// Start starts servers, on the data that they had, and waits until they are ready.
func (s *Servers) Start(names ...string) {
	s.t.Helper()
	s.Launch(names...)()
}

// Launch is Start, but leaves the waiting to the function that it returns. Call that once, before any other use of the set.
func (s *Servers) Launch(names ...string) (wait func()) {
	s.t.Helper()
	s.started = slices.Compact(slices.Sorted(slices.Values(append(s.started, names...))))
	output := s.begin("start", names)
	return func() {
		s.t.Helper()
		for line := range strings.Lines(output()) {
			key, address, _ := strings.Cut(strings.TrimSpace(line), "=")
			s.addresses[strings.TrimPrefix(key, "SPILLWAY_TEST_")] = address
		}
	}
}

// Stop shuts servers down cleanly.
func (s *Servers) Stop(names ...string) { s.t.Helper(); s.script("stop", names) }

// Kill crashes servers.
func (s *Servers) Kill(names ...string) { s.t.Helper(); s.script("kill", names) }

// Freeze suspends a server of one process, whose connections stay open.
func (s *Servers) Freeze(name string) { s.t.Helper(); s.script("freeze", []string{name}) }

// Thaw ends a Freeze.
func (s *Servers) Thaw(name string) { s.t.Helper(); s.script("thaw", []string{name}) }

// Discard crashes servers, and deletes their data.
func (s *Servers) Discard(names ...string) {
	s.t.Helper()
	s.Kill(names...)
	s.script("down", names)
}

func (s *Servers) script(verb string, names []string) {
	s.t.Helper()
	s.begin(verb, names)()
}

// begin starts the script, and returns a function that waits for its output.
func (s *Servers) begin(verb string, names []string) func() string {
	s.t.Helper()
	command := exec.Command(scriptPath(), slices.Concat(s.arguments, []string{verb}, names)...)
	var output, remarks strings.Builder
	command.Stdout = &output
	command.Stderr = &remarks
	if err := command.Start(); err != nil {
		s.t.Fatalf("%s: %v", command, err)
	}
	return func() string {
		s.t.Helper()
		if err := command.Wait(); err != nil {
			s.t.Fatalf("%s: %v\n%s", command, err, &remarks)
		}
		return output.String()
	}
}

// StartPgBouncer starts a pooler in transaction mode, as the only server of a set. The upstream is like
// "host=127.0.0.1 port=5432 user=postgres".
func StartPgBouncer(t testing.TB, upstream string) *Servers {
	t.Helper()
	return StartServersWith(t, map[string]string{"databases.ini": "[databases]\n* = " + upstream + "\n"}, "pgbouncer")
}

func scriptPath() string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..", "services", "services.sh")
}
