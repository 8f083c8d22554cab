// Package fromconnect translates the configurations of Kafka Connect's JDBC sinks into job files.
package fromconnect

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/transforms"
)

// Options are the arguments of init --from-connect.
type Options struct {
	// Connectors is a file or a folder, and Target the job file or the folder to write.
	Connectors, Target string
	// Worker is the path of the worker's properties. It may be empty.
	Worker string
	// Brokers win over those of the worker and the connectors.
	Brokers    []string
	Force      bool
	Transforms *transforms.Registry
}

// Result is what has been written.
type Result struct {
	Target string `json:"target"`
	Jobs   []*Job `json:"jobs"`
	// PassedOver says why each of the other files and connectors has no job.
	PassedOver []string `json:"passed_over"`
}

// Job is the translation of one connector.
type Job struct {
	Connector string   `json:"connector"`
	File      string   `json:"file"`
	Notes     []string `json:"notes"`

	text        string
	holdsSecret bool
}

// Run writes a job for each JDBC sink. If anything stands in the way of any, it writes none and names all of that.
func Run(o Options) (*Result, error) {
	worker, err := readWorker(o.Worker)
	if err != nil {
		return nil, err
	}
	input := readInput(o.Connectors)
	result := &Result{PassedOver: append([]string{}, input.passedOver...)}
	problems := input.problems
	for _, c := range input.connectors {
		if !c.isJDBCSink() {
			result.PassedOver = append(result.PassedOver,
				fmt.Sprintf("%s: %s is not a JDBC sink", c.where(), c.settings.values["connector.class"]))
			continue
		}
		job, refusals := translate(c, worker, o)
		result.Jobs = append(result.Jobs, job)
		problems = append(problems, refusals...)
	}
	if len(result.Jobs) == 0 && len(problems) == 0 {
		problems = slices.Concat(result.PassedOver, []string{o.Connectors + " has no JDBC sink to translate"})
	}
	if len(problems) == 0 {
		problems = result.place(o, input.isFolder || len(input.connectors) > 1)
	}
	if len(problems) > 0 {
		for i := range problems {
			problems[i] = inspect.Printable(problems[i])
		}
		return nil, usage.Error(strings.Join(problems, "\n") + "\nNo job file was written.")
	}
	for _, job := range result.Jobs {
		if err := job.write(o.Force); err != nil {
			return nil, usage.Errorf("cannot write %s: %v", job.File, err)
		}
	}
	return result, nil
}

var notPlain = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// plainName suits both a topic and a file. Spillway does not run a file whose name starts with a dot or an underscore.
func plainName(name string) string {
	return cmp.Or(strings.TrimLeft(notPlain.ReplaceAllString(name, "_"), "._-"), "job")
}

// place gives each job its file.
func (r *Result) place(o Options, hasSeveral bool) (problems []string) {
	r.Target = o.Target
	if r.Target == "" && hasSeveral {
		r.Target = "jobs"
	} else if r.Target == "" {
		r.Target = plainName(r.Jobs[0].Connector) + ".conf"
	}
	info, err := os.Stat(r.Target)
	isFolder := err == nil && info.IsDir() || strings.HasSuffix(r.Target, "/") ||
		err != nil && filepath.Ext(r.Target) == ""
	if !isFolder && len(r.Jobs) > 1 {
		return []string{fmt.Sprintf("there are %d JDBC sinks, so %s must be a folder", len(r.Jobs), r.Target)}
	}
	for i, job := range r.Jobs {
		job.File = r.Target
		if isFolder {
			job.File = filepath.Join(r.Target, plainName(job.Connector)+".conf")
		}
		isTwin := func(other *Job) bool { return strings.EqualFold(other.File, job.File) }
		if twin := slices.IndexFunc(r.Jobs[:i], isTwin); twin >= 0 {
			problems = append(problems, fmt.Sprintf("the connectors %s and %s would both be written to %s; translate one alone",
				r.Jobs[twin].Connector, job.Connector, job.File))
		}
		if _, err := os.Lstat(job.File); err == nil && !o.Force {
			problems = append(problems, job.File+" exists; pass --force to replace it")
		}
	}
	return problems
}

// write makes a new file even with force, so that an old one's permissions cannot show a secret.
func (j *Job) write(force bool) error {
	mode := fs.FileMode(0o644)
	if j.holdsSecret {
		mode = 0o600
	}
	if err := os.MkdirAll(filepath.Dir(j.File), 0o755); err != nil {
		return err
	}
	name := j.File
	if force { // a process that runs the folder must not see half a file
		name = filepath.Join(filepath.Dir(name), fmt.Sprintf(".%s.%d", filepath.Base(name), os.Getpid()))
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(j.text)
	if err = errors.Join(err, file.Close()); err != nil || !force {
		return err
	}
	return os.Rename(name, j.File)
}

// Print ends with what to do next.
func (r *Result) Print(w io.Writer) {
	for _, job := range r.Jobs {
		fmt.Fprintf(w, "Wrote %s for the connector %s.\n", inspect.Printable(job.File), inspect.Printable(job.Connector))
		for _, note := range job.Notes {
			fmt.Fprintln(w, "  note:", inspect.Printable(note))
		}
	}
	for _, why := range r.PassedOver {
		fmt.Fprintln(w, "Passed over", inspect.Printable(why))
	}
	fmt.Fprintf(w, `
Next:
  spillway check %[1]s
  Only the line "group" should fail, as the connector is still in that.
  Stop or delete each connector, and let it finish. One that is only paused stays in its group.
  spillway run %[1]s
`, inspect.Printable(usage.ShellWord(r.Target)))
}
