package cli

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/app/jobfiles"
	"github.com/spillway/spillway/internal/app/supervisor"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/console"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/processor"
)

const (
	defaultMemoryLimit = 512 << 20
	leastMemoryLimit   = 128_000_000
)

// runOptions are the flags of run.
type runOptions struct {
	interval    time.Duration
	listen      config.Address
	memoryLimit byteSize
}

// byteSize is a flag such as 512MiB.
type byteSize int64

func (b *byteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size < leastMemoryLimit || size > math.MaxInt64 {
		return errors.New("must be a size of at least 128MB, such as 512MiB or 2GiB")
	}
	*b = byteSize(size)
	return nil
}

func (byteSize) MarshalText() ([]byte, error) { return nil, nil }

func (a *program) runCommand() *cobra.Command {
	var options runOptions
	command := a.withFiles(&cobra.Command{
		Use:   "run JOB...",
		Short: "Run a job file, several, or a folder of them; more instances share the work",
		Long: `Read each job's topics, and write its rows. To share the work, run the same command in more places.
On SIGINT or SIGTERM, a job commits its batch and stops. With --listen or env.http.listen, the process
also serves the console, /metrics, /healthz and /readyz.

With several files or a folder, a changed, added or removed file takes effect within seconds, and a
job that fails is started again while the others go on. With one file, SIGHUP reads it again, and a
failure ends the process.`,
		Example: "  spillway run orders.conf\n  spillway run orders.conf -i database=shop_eu --log-format json\n" +
			"  spillway run jobs --listen 8080",
	}, func(ctx context.Context, arguments []string, files []jobfiles.File) error {
		if options.interval < 100*time.Millisecond {
			return usage.Error("--progress-interval must be at least 100ms")
		}
		if !jobfiles.IsOne(arguments) {
			return a.runMany(ctx, arguments, files, options)
		}
		a.noteLoaded(files[0])
		if files[0].Job.Source.IsFake() {
			return a.runFake(ctx, files[0], options)
		}
		return a.runOne(ctx, files[0], options)
	})
	flags := command.Flags()
	flags.DurationVar(&options.interval, "progress-interval", processor.ProgressInterval,
		"how often to log progress, and the causes of new dead letters")
	flags.TextVar(&options.listen, "listen", config.Address(""),
		"serve the console at a port or a host:port `address` (default: env.http.listen)")
	flags.TextVar(&options.memoryLimit, "memory-limit", byteSize(0),
		"the `size` of memory that all jobs try to stay under (default: 512MiB for several jobs, and none for one)")
	return command
}

func (a *program) runOne(ctx context.Context, f jobfiles.File, options runOptions) error {
	var bar *progressbar.ProgressBar
	if !f.Job.Streaming && !a.logOptions.JSON && isTerminal(a.stderr) {
		bar = a.newBar("messages", 1)
		a.logTo(overBar{a.stderr})
		defer func() { _ = bar.Clear() }()
	}
	return a.supervise(ctx, options, supervisor.Options{
		Files:  []jobfiles.File{f},
		IsSole: true,
		Prepare: func(member *processor.Member) {
			member.ProgressInterval = options.interval
			if bar != nil {
				member.OnProgress = func(done, total int64) { showProgress(bar, done, total) }
			}
		},
	})
}

// showProgress does not mind errors, as a bar is only a courtesy.
func showProgress(bar *progressbar.ProgressBar, done, total int64) {
	if total != bar.GetMax64() {
		bar.ChangeMax64(total)
	}
	_ = bar.Set64(done)
}

func (a *program) runMany(ctx context.Context, arguments []string, files []jobfiles.File, options runOptions) error {
	for i := range files {
		if files[i].Err == nil {
			files[i].Job, files[i].Err = refuseFake(files[i].Job)
		}
	}
	if !slices.ContainsFunc(files, func(f jobfiles.File) bool { return f.Job != nil }) {
		return jobfiles.Errors(files)
	}
	if options.memoryLimit == 0 {
		options.memoryLimit = defaultMemoryLimit
	}
	return a.supervise(ctx, options, supervisor.Options{
		Arguments: arguments,
		Files:     files,
		Prepare:   func(member *processor.Member) { member.ProgressInterval = options.interval },
	})
}

func refuseFake(j *config.Job) (*config.Job, error) {
	if j.Source.IsFake() {
		return nil, usage.Error(j.File + " reads FakeSource, which needs a `spillway run` of its own")
	}
	return j, nil
}

// supervise completes a supervisor's options, and runs it with its console.
func (a *program) supervise(ctx context.Context, flags runOptions, options supervisor.Options) error {
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	defer signal.Stop(reload)
	served := &servedConsole{program: a, listen: flags.listen}
	defer served.close()

	options.Parse = func(path string, text []byte) (*config.Job, error) {
		j, err := a.parseJob(path, text)
		if err != nil {
			return nil, err
		}
		return refuseFake(j)
	}
	options.Reload = reload
	options.MemoryLimit = int64(flags.memoryLimit)
	options.OnChange = served.show
	options.Log = a.log
	s := supervisor.New(options)
	served.process = console.Options{Ready: s.Ready, Member: s, Failures: s.Failures, Outages: s.Outages}
	return s.Run(ctx)
}

// overBar writes a line where a bar is, which then draws itself below.
type overBar struct{ terminal io.Writer }

func (o overBar) Write(line []byte) (int, error) {
	const eraseLine = "\r\x1b[K"
	_, err := o.terminal.Write(append([]byte(eraseLine), line...))
	return len(line), err
}
