package mischief

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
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
	if testing.Short() {
		t.Skipf("-short: this test needs its own %s", strings.Join(names, " and "))
	}
	s := &Servers{t: t, addresses: map[string]string{}}
	s.arguments = []string{"--state", t.TempDir(), "--port-offset", fmt.Sprint(reserveOffset(t))}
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
	_, here, _, _ := runtime.Caller(0)
	command := exec.Command(filepath.Join(filepath.Dir(here), "..", "services", "services.sh"), slices.Concat(s.arguments, []string{verb}, names)...)
	var remarks strings.Builder
	command.Stderr = &remarks
	output, err := command.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", command, err, &remarks)
	}
	return string(output)
}
