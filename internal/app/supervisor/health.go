package supervisor

import (
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/telemetry/metrics"
)

// Ready returns nil while the sole job is ready. With many, one job's trouble must not take the console away. So the
// process is ready, for good, once each job has joined its group or has met trouble.
func (s *Supervisor) Ready() error {
	states := s.states()
	if len(states) == 0 && !s.wasReady.Load() {
		return errors.New("no job has started")
	}
	for _, state := range states {
		switch {
		case s.wasReady.Load():
		case state.member == nil:
			return fmt.Errorf("job %s is starting", state.job.Name)
		case s.IsSole:
			return state.member.Ready()
		case state.isRunning && state.restarts == 0 && !state.member.HasJoined() && len(state.member.Outages()) == 0:
			return fmt.Errorf("job %s is not yet in its consumer group", state.job.Name)
		}
	}
	s.wasReady.Store(true)
	return nil
}

// Failures returns the files that are not in force, and the jobs that have stopped.
func (s *Supervisor) Failures() (failures []app.Failure) {
	isRefused := map[string]bool{}
	for _, f := range s.refusedFiles() {
		failure := app.Failure{Kind: app.FileRefused, File: f.path, Reason: f.err.Error()}
		if f.job != nil {
			failure.Job = f.job.Name
		}
		failures = append(failures, failure)
		isRefused[f.path] = true
	}
	for _, state := range s.states() {
		j := state.job
		if state.refusal != nil && !isRefused[j.File] {
			failures = append(
				failures,
				app.Failure{Kind: app.FileRefused, File: j.File, Job: j.Name, Reason: state.refusal.Error()},
			)
		}
		if state.failure != nil {
			failures = append(
				failures,
				app.Failure{Kind: app.JobFailed, File: j.File, Job: j.Name, Reason: state.failure.Error()},
			)
		}
	}
	return failures
}

// Outages returns those of a job's member. The member cannot store an outage of its own database.
func (s *Supervisor) Outages(job string) retry.Outages {
	for _, state := range s.states() {
		if state.job.Name == job && state.isRunning {
			return state.member.Outages()
		}
	}
	return nil
}

var (
	jobFailed = prometheus.NewDesc("spillway_job_failed",
		"1 while a job of this process has stopped with an error, and is not running.", []string{metrics.JobLabel}, nil)
	jobRestarts = prometheus.NewDesc("spillway_job_restarts_total",
		"How often this process has started a job again after a failure.", []string{metrics.JobLabel}, nil)
	fileRefused = prometheus.NewDesc("spillway_job_file_refused",
		"1 while the newest version of a job file is not in force.", []string{"file"}, nil)
)

// Gather implements prometheus.Gatherer, with the metrics of every member.
func (s *Supervisor) Gather() ([]*dto.MetricFamily, error) {
	own := prometheus.NewRegistry()
	own.MustRegister(prometheus.CollectorFunc(s.collect))
	all := prometheus.Gatherers{own}
	for _, state := range s.states() {
		if state.member != nil {
			all = append(all, state.member.Metrics())
		}
	}
	return all.Gather()
}

func (s *Supervisor) collect(into chan<- prometheus.Metric) {
	for _, state := range s.states() {
		name := state.job.Name
		into <- prometheus.MustNewConstMetric(jobFailed, prometheus.GaugeValue, metrics.Flag(state.failure != nil), name)
		into <- prometheus.MustNewConstMetric(jobRestarts, prometheus.CounterValue, float64(state.restarts), name)
	}
	isRefused := map[string]bool{}
	for _, path := range s.paths() {
		isRefused[path] = false
	}
	for _, failure := range s.Failures() {
		isRefused[failure.File] = isRefused[failure.File] || failure.Kind == app.FileRefused
	}
	for path, refused := range isRefused {
		if metric, err := prometheus.NewConstMetric(
			fileRefused,
			prometheus.GaugeValue,
			metrics.Flag(refused),
			path,
		); err == nil {
			into <- metric // which a name that is not UTF-8 cannot have
		}
	}
}
