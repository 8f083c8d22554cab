package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/replay"
	"github.com/spillway/spillway/internal/replay/redrive"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
)

// redriveRequest is the command line of dlq redrive.
type redriveRequest struct {
	redrive.Options
	cluster      config.ClusterFlags
	configFiles  configFiles
	since, until string
	dryRun, yes  bool
	// job is nil without a job file.
	job *config.Job
}

var clusterFlagNames = []string{
	"brokers",
	"kafka-config",
	"kafka-config-file",
	"registry",
	"registry-config",
	"registry-config-file",
}

func (a *program) redriveCommand() *cobra.Command {
	var request redriveRequest
	command := &cobra.Command{
		Use:   "redrive [JOB]",
		Short: "Send a dead-letter topic's messages back to their topics; needs no database",
		Long: `Send the original key, value and headers of each letter on a dead-letter topic, Spillway's or Kafka Connect's,
back to its topic and partition. Name the topic with --brokers and --topic, or with a job file. A run stops at the
end that the topic had when the run started. The next run sends only the messages that have not been sent yet.

` + redrive.Caution + `
If you can reach the job's database, use "dlq replay", which has neither of these risks.

The exit code is 3 if letters are left refused or unreadable.`,
		Example: "  spillway dlq redrive --brokers localhost:9092 --topic orders.dlq --dry-run\n" +
			"  spillway dlq redrive orders.conf --code FOREIGN_KEY --since 2h --rate 500",
		Args: func(command *cobra.Command, args []string) error {
			switch {
			case len(args) > 1:
				return fmt.Errorf("redrive takes at most one job file, and was given %d", len(args))
			case len(args) == 0 && (len(request.cluster.Brokers) == 0 || request.Topic == ""):
				return errors.New("redrive needs --brokers and --topic, or a job file")
			case len(args) == 1 && slices.ContainsFunc(clusterFlagNames, command.Flags().Changed):
				return errors.New("a job file names the cluster, so leave out --" + strings.Join(clusterFlagNames, ", --"))
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			a.began = true
			if err := a.completeRedrive(&request, args); err != nil {
				return err
			}
			return a.redrive(command.Context(), &request)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&request.Topic, "topic", "", "the dead-letter topic (default: the job's)")
	clusterFlags(flags, &request.cluster)
	request.configFiles.addFlags(flags)
	flags.StringSliceVar(&request.Filter.IDs, "id", nil, "only the letters with these ids")
	flags.StringSliceVar(&request.Filter.Codes, "code", nil, "only these codes, or Kafka Connect's exception classes")
	flags.StringSliceVar(&request.Filter.Stages, "stage", nil, "only these stages")
	flags.StringSliceVar(&request.Filter.Tables, "table", nil, "only these tables, or Kafka Connect's source topics")
	flags.StringVar(&request.since, "since", "", "only letters from this `time` on, or from this long ago, such as 2h")
	flags.StringVar(&request.until, "until", "", "only letters before this `time`")
	flags.BoolVar(&request.Force, "force", false,
		"also send messages with several rows, whose good rows then arrive again")
	flags.StringVar(&request.Group, "group", "",
		"the consumer group that keeps the progress (default: spillway-redrive-TOPIC)")
	flags.BoolVar(&request.FromStart, "from-start", false,
		"forget the progress of earlier runs, and so send their messages again")
	flags.Float64Var(&request.Rate, "rate", 0, "send at most this many `messages` a second")
	flags.BoolVar(&request.dryRun, "dry-run", false, "report what would be sent, and change nothing")
	flags.BoolVarP(&request.yes, "yes", "y", false, "do not ask")
	return a.reporting(command)
}

// completeRedrive fills in the options from the job file, or else from the flags.
func (a *program) completeRedrive(r *redriveRequest, args []string) (err error) {
	var coercer row.Coercer
	var cluster config.Cluster
	r.Log = a.log
	if len(args) == 0 {
		if err := a.completeCluster(&r.cluster, r.configFiles); err != nil {
			return err
		}
		cluster, err = config.ParseCluster(r.cluster)
		if err != nil {
			return err
		}
		for _, warning := range cluster.Warnings {
			fmt.Fprintln(a.stderr, "warning:", warning)
		}
	} else {
		r.job, err = a.loadJob(args[0])
		if err != nil {
			return err
		}
		cluster = r.job.Cluster()
		r.Filter.JobID = &r.job.ID
		coercer = r.job.Coercer
		if r.Topic == "" {
			r.Topic, err = onlyLetterTopic(r.job)
			if err != nil {
				return err
			}
		}
	}
	r.Cluster = cluster.Source.Config
	r.Registry = cluster.Registry
	r.Filter.Since, err = redriveTime("--since", r.since, coercer)
	if err != nil {
		return err
	}
	r.Filter.Until, err = redriveTime("--until", r.until, coercer)
	return err
}

func onlyLetterTopic(j *config.Job) (string, error) {
	var names []string
	for _, handler := range j.Handlers {
		if handler.Topic != nil && !slices.Contains(names, handler.Topic.Name) {
			names = append(names, handler.Topic.Name)
		}
	}
	switch len(names) {
	case 0:
		return "", usage.Error("the job has no dead-letter topic; name one with --topic")
	case 1:
		return names[0], nil
	default:
		return "", usage.Error("the job's letters go to " + strings.Join(names, ", ") + "; name one with --topic")
	}
}

func redriveTime(flag, text string, coercer row.Coercer) (time.Time, error) {
	moment, err := dlq.ParseMoment(text, coercer)
	if err != nil {
		return moment, usage.Error(flag + " " + err.Error())
	}
	return moment, nil
}

// findErased only warns if it fails, since a redrive must work when the bookkeeping is lost.
func (a *program) findErased(ctx context.Context, request *redriveRequest) {
	if request.job == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err := a.withQueue(request.job, func(queue *replay.Queue) (err error) {
		request.IsErased, err = queue.ErasedMessages(ctx)
		return err
	})
	if err != nil {
		fmt.Fprintln(a.stderr, "warning: letters that were erased may be sent too, as their list cannot be read:", err)
	}
}

func (a *program) redrive(ctx context.Context, request *redriveRequest) error {
	a.findErased(ctx, request)
	r, err := redrive.Open(ctx, request.Options)
	if err != nil {
		return err
	}
	defer r.Close()
	fmt.Fprintln(a.stderr, redrive.Caution)
	if request.dryRun || !request.yes {
		preview, err := a.redrivePass(ctx, "reading", r.Size(), r.Preview)
		switch {
		case err != nil:
			return err
		case request.dryRun:
			return cmp.Or(a.report(preview), preview.Err())
		case preview.Interrupted:
			return errNotConfirmed
		case preview.Sent > 0 || request.FromStart:
			preview.Print(a.stderr)
			if err := a.confirm(ctx, "Send these messages back?"); err != nil {
				return err
			}
		}
	}
	result, err := a.redrivePass(ctx, "sending", r.Size(), r.Send)
	a.logRedrive(ctx, request, result, err)
	return cmp.Or(err, a.report(result), result.Err())
}

func (a *program) logRedrive(ctx context.Context, request *redriveRequest, result *redrive.Result, failure error) {
	if request.job == nil || result == nil {
		return
	}
	action := dlq.Action{
		Action: "redrive", Selection: request.Filter.String(), Note: "from " + request.Topic,
		Outcome: fmt.Sprintf("%d sent back, %d left", result.Sent, result.Refused+result.Unreadable),
	}
	if request.Force {
		action.Note += " --force"
	}
	if request.FromStart {
		action.Note += " --from-start"
	}
	if failure != nil {
		action.State = dlq.Failed
		action.Outcome = action.Outcome + "; " + failure.Error()
	} else if result.Interrupted {
		action.State = dlq.Cancelled
	}
	a.logAction(ctx, request.job, action)
}

// redrivePass runs a pass over the topic, under a progress bar on a terminal.
func (a *program) redrivePass(ctx context.Context, activity string, size int64,
	pass func(context.Context, redrive.Progress) (*redrive.Result, error),
) (*redrive.Result, error) {
	bar := a.newBar(activity, size)
	defer func() { _ = bar.Finish() }()
	return pass(ctx, func(passed int64, _ *redrive.Result) { _ = bar.Set64(passed) })
}
