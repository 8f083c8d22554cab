// Package console serves the web console and the JSON API. Both work through replay.Queue, as the command line does.
package console

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/replay"
	"github.com/spillway/spillway/internal/retry"
)

// DefaultAddress is where the console listens unless it is told otherwise.
const DefaultAddress config.Address = "127.0.0.1:7745"

// ErrNeedsToken is an address that other machines can reach, with no token to keep them out.
var ErrNeedsToken = errors.New("an address beyond loopback needs a token: set env.http.token in the job file")

// Options says what a console shows, and to whom.
type Options struct {
	// Jobs have distinct names. There is at least one, and sessions are kept in the bookkeeping of the first.
	Jobs []*config.Job
	HTTP config.HTTP
	// Ready answers /readyz. With none, the process is ready as soon as it serves.
	Ready func() error
	// Member, unless nil, has the metrics of the process's own work.
	Member prometheus.Gatherer
	// Failures, unless nil, returns the troubles of the process's files and jobs.
	Failures func() []app.Failure
	// Outages, unless nil, returns those of a job's member in this process.
	Outages func(job string) retry.Outages
	Log     *slog.Logger
}

// Console is a running server.
type Console struct {
	served   atomic.Pointer[[]*servedJob]
	failures func() []app.Failure
	outages  func(job string) retry.Outages
	origins  originCheck
	keyring  keyring
	guesses  guessLimiter
	sessions *sessionStore
	hasTLS   bool
	ready    func() error
	member   prometheus.Gatherer
	log      *slog.Logger

	listener net.Listener
	server   *http.Server
	// lifetime ends when the console closes, and with it every request.
	lifetime context.Context
	end      context.CancelFunc
}

// servedJob is a job, its queue, and what this process is doing to that.
type servedJob struct {
	*config.Job
	queue    *replay.Queue
	tasks    taskList
	statuses statusCache
	// verifying is held during a verification, and verification is the latest that a page has started.
	verifying    sync.Mutex
	verification atomic.Pointer[verification]
	// lifetime ends when the console lets go of the job, and with it the job's requests and tasks.
	lifetime context.Context
	end      context.CancelFunc
}

func newServedJob(j *config.Job, queue *replay.Queue) *servedJob {
	served := &servedJob{Job: j, queue: queue}
	served.lifetime, served.end = context.WithCancel(context.Background())
	return served
}

func (j *servedJob) close() {
	j.end()
	j.tasks.close()
	j.verifying.Lock() // a cancelled repair has yet to log its end, and no other may begin
	j.queue.Close()
}

// Path is where the job's pages are.
func (j *servedJob) Path() string { return "/jobs/" + url.PathEscape(j.Name) }

// Start listens, and serves in the background until Close.
func Start(options Options) (*Console, error) {
	listener, err := listen(options.HTTP)
	if err != nil {
		return nil, fmt.Errorf("serve the console: %w", err)
	}
	c := &Console{
		origins: newOriginCheck(options.HTTP), keyring: options.HTTP.Tokens, hasTLS: options.HTTP.TLS != nil,
		sessions: newSessionStore(options.Jobs[0].Bookkeeping, options.Log),
		ready:    options.Ready, member: options.Member, log: options.Log, listener: listener,
	}
	c.failures = options.Failures
	c.outages = options.Outages
	c.served.Store(new([]*servedJob))
	if err := c.SetJobs(options.Jobs); err != nil {
		c.closeJobs()
		return nil, errors.Join(err, listener.Close())
	}
	c.lifetime, c.end = context.WithCancel(context.Background())
	c.server = &http.Server{
		Handler: c.handler(), BaseContext: func(net.Listener) context.Context { return c.lifetime },
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(options.Log.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := c.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			c.log.Error("the console has stopped", "error", err)
		}
	}()
	return c, nil
}

// listen checks whether the address is on loopback only after it has been resolved, since a host name can resolve to
// any interface.
func listen(settings config.HTTP) (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", string(settings.Listen))
	if err != nil {
		return nil, err
	}
	if len(settings.Tokens) == 0 && !address.IP.IsLoopback() {
		return nil, ErrNeedsToken
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, err
	}
	if settings.TLS != nil {
		return tls.NewListener(listener, settings.TLS), nil
	}
	return listener, nil
}

// URL is where a browser on this machine finds the console.
func (c *Console) URL() string {
	host, port, _ := net.SplitHostPort(c.listener.Addr().String())
	if net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	if c.hasTLS {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}

// Close cancels what is running, and waits until that has been written to the activity log.
func (c *Console) Close() {
	c.end()
	_ = c.server.Close() // it can only fail to close a listener that is of no more use
	c.sessions.close()
	c.closeJobs()
}

func (c *Console) closeJobs() { _ = c.SetJobs(nil) } // only a new job can fail

func (c *Console) jobs() []*servedJob { return *c.served.Load() }

// SetJobs replaces the console's jobs, and cancels its work on those that go. It leaves out a job that it cannot open.
func (c *Console) SetJobs(jobs []*config.Job) (failure error) {
	old := c.jobs()
	var served []*servedJob
	for _, j := range jobs {
		if i := slices.IndexFunc(old, func(known *servedJob) bool { return known.Job == j }); i >= 0 {
			served = append(served, old[i])
		} else if queue, err := app.OpenQueue(j, c.log); err == nil {
			served = append(served, newServedJob(j, queue))
		} else {
			failure = errors.Join(failure, err)
		}
	}
	c.served.Store(&served)
	for _, j := range old {
		if !slices.Contains(served, j) {
			j.close()
		}
	}
	return failure
}

// listFailures returns those of one job, or of all for "".
func (c *Console) listFailures(job string) []app.Failure {
	failures := []app.Failure{}
	if c.failures != nil {
		failures = append(failures, c.failures()...)
	}
	return slices.DeleteFunc(failures, func(f app.Failure) bool { return job != "" && f.Job != job })
}

// withOwnOutages adds what the job's member in this process knows, which may include since when a server fails.
func (c *Console) withOwnOutages(j *servedJob, outages retry.Outages) retry.Outages {
	if c.outages == nil {
		return outages
	}
	return outages.With(c.outages(j.Name)...)
}
