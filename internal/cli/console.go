package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/app/jobfiles"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/console"
	"github.com/spillway/spillway/internal/usage"
)

func (a *program) consoleCommand() *cobra.Command {
	var listen config.Address
	command := a.withFiles(&cobra.Command{
		Use:   "console JOB...",
		Short: "Serve the web console and the JSON API for some jobs, running or not",
		Long: `Serve the web console and the JSON API for some job files or folders, running or not, until interrupted.
An address that other machines can reach needs a token, from env.http in the job files.`,
		Example: "  spillway console orders.conf\n  spillway console orders.conf payments.conf --listen 8080",
	}, func(ctx context.Context, _ []string, files []jobfiles.File) error {
		return a.runConsole(ctx, files, listen)
	})
	command.Flags().TextVar(&listen, "listen", config.Address(""),
		fmt.Sprintf("a port or a host:port `address` (default: env.http.listen, else %s)", console.DefaultAddress))
	return command
}

func (a *program) runConsole(ctx context.Context, files []jobfiles.File, listen config.Address) error {
	if err := jobfiles.Errors(files); err != nil {
		return err
	}
	options := console.Options{HTTP: config.HTTP{Listen: listen}}
	for _, f := range files {
		a.noteLoaded(f)
		if err := addJob(&options, f.Job); err != nil {
			return err
		}
	}
	options.HTTP.Listen = cmp.Or(options.HTTP.Listen, console.DefaultAddress)
	served, err := a.serve(options)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w; a running member may serve its console there already, and --listen chooses another port", err)
	} else if err != nil {
		return err
	}
	defer served.Close()
	fmt.Fprintln(a.stdout, served.URL())
	<-ctx.Done()
	return nil
}

// addJob adds a job to a console. It refuses one whose tokens differ from an earlier job's, since any of a console's
// tokens opens all its jobs.
func addJob(options *console.Options, j *config.Job) error {
	for _, other := range options.Jobs {
		ours := j.HTTP.Tokens
		theirs := other.HTTP.Tokens
		foreign := func(token config.Token) bool { return !slices.Contains(theirs, token) }
		bothHaveTokens := ours != nil && theirs != nil
		tokensDiffer := len(ours) != len(theirs) || slices.ContainsFunc(ours, foreign)
		if bothHaveTokens && tokensDiffer {
			return usage.Errorf("%s and %s have different tokens in env.http; give them the same, or a console each", other.File,
				j.File)
		}
	}
	options.Jobs = append(options.Jobs, j)
	settings := &options.HTTP
	settings.Listen = cmp.Or(settings.Listen, j.HTTP.Listen)
	settings.Hosts = slices.Compact(slices.Sorted(slices.Values(slices.Concat(settings.Hosts, j.HTTP.Hosts))))
	settings.TLS = cmp.Or(settings.TLS, j.HTTP.TLS)
	if j.HTTP.Tokens != nil {
		settings.Tokens = j.HTTP.Tokens
	}
	return nil
}

func (a *program) serve(options console.Options) (*console.Console, error) {
	options.Log = a.log
	served, err := console.Start(options)
	if err == nil {
		a.log.Info("serving the console", "url", served.URL())
	}
	return served, err
}

// servedConsole is the one console of a process that runs jobs.
type servedConsole struct {
	program *program
	listen  config.Address
	// process has the options that do not come from the jobs.
	process console.Options

	// console is nil while none is served, and current is what it was started with.
	console *console.Console
	current console.Options
}

// show serves some jobs. It starts the console anew only if the way to reach it or to sign in has changed.
func (s *servedConsole) show(jobs []*config.Job) error {
	options := s.process
	options.HTTP.Listen = s.listen
	var leftOut error
	for _, j := range jobs {
		leftOut = errors.Join(leftOut, addJob(&options, j))
	}
	if leftOut != nil && options.HTTP.Listen != "" {
		s.program.log.Error("some jobs run, but are left out of the console and its metrics", "error", leftOut)
	}
	// With no job left, the probes must still be answered.
	if s.console != nil && (len(jobs) == 0 || hasSameAccess(s.current, options)) {
		return s.console.SetJobs(options.Jobs)
	}
	s.close()
	if options.HTTP.Listen == "" || len(jobs) == 0 {
		return nil
	}
	var err error
	s.console, err = s.program.serve(options)
	s.current = options
	return err
}

func hasSameAccess(a, b console.Options) bool {
	// The sessions are kept in the first job's bookkeeping.
	return a.HTTP.Equal(b.HTTP) && a.Jobs[0].Bookkeeping.Digest == b.Jobs[0].Bookkeeping.Digest
}

func (s *servedConsole) close() {
	if s.console != nil {
		s.console.Close()
		s.console = nil
	}
}
