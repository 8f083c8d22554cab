package testenv

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Chromium returns the path of a browser: SPILLWAY_TEST_CHROMIUM, else Debian's, which it installs.
func Chromium(t testing.TB) string {
	t.Helper()
	return tool(t, "browser", "SPILLWAY_TEST_CHROMIUM")
}

// Promtool returns the path of Prometheus's checker: SPILLWAY_TEST_PROMTOOL, else Debian's, which it installs.
func Promtool(t testing.TB) string {
	t.Helper()
	return tool(t, "promtool", "SPILLWAY_TEST_PROMTOOL")
}

// Checkers returns a folder of the tools that check configs/deploy: SPILLWAY_TEST_CHECKERS, else one that it fills.
func Checkers(t testing.TB) string {
	t.Helper()
	return tool(t, "checkers", "SPILLWAY_TEST_CHECKERS")
}

func tool(t testing.TB, name, variable string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("-short: this test needs a " + name)
	}
	script, err := servicesScript()
	var path []byte
	if err == nil {
		command := exec.Command(script, name)
		command.Stderr = os.Stderr
		path, err = command.Output()
	}
	if err != nil {
		t.Fatalf("no %s; set %s to the path of one: %v", name, variable, err)
	}
	return strings.TrimSpace(string(path))
}
