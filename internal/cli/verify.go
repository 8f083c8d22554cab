package cli

import (
	"cmp"
	"context"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/audit"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/usage"
)

// differsError is a verification that has left some rows wrong.
type differsError int64

func (e differsError) Error() string {
	return "the tables differ from their topics in " + counted(int64(e), "row")
}

// shownFindings is how many are printed for people. JSON has them all.
const shownFindings = 100

func (a *program) verifyCommand() *cobra.Command {
	var request audit.Request
	var since string
	var repair, yes bool
	command := a.withJob(&cobra.Command{
		Use:   "verify JOB",
		Short: "Compare the job's tables with its topics, row by row",
		Long: `Read the topics again up to the job's positions, work out what each table should hold, and compare.
The job can keep running. The exit code is 3 if any row is missing, different or extra, unless --repair has fixed it.`,
		Example: "  spillway verify orders.conf\n  spillway verify orders.conf --table orders --since 2h\n" +
			"  spillway verify orders.conf --repair",
	}, func(ctx context.Context, j *config.Job) (err error) {
		request.Since, err = dlq.ParseMoment(since, j.Coercer)
		if err != nil {
			return usage.Errorf("since %v", err)
		}
		return a.verify(ctx, j, request, repair, yes)
	})
	flags := command.Flags()
	flags.StringArrayVar(&request.Tables, "table", nil, "verify only this `table`; it may be given several times")
	flags.StringVar(&since, "since", "",
		"read only the messages since this `time`: a time, a date, or how long ago, such as 2h")
	flags.StringArrayVar(&request.SkipColumns, "skip-column", nil,
		"do not compare this `column` or table.column, for example because another program writes it")
	flags.Float64Var(&request.Rate, "rate", 0, "read and repair at most this many `rows` a second")
	flags.BoolVar(&repair, "repair", false, "fix the rows that differ; shows its plan and asks first")
	return a.reporting(yesFlag(command, &yes))
}

func (a *program) verify(ctx context.Context, j *config.Job, request audit.Request, repair, yes bool) error {
	auditor, err := app.OpenAuditor(j)
	if err != nil {
		return err
	}
	defer auditor.Close()
	bar := &stageBar{program: a}
	findings := 0
	request.Who = who()
	request.Progress = bar.show
	request.Found = func(finding audit.Finding) error {
		findings++
		if a.json {
			return a.printJSON(finding)
		}
		if findings <= shownFindings {
			bar.clear()
			printFinding(a.stdout, &finding)
		}
		return nil
	}
	if repair {
		request.ConfirmRepair = func(summary *audit.Summary) error {
			bar.clear()
			planned := printPlan(a.stderr, summary)
			if yes {
				return nil
			}
			return a.confirm(ctx, "Repair "+counted(planned, "row")+"?")
		}
	}
	summary, err := auditor.Verify(ctx, request)
	bar.clear()
	if summary == nil {
		return err
	}
	if err := cmp.Or(a.report(verifyReport{summary, findings}), err); err != nil || summary.Left() == 0 {
		return err
	}
	return differsError(summary.Left())
}

// stageBar shows one bar after another. Its calls must not overlap.
type stageBar struct {
	*program
	stage string
	bar   *progressbar.ProgressBar
}

func (s *stageBar) show(stage string, done, total int64) {
	if stage != s.stage {
		s.clear()
		s.stage = stage
		s.bar = s.newBar(stage, total)
	}
	s.bar.ChangeMax64(max(total, done+1)) // a bar that is full stays hidden
	_ = s.bar.Set64(done)                 // a bar is only a courtesy
}

func (s *stageBar) clear() {
	if s.bar != nil {
		_ = s.bar.Clear()
	}
}
