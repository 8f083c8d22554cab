package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/app/jobfiles"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
)

// jobsAtOnce bounds how many jobs a command asks about at the same time.
const jobsAtOnce = 8

// withFiles completes a command whose arguments are job files and folders. One file that is broken is its error.
func (a *program) withFiles(
	command *cobra.Command, run func(ctx context.Context, arguments []string, files []jobfiles.File) error,
) *cobra.Command {
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("%s takes one job file, several, or a folder of them", command.Name())
		}
		return nil
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		a.began = true
		if !jobfiles.IsOne(args) {
			a.pools = &db.Pools{}
		}
		files, err := jobfiles.LoadAll(args, a.parseJob)
		if err == nil && jobfiles.IsOne(args) {
			err = files[0].Err
		}
		if err != nil {
			return err
		}
		return run(command.Context(), args, files)
	}
	return command
}

// answer is what a command has found out about one file.
type answer[Result any] struct {
	file   jobfiles.File
	result Result
	err    error
}

// askEach asks about the job of every file that has loaded.
func askEach[Result any](a *program, files []jobfiles.File, ask func(*config.Job) (Result, error)) []answer[Result] {
	answers := make([]answer[Result], len(files))
	var asking errgroup.Group
	asking.SetLimit(jobsAtOnce)
	for i, f := range files {
		a.noteLoaded(f)
		answers[i] = answer[Result]{file: f, err: f.Err}
		if f.Job != nil {
			asking.Go(func() error {
				answers[i].result, answers[i].err = ask(f.Job)
				return nil
			})
		}
	}
	_ = asking.Wait() // each answer has its own error
	return answers
}

// fileLine begins a line of JSON about one of several files.
type fileLine struct {
	File  string `json:"file"`
	Job   string `json:"job"`
	Error string `json:"error,omitempty"`
}

func (one answer[Result]) line() fileLine {
	line := fileLine{File: one.file.Path}
	if one.file.Job != nil {
		line.Job = one.file.Job.Name
	}
	if one.err != nil {
		line.Error = one.err.Error()
	}
	return line
}

// failure names the file, unless the error does.
func (one answer[Result]) failure(err error) error {
	if err == nil || one.file.Err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", one.file.Path, err)
}

// printChecks returns the failures of all the files.
func (a *program) printChecks(answers []answer[*inspect.Report]) (failures error) {
	for _, one := range answers {
		report := one.result
		failure := one.err
		if failure == nil {
			failure = report.Err()
		} else {
			finding := inspect.Finding{Subject: "job file", Detail: one.err.Error()}
			report = &inspect.Report{Findings: []inspect.Finding{finding}, Warnings: []string{}}
		}
		failures = errors.Join(failures, one.failure(failure))
		if a.json {
			failures = errors.Join(failures, a.printJSON(struct {
				fileLine
				*inspect.Report
			}{one.line(), report}))
			continue
		}
		fmt.Fprintln(a.stdout, inspect.Printable(one.file.Path))
		report.Print(a.stdout)
		fmt.Fprintln(a.stdout)
	}
	return failures
}

// printStatuses returns the failures of all the files.
func (a *program) printStatuses(answers []answer[*inspect.Status]) (failures error) {
	lines := make([]inspect.JobLine, len(answers))
	for i, one := range answers {
		failures = errors.Join(failures, one.failure(one.err))
		lines[i] = inspect.JobLine{File: one.file.Path, Job: one.line().Job, Status: one.result}
		if a.json {
			line := one.line()
			// This Job hides those of both the others.
			failures = errors.Join(failures, a.printJSON(struct {
				Job string `json:"job"`
				fileLine
				*inspect.Status
			}{line.Job, line, one.result}))
		}
	}
	if !a.json {
		inspect.PrintJobs(a.stdout, lines)
	}
	return failures
}
