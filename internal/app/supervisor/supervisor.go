// Package supervisor runs the jobs of some files in one process, and keeps them in step with those files.
//
// files.go decides which version of each job is wanted, and runner.go runs one job.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway/spillway/internal/app/jobfiles"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/processor"
)

// scanInterval is how often the files are read. Reading them, unlike a watch, also works through links and on NFS.
const scanInterval = time.Second

// Options say what to run.
type Options struct {
	// Arguments are files and folders, and Files is what they held at the start.
	Arguments []string
	Files     []jobfiles.File
	Parse     jobfiles.Parser
	// IsSole is for the one file of a process. Its failure ends the process, and its own text is read again only on Reload.
	IsSole bool
	// Reload reads the files at once, and starts again the jobs that have failed.
	Reload <-chan os.Signal
	// MemoryLimit is zero for none.
	MemoryLimit int64
	// Prepare is called with each member before it runs.
	Prepare func(*processor.Member)
	// OnChange is called with the jobs in force, in the order of their files, whenever those change. Only an error of
	// its first call ends Run.
	OnChange func([]*config.Job) error
	Log      *slog.Logger
}

// Supervisor runs jobs. Its methods may be called while it does.
type Supervisor struct {
	Options
	shared *processor.Shared
	// changed wakes Run when a runner has taken another version, or has ended.
	changed  chan struct{}
	running  sync.WaitGroup
	wasReady atomic.Bool
	// toldOfEdit is the last edit of a sole file that the log has spoken of.
	toldOfEdit hocon.File

	mu      sync.Mutex
	files   map[string]*watchedFile
	runners map[string]*runner
	// hasStreamed keeps the process alive with no job left.
	hasStreamed bool
}

// New returns a Supervisor that has started nothing.
func New(options Options) *Supervisor {
	s := &Supervisor{
		Options: options,
		shared:  &processor.Shared{MemoryLimit: options.MemoryLimit},
		changed: make(chan struct{}, 1),
		files:   map[string]*watchedFile{},
		runners: map[string]*runner{},
	}
	for _, f := range options.Files {
		s.files[f.Path] = &watchedFile{}
		s.adopt(f)
	}
	return s
}

// Run runs until ctx ends, or until all the jobs are BATCH runs that have ended. It returns the failures of those.
func (s *Supervisor) Run(ctx context.Context) error {
	announced := s.wantedJobs()
	if err := s.OnChange(announced); err != nil {
		return err
	}
	s.reconcile(ctx)
	ticks := time.Tick(scanInterval)
	for ctx.Err() == nil && !s.isOver() {
		select {
		case <-ticks:
			s.scan(false)
		case <-s.Reload:
			s.Log.Info("reading the job files again")
			s.scan(true)
			s.restartFailed()
		case <-s.changed:
		case <-ctx.Done():
		}
		s.reconcile(ctx)
		if jobs := s.jobsInForce(); !slices.Equal(jobs, announced) && ctx.Err() == nil {
			announced = jobs
			if err := s.OnChange(jobs); err != nil {
				s.Log.Error("the console is not served", "error", err)
			}
		}
	}
	s.running.Wait()
	if ctx.Err() != nil && !s.IsSole {
		return nil
	}
	return s.outcome()
}

// reconcile gives each wanted job a runner, and stops the others. A name gets a new runner only once its old one is gone.
func (s *Supervisor) reconcile(ctx context.Context) {
	wanted := s.wantedJobs()
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, r := range s.runners {
		if !slices.ContainsFunc(wanted, func(j *config.Job) bool { return j.Name == name }) {
			r.remove()
		}
		if r.isGone() {
			delete(s.runners, name)
		}
	}
	for _, j := range wanted {
		s.hasStreamed = s.hasStreamed || j.Streaming
		if r := s.runners[j.Name]; r != nil {
			r.offer(j)
			continue
		}
		r := s.newRunner(ctx, j)
		s.runners[j.Name] = r
		s.running.Go(r.run)
	}
}

func (s *Supervisor) wake() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// states returns those of the runners, in the order of their files.
func (s *Supervisor) states() []runnerState {
	s.mu.Lock()
	defer s.mu.Unlock()
	var states []runnerState
	for _, r := range s.runners {
		states = append(states, r.snapshot())
	}
	slices.SortFunc(states, func(a, b runnerState) int { return byFile(a.job, b.job) })
	return states
}

func (s *Supervisor) jobsInForce() (jobs []*config.Job) {
	for _, state := range s.states() {
		jobs = append(jobs, state.job)
	}
	return jobs
}

func (s *Supervisor) restartFailed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.runners {
		r.restartIfFailed()
	}
}

// isOver also stops the runners if so.
func (s *Supervisor) isOver() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	runners := slices.Collect(maps.Values(s.runners))
	isAtWork := slices.ContainsFunc(runners, func(r *runner) bool { return !r.hasEnded() })
	if isAtWork || s.hasStreamed && !s.IsSole {
		return false
	}
	for _, r := range runners {
		r.stop()
	}
	return true
}

func (s *Supervisor) outcome() (err error) {
	for _, state := range s.states() {
		if s.IsSole {
			return state.failure
		}
		if state.failure != nil {
			err = errors.Join(err, fmt.Errorf("job %s: %w", state.job.Name, state.failure))
		}
	}
	for _, refusal := range s.refusedFiles() {
		err = errors.Join(err, refusal.err)
	}
	return err
}
