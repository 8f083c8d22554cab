package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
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
	arguments []string
	addresses map[string]string
}

// StartServers starts some of kafka, mysql, mariadb, postgres and redis, until the test ends.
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
	s := &Servers{t: t, addresses: map[string]string{}}
	state := t.TempDir()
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
		s.Kill(names...)
		s.script("down", names)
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

// Start starts servers, on the data that they had, and waits until they are ready.
func (s *Servers) Start(names ...string) {
	s.t.Helper()
	for line := range strings.Lines(s.script("start", names)) {
		key, address, _ := strings.Cut(strings.TrimSpace(line), "=")
		s.addresses[strings.TrimPrefix(key, "SPILLWAY_TEST_")] = address
	}
}

// Stop shuts servers down cleanly.
func (s *Servers) Stop(names ...string) { s.t.Helper(); s.script("stop", names) }

// Kill crashes servers.
func (s *Servers) Kill(names ...string) { s.t.Helper(); s.script("kill", names) }

func (s *Servers) script(verb string, names []string) string {
	s.t.Helper()
	command := exec.Command(scriptPath(), slices.Concat(s.arguments, []string{verb}, names)...)
	var remarks strings.Builder
	command.Stderr = &remarks
	output, err := command.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", command, err, &remarks)
	}
	return string(output)
}

func scriptPath() string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..", "services", "services.sh")
}
