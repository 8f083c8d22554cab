package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/cli/feed"
	"github.com/spillway/spillway/internal/cli/trial"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/usage"
)

func (a *program) tryCommand() *cobra.Command {
	var againstSink bool
	command := a.withInput(&cobra.Command{
		Use:   "try JOB FILE",
		Short: "Show what a job would do with a file's messages; needs no broker and keeps nothing",
		Long: `Send a file's messages through decoding and the transforms, and print each row or rejection. FILE is
JSON Lines, a JSON array or CSV, or - for standard input. The exit code is 3 if a row would stop the job.`,
		Example: "  spillway try orders.conf orders.jsonl\n  spillway try orders.conf export.csv --against-sink\n" +
			"  spillway try orders.conf records.jsonl --as kcat",
	}, func(ctx context.Context, j *config.Job, in *input) error {
		var p pass
		if !isTerminal(a.stdout) { // there the rows show the progress, and would tear a bar
			p.activity = "trying"
		}
		return trial.Run(ctx, j, trial.Options{
			Topic: in.topic, Messages: a.messages(ctx, in, p), Framed: in.Layout.IsVerbatim(),
			AgainstSink: againstSink, JSON: a.json, Out: a.stdout, Log: a.log,
		})
	})
	command.Flags().BoolVar(&againstSink, "against-sink", false, "also write the rows to the database, and roll them back")
	return command
}

func (a *program) feedCommand() *cobra.Command {
	var options feed.Options
	var create bool
	command := a.withInput(&cobra.Command{
		Use:   "feed JOB FILE",
		Short: "Produce a file's messages to the job's topic",
		Long: `Produce a file's messages to the job's topic, in order, and wait for Kafka to acknowledge them. FILE is
JSON Lines, a JSON array or CSV, or - for standard input. Messages without a key all go to partition 0.`,
		Example: "  spillway feed orders.conf orders.jsonl\n  zcat export.csv.gz | spillway feed orders.conf - --key id",
	}, func(ctx context.Context, j *config.Job, in *input) error {
		if err := checkFraming(in, options.SchemaID); err != nil {
			return err
		}
		switch {
		case options.Partitions < 0 || options.Partitions > 0 && !create:
			return usage.Error("--partitions needs --create-topic, and must be at least 1")
		case create:
			options.Partitions = cmp.Or(options.Partitions, -1) // the broker's default
		}
		if in.size >= 0 {
			options.Preview = a.messages(ctx, in, pass{activity: "checking"})
		}
		options.Topic = in.topic
		options.File = in.Name
		options.Key = in.Key
		options.Messages = a.messages(ctx, in, pass{activity: "sending", quiet: options.Preview != nil})
		result, err := feed.Run(ctx, j.Source, options)
		return cmp.Or(err, a.report(result))
	})
	flags := command.Flags()
	flags.BoolVar(&create, "create-topic", false, "create the topic if it is missing")
	flags.Int32Var(&options.Partitions, "partitions", 0,
		"the partitions of a topic that is created (default: the broker's)")
	flags.Uint32Var(&options.SchemaID, "schema-id", 0, "frame each message with this `id` of the schema registry")
	return command
}

func checkFraming(in *input, schemaID uint32) error {
	switch settings := in.Format; {
	case schemaID != 0 && settings.Framing == format.Unframed:
		return usage.Error("--schema-id frames messages for a schema registry, and the job reads no frames")
	case schemaID == 0 && settings.Framing == format.Framed && !in.Layout.IsVerbatim() && !in.IsBinary():
		return usage.Error(
			"the job reads messages that are framed for a schema registry; give their schema's id with --schema-id",
		)
	default:
		return nil
	}
}
