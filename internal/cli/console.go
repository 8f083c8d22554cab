package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/console"
	"github.com/spillway/spillway/internal/usage"
)

func (a *program) consoleCommand() *cobra.Command {
	var listen config.Address
	command := &cobra.Command{
		Use:   "console JOB...",
		Short: "Serve the web console and the JSON API for some jobs, running or not",
		Long: `Serve the web console and the JSON API for some jobs, running or not, until interrupted.
An address beyond loopback needs a token, from env.http in the job files.`,
		Example: "  spillway console orders.conf\n  spillway console orders.conf payments.conf --listen 8080",
		RunE: func(command *cobra.Command, files []string) error {
			if len(files) == 0 {
				return errors.New("console takes one job file or more")
			}
			a.began = true
			return a.runConsole(command.Context(), files, listen)
		},
	}
	command.Flags().TextVar(&listen, "listen", config.Address(""),
		fmt.Sprintf("a port or a host:port `address` (default: env.http.listen, else %s)", console.DefaultAddress))
	return command
}

func (a *program) runConsole(ctx context.Context, files []string, listen config.Address) error {
	options := console.Options{HTTP: config.HTTP{Listen: listen}}
	for _, file := range files {
		j, err := a.loadJob(file)
		if err != nil {
			return err
		}
		if err := addJob(&options, j); err != nil {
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
		switch {
		case other.Name == j.Name:
			return usage.Errorf("%s and %s are both the job %q", other.File, j.File, j.Name)
		case bothHaveTokens && tokensDiffer:
			return usage.Errorf("%s and %s have different tokens in env.http; give them the same, or a console each", other.File,
				j.File)
		}
	}
	options.Jobs = append(options.Jobs, j)
	settings := &options.HTTP
	settings.Listen = cmp.Or(settings.Listen, j.HTTP.Listen)
	settings.Hosts = append(settings.Hosts, j.HTTP.Hosts...)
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
