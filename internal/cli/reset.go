package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/app/reset"
	"github.com/spillway/spillway/internal/config"
)

var errNotConfirmed = errors.New("nothing was changed; answer yes, or pass --yes")

func (a *program) resetCommand() *cobra.Command {
	var request reset.Request
	var yes bool
	command := a.withJob(&cobra.Command{
		Use:   "reset JOB --to database|earliest|latest|group|TIME|OFFSET",
		Short: "Move a stopped job's position, in the database and in Kafka",
		Long: `Move a stopped job's position, in the database and in Kafka. If you move it back, the job writes
those rows again. If you move it forward, the job skips them. Stored rows and dead letters are not changed.

--to group uses the consumer group's offsets. --to database keeps each position that the database has, and skips
the messages that Kafka no longer has.`,
		Example: "  spillway reset orders.conf --to group\n  spillway reset orders.conf --to 2026-03-01T00:00:00Z\n" +
			"  spillway reset orders.conf --topic orders --partition 3 --to 120000",
	}, func(ctx context.Context, j *config.Job) error {
		plan, err := reset.Run(ctx, j, request, func(plan *reset.Plan) error {
			if yes {
				return nil
			}
			plan.Print(a.stderr)
			return a.confirm(ctx, "Move these positions?")
		})
		if err != nil {
			return err
		}
		selection := "every partition"
		if request.Topic != "" {
			selection = "topic " + request.Topic
		}
		if request.Partition != reset.AllPartitions {
			selection = strings.TrimSpace(fmt.Sprint(request.Topic, " partition ", request.Partition))
		}
		a.logAction(ctx, j, dlq.Action{Action: "reset", Selection: selection, Outcome: "moved to " + request.To})
		return a.report(plan)
	})
	flags := command.Flags()
	flags.StringVar(&request.To, "to", "", "where to move it: database, earliest, latest, group, a time or an offset")
	flags.StringVar(&request.Topic, "topic", "", "move only this topic")
	flags.Int32Var(&request.Partition, "partition", reset.AllPartitions, "move only this partition")
	flags.BoolVar(&request.DropState, "drop-state", false, "also delete the state of the transforms in these partitions")
	flags.BoolVarP(&yes, "yes", "y", false, "do not ask")
	flags.Lookup("partition").DefValue = "all"
	return a.reporting(command)
}

func (a *program) confirm(ctx context.Context, question string) error {
	fmt.Fprintf(a.stderr, "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.stdin).ReadString('\n') // the end of input is a no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errNotConfirmed
}
