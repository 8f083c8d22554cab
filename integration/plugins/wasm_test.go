//go:build integration

package plugins

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/internal/wasm/wasmtest"
)

// guests are built and compiled once, for the subtests of TestWasm.
type guests struct{ moody, prices, cache string }

func buildGuests(t *testing.T) guests {
	dir := t.TempDir()
	g := guests{
		moody:  filepath.Join(dir, "moody"),
		prices: filepath.Join(dir, "wasm-prices"),
		cache:  filepath.Join(dir, "cache"),
	}
	wasmtest.Build(t, "./testdata/moody", g.moody, g.cache)
	wasmtest.Build(t, "../../configs/wasm-prices", g.prices, g.cache)
	return g
}

// guestInput is the source of rows with fields that only the modules read.
const guestInput = "schema = auto, ignore_fields = [do, at, price]"

func (g guests) block(path, more string) string {
	return fmt.Sprintf("Wasm { path = %q, cache_dir = %q, fields { id = int, name = string, band = string }\n%s }\n", path,
		g.cache, more)
}

func TestWasm(t *testing.T) {
	if testing.Short() {
		t.Skip("-short: this test compiles its modules")
	}
	t.Parallel()
	g := buildGuests(t)
	for name, test := range map[string]func(*testing.T, *e2e.Sandbox){
		"bugs follow on_panic": g.testBugs, "a bug fails the job": g.testFailure,
		"no files and no network": g.testConfinement, "replacing": g.testReplacing,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := e2e.New(t, e2e.Embedded(t))
			s.Exec("CREATE TABLE t (id int PRIMARY KEY, name varchar(50), band varchar(9))")
			test(t, s)
		})
	}
}

func (g guests) testBugs(t *testing.T, s *e2e.Sandbox) {
	bugs := []struct{ do, says string }{
		{
			"panic",
			"panic: out of sorts",
		},
		{"fail", "no luck"},
		{"spin", "did not answer within 3s"},
		{"sleep", "did not answer within 3s"},
		{
			"hoard",
			"out of memory",
		},
		{"flood", "larger than 16 MiB"},
		{"exit", "it exited"},
		{"stutter", "not one JSON object"},
		{"stray", `"undeclared", which is not in`},
		{"mistype", "id is not a"},
	}
	for i, bug := range bugs {
		s.Produce(fmt.Sprintf(`{"do":%q}`, bug.do), fmt.Sprintf(`{"id":%d}`, i))
	}
	s.Produce(`{"do":"twice"}`)
	s.WriteJob(
		e2e.Job{
			Env:       "transform_error_handler { on_panic = REJECT }",
			Source:    guestInput,
			Transform: g.block(g.moody, "timeout = 3s, max_memory_mb = 32"),
		},
	)
	s.Run("run").Expect(0)
	e2e.EqualList(t, "the rows", s.Rows("SELECT name, COUNT(*) FROM t GROUP BY 1 ORDER BY 1"), "NULL|1", "+I|1",
		fmt.Sprint("calm|", len(bugs)))
	letters := s.Letters()
	if len(letters) != len(bugs) {
		t.Fatalf("%d letters, want %d", len(letters), len(bugs))
	}
	for i, bug := range bugs {
		e2e.Contains(t, "the letter of "+bug.do, letters[i].Message, bug.says)
	}
}

func (g guests) testFailure(t *testing.T, s *e2e.Sandbox) {
	s.Produce(`{"id":1}`, `{"id":2,"do":"panic"}`, `{"id":3}`)
	s.WriteJob(e2e.Job{Source: guestInput, Transform: g.block(g.moody, "options { colour = red }")})
	s.Run("run").Expect(1, "does not start", `unknown field "colour"`)
	s.WriteJob(e2e.Job{Source: guestInput, Transform: g.block(g.moody, "")})
	s.Run("run").Expect(1, "Wasm", "offset 1", "out of sorts")
	e2e.EqualList(t, "the rows", s.Rows(namedRows), "1|calm")
	expectLetters(t, s)
}

func (g guests) testConfinement(t *testing.T, s *e2e.Sandbox) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	s.Produce(fmt.Sprintf(`{"id":1,"do":"read","at":%q}`, s.JobFile), `{"id":2,"do":"read","at":"job.conf"}`,
		fmt.Sprintf(`{"id":3,"do":"dial","at":%q}`, listener.Addr()))
	s.WriteJob(e2e.Job{Source: guestInput, Transform: g.block(g.moody, "")})
	s.Run("run").Expect(0)
	e2e.EqualList(t, "the rows", s.Rows(namedRows), "1|read false, variables 0", "2|read false, variables 0",
		"3|dialled false")
}

func (g guests) testReplacing(t *testing.T, s *e2e.Sandbox) {
	path := filepath.Join(s.Dir, "module.wasm")
	install := func(from string, part int) {
		code, err := os.ReadFile(from)
		must(t, err)
		must(t, os.WriteFile(path+".new", code[:len(code)/part], 0o600))
		must(t, os.Rename(path+".new", path))
	}
	install(g.moody, 1)
	s.WriteJob(e2e.Job{Streaming: true, Source: guestInput, Transform: g.block(path, "")})
	member := s.StartMember()
	sent := 0
	sendOnceItSays := func(phrase string) {
		e2e.Eventually(t, "the log to say "+phrase, func() bool { return strings.Contains(member.Log(), phrase) })
		sent++
		s.Produce(fmt.Sprintf(`{"id":%d,"price":5}`, sent))
		awaitRows(t, s, sent)
	}
	sendOnceItSays("starting")
	install(g.prices, 2)
	sendOnceItSays("the old one goes on")
	install(g.prices, 1)
	sendOnceItSays("has been replaced")
	member.Stop(syscall.SIGTERM).Expect(0)
	e2e.EqualList(t, "the rows", s.Rows("SELECT * FROM t ORDER BY id"), "1|calm|NULL", "2|calm|NULL", "3|NULL|REGULAR")
}
