package testenv

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

// Chromium returns the path of a browser: SPILLWAY_TEST_CHROMIUM, else Debian's, which it installs.
func Chromium(t testing.TB) string {
	t.Helper()
	if testing.Short() {
		t.Skip("-short: this test needs Chromium")
	}
	path, err := findChromium()
	if err != nil {
		t.Fatalf("no Chromium; set SPILLWAY_TEST_CHROMIUM to the path of one: %v", err)
	}
	return path
}

var findChromium = sync.OnceValues(func() (string, error) {
	script, err := servicesScript()
	if err != nil {
		return "", err
	}
	command := exec.Command(script, "browser")
	command.Stderr = os.Stderr
	path, err := command.Output()
	return strings.TrimSpace(string(path)), err
})
