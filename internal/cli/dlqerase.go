package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/replay"
)

func (a *program) eraseCommand() *cobra.Command {
	var yes bool
	command := a.withSelection(&cobra.Command{
		Use:   "erase JOB",
		Short: "Remove letters' data from every place that Spillway put it",
		Long: `Remove the messages, keys and quoted values of letters from the bookkeeping, the activity log,
the error table or file, and as far as Kafka allows the dead-letter topic. Without --status it takes letters of every
status, and those that have been purged. The counts stay, and an erased letter can never be replayed.

It lists what it could not remove, and when that expires. It is safe to interrupt, and to run again.`,
		Example: "  spillway dlq erase orders.conf --search ada@example.com\n" +
			"  spillway dlq erase orders.conf --id 5b1f0c9e7a2d44-0001-00000000002a-00000 --yes --json",
	}, func(ctx context.Context, queue *replay.Queue, filter dlq.Filter) error {
		result, err := a.act(ctx, "Erase for good", !yes, filter, func(request dlq.Request) (*dlq.Result, error) {
			return queue.Erase(ctx, request)
		})
		if err != nil && result.Done == 0 && len(result.Erasure.Cleaned) == 0 {
			return err
		}
		if result.Cancelled {
			err = errors.New("the erase is not complete; run it again")
		}
		return cmp.Or(err, a.report(eraseReport{result}))
	})
	command.Flags().Lookup("status").Usage = "pending, replayed, ignored, superseded or all (the default)"
	return yesFlag(command, &yes)
}

type eraseReport struct{ *dlq.Result }

func (r eraseReport) Print(w io.Writer) {
	fmt.Fprintln(w, r.Summary())
	if purged := r.Erasure.Purged; purged > 0 {
		fmt.Fprintf(w, "  %s of them had been purged, and had only copies left\n", inspect.Grouped(purged))
	}
	if sharing := r.Erasure.Sharing; sharing > 0 {
		fmt.Fprintf(w, "  %s lost a message that was shared; a replay reads it from the source topic\n",
			counted(sharing, "other letter"))
	}
	for _, c := range r.Erasure.Cleaned {
		fmt.Fprintf(w, "  %s cleaned in %s\n", inspect.Grouped(c.Count), inspect.Printable(c.Place))
	}
	if len(r.Erasure.Remaining) > 0 {
		fmt.Fprintln(w, "\nNot removed:")
	}
	for _, remainder := range r.Erasure.Remaining {
		place := inspect.Printable(remainder.Place)
		if remainder.Partition != nil {
			place += fmt.Sprintf(", partition %d, %s", *remainder.Partition, offsetRuns(remainder.Offsets))
		} else if remainder.Count > 0 {
			place += ", " + counted(remainder.Count, "row")
		}
		fmt.Fprintf(w, "  %s\n    why      %s\n", place, remainder.Why)
		if remainder.Expiry != "" {
			fmt.Fprintf(w, "    expires  %s\n", expiry(remainder))
		}
	}
}

func expiry(r dlq.Remainder) string {
	switch {
	case r.Expiry == dlq.ExpiresNever:
		return "never, as the topic's retention has no limit in time"
	case r.Expiry == dlq.ExpiresByCompaction:
		return "when Kafka next compacts the topic, if a tombstone or a later record has the same key"
	case r.Expiry == dlq.ExpiryUnknown:
		return "unknown, as the job's Kafka user may not read the topic's settings"
	case r.ExpiresAtLatest.IsZero():
		return moment(r.Expires) + ", or later, when the rest of its segment has"
	default:
		return moment(r.Expires) + ", or with the rest of its segment by " + moment(r.ExpiresAtLatest)
	}
}

// offsetRuns lists sorted offsets, as in "offsets 3, 7-9".
func offsetRuns(offsets []int64) string {
	if len(offsets) == 1 {
		return fmt.Sprint("offset ", offsets[0])
	}
	var runs []string
	for first := 0; first < len(offsets); {
		last := first
		for last+1 < len(offsets) && offsets[last+1] == offsets[last]+1 {
			last++
		}
		run := strconv.FormatInt(offsets[first], 10)
		if last > first {
			run += "-" + strconv.FormatInt(offsets[last], 10)
		}
		runs = append(runs, run)
		first = last + 1
	}
	return "offsets " + strings.Join(runs, ", ")
}
