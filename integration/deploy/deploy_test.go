//go:build integration

package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/testenv"
)

// check runs a tool on a copy of configs/, and returns what it has printed.
type check func(t *testing.T, configs string) (string, error)

// mistake is an edit of a file in configs/ that a check must find, and what the tool then says.
type mistake struct{ file, right, wrong, says string }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func copyConfigs(t *testing.T) string {
	configs := filepath.Join(t.TempDir(), "configs")
	must(t, os.CopyFS(configs, os.DirFS("../../configs")))
	return configs
}

func replace(t *testing.T, file, old, replacement string) {
	t.Helper()
	content, err := os.ReadFile(file)
	must(t, err)
	if !strings.Contains(string(content), old) {
		t.Fatalf("%s has no %q", file, old)
	}
	must(t, os.WriteFile(file, []byte(strings.Replace(string(content), old, replacement, 1)), 0o600))
}

// expectSound runs a check on the files as they are, and then shows that it fails for each mistake.
func expectSound(t *testing.T, run check, mistakes ...mistake) (output string) {
	t.Helper()
	output, err := run(t, copyConfigs(t))
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, m := range mistakes {
		configs := copyConfigs(t)
		replace(t, filepath.Join(configs, m.file), m.right, m.wrong)
		if said, err := run(t, configs); err == nil || !strings.Contains(said, m.says) {
			t.Errorf("with %q in %s: got %v, want a failure that says %s\n%s", m.wrong, m.file, err, m.says, said)
		}
	}
	return output
}

func checker(t *testing.T, name string, arguments ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), filepath.Join(testenv.Checkers(t), name), arguments...)
}

func outputOf(command *exec.Cmd) (string, error) {
	output, err := command.CombinedOutput()
	return string(output), err
}

func kustomize(t *testing.T, configs string) (string, error) {
	return outputOf(checker(t, "kustomize", "build", filepath.Join(configs, "deploy")))
}

func TestTheManifestsFitTheirSchemas(t *testing.T) {
	t.Parallel()
	validate := func(t *testing.T, configs string) (string, error) {
		manifests, err := kustomize(t, configs)
		if err != nil {
			return manifests, err
		}
		command := checker(t, "python", "testdata/validate.py")
		command.Stdin = strings.NewReader(manifests)
		return outputOf(command)
	}
	kinds := expectSound(t, validate,
		mistake{"deploy/kustomization.yaml", "jobs/orders.conf", "jobs/order.conf", "order.conf"},
		mistake{"deploy/kubernetes.yaml", "readinessProbe", "readynessProbe", "'readynessProbe' was unexpected"},
		mistake{"deploy/kubernetes.yaml", "policy/v1", "policy/v2", "policy/v2"},
		mistake{"deploy/scaling.yaml", "maxReplicaCount", "maxReplicas", "spec.maxReplicas"},
	)
	const want = "[ConfigMap ConfigMap Service Deployment PodDisruptionBudget ScaledObject]"
	if got := fmt.Sprint(strings.Fields(kinds)); got != want {
		t.Errorf("checked %s, want %s", got, want)
	}
}

func TestAnEditOfAnyJobReachesARunningPod(t *testing.T) {
	t.Parallel()
	manifests := expectSound(t, kustomize)
	if strings.Count(manifests, " name: spillway-jobs\n") != 2 || strings.Contains(manifests, "subPath") {
		t.Errorf("the jobs must be mounted whole, under a name that stays the same:\n%s", manifests)
	}
	jobs, err := os.ReadDir("../../configs/deploy/jobs")
	must(t, err)
	for _, job := range jobs {
		if !strings.Contains(manifests, "\n  "+job.Name()+": ") {
			t.Errorf("kustomization.yaml does not list %s", job.Name())
		}
	}
}

func TestComposeReadsItsFile(t *testing.T) {
	t.Parallel()
	config := func(t *testing.T, configs string) (string, error) {
		command := checker(t, "docker-compose", "--file", filepath.Join(configs, "deploy/compose.yaml"), "config")
		command.Env = append(os.Environ(), "DB_PASSWORD=a", "SPILLWAY_TOKEN=b")
		return outputOf(command)
	}
	expectSound(t, config,
		mistake{"deploy/compose.yaml", "stop_grace_period", "stop_grace", "stop_grace"},
		mistake{"deploy/compose.yaml", "source: db-password", "source: password", "undefined secret password"},
	)
}

func TestSystemdVerifiesTheUnit(t *testing.T) {
	t.Parallel()
	verify := func(t *testing.T, configs string) (string, error) {
		// The program must exist, and is not run.
		unit := filepath.Join(configs, "deploy/spillway.service")
		replace(t, unit, "ExecStart=/usr/local/bin/spillway ", "ExecStart=/bin/true ")
		// Without the last option, a line that systemd would ignore is no failure.
		return outputOf(checker(t, "systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit))
	}
	expectSound(t, verify,
		mistake{"deploy/spillway.service", "ExecReload=", "ExecRelaod=", "ExecRelaod"},
		mistake{"deploy/spillway.service", "MemoryMax=768M", "MemoryMax=768MiB", "768MiB"},
	)
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	cases, err := os.ReadFile("testdata/alerts_test.yml")
	must(t, err)
	promtool := func(t *testing.T, configs string) (string, error) {
		must(t, os.WriteFile(filepath.Join(configs, "alerts_test.yml"), cases, 0o600))
		run := func(arguments ...string) (string, error) {
			command := exec.CommandContext(t.Context(), testenv.Promtool(t), arguments...)
			command.Dir = configs
			return outputOf(command)
		}
		if output, err := run("check", "rules", "prometheus-alerts.yml"); err != nil {
			return output, err
		}
		return run("test", "rules", "alerts_test.yml")
	}
	expectSound(t, promtool,
		mistake{"prometheus-alerts.yml", "increase(", "increse(", "increse"},
		mistake{"prometheus-alerts.yml", "(spillway_job_failed) == 1", "(spillway_job_failed) == 2", "SpillwayJobFailed"},
	)
}
