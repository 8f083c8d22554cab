//go:build docker

package testenv

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/docker/docker/api/types/container"
)

// The library picks its engine once for each process, so the containers are asked for in a process of their own.
func TestContainersArePublishedOnLoopbackOnly(t *testing.T) {
	const childVariable = "SPILLWAY_TEST_ASK_FOR_CONTAINERS"
	if os.Getenv(childVariable) != "" {
		if !dockerAnswers() { // or the library would look for a real engine
			t.Fatal("the test's own engine does not answer")
		}
		for _, start := range starters {
			_, err := start(t.Context())
			t.Log(err)
		}
		return
	}

	var ports atomic.Int32
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/networks") {
			fmt.Fprint(w, `[{"Name":"bridge"}]`)
			return
		}
		if !strings.HasSuffix(r.URL.Path, "/containers/create") {
			fmt.Fprint(w, "{}")
			return
		}
		var request container.CreateRequest
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			t.Error(err)
			return
		}
		for port, bindings := range request.HostConfig.PortBindings {
			ports.Add(1)
			if len(bindings) != 1 || bindings[0].HostIP != "127.0.0.1" {
				t.Errorf("%s publishes %s on %+v", request.Image, port, bindings)
			}
		}
		http.Error(w, "this engine runs nothing", http.StatusBadRequest)
	}))
	defer engine.Close()

	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childVariable+"=1", "HOME="+t.TempDir(),
		"DOCKER_HOST=tcp://"+engine.Listener.Addr().String(), "TESTCONTAINERS_RYUK_DISABLED=true")
	output, err := child.CombinedOutput()
	if err != nil || int(ports.Load()) != len(starters) {
		t.Errorf("%d ports were asked for (%v):\n%s", ports.Load(), err, output)
	}
}
