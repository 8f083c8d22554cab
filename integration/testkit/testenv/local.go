package testenv

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// errNotStarted means that the script chose to go on without a server, as it may for MySQL.
var errNotStarted = errors.New("services.sh did not start it")

// packageFolder is read before any test can change the working directory.
var packageFolder, errPackageFolder = os.Getwd()

// startLocal starts a server with the script, unless it is running, and leaves it for the next run.
func startLocal(name string) (string, error) {
	script, err := servicesScript()
	if err != nil {
		return "", err
	}
	var remarks bytes.Buffer
	command := exec.Command(script, "up", name)
	command.Stderr = &remarks
	variables, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command, err, &remarks)
	}
	fmt.Fprint(os.Stderr, &remarks)
	for line := range strings.Lines(string(variables)) {
		if address, found := strings.CutPrefix(line, variableOf(name)+"="); found {
			return strings.TrimSpace(address), nil
		}
	}
	return "", errNotStarted
}

func servicesScript() (string, error) {
	if errPackageFolder != nil {
		return "", errPackageFolder
	}
	for folder := packageFolder; ; folder = filepath.Dir(folder) {
		script := filepath.Join(folder, "integration", "services", "services.sh")
		if _, err := os.Stat(script); err == nil {
			return script, nil
		}
		if folder == filepath.Dir(folder) {
			return "", fmt.Errorf("%s is not inside a checkout of Spillway", packageFolder)
		}
	}
}
