package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spillway/spillway/internal/cli/fromconnect"
	"github.com/spillway/spillway/internal/cli/starter"
)

func (a *program) initCommand() *cobra.Command {
	const largestSample = 100_000
	var o starter.Options
	var files configFiles
	var connect fromconnect.Options
	command := &cobra.Command{
		Use:   "init [FILE] ((--topic TOPIC | --pattern REGEX) --url JDBC_URL | --from-connect CONNECTOR)",
		Short: "Write a starter job for a topic, a whole database, or a Kafka Connect JDBC sink",
		Long: `Sample a topic's oldest and newest messages, and write a commented job to FILE, by default <name>.conf.
If the table exists, init says what it would refuse of the sample. If not, init proposes one, which the first run
creates.

With --pattern, sample every topic that matches, and write a job that makes a table for each source table and keeps
it equal. init shows those tables and their keys, and says what it cannot get right by itself.

With --from-connect, translate Confluent's or Debezium's JDBC sink into a job that fills the same tables from the same
offsets. CONNECTOR is JSON as the REST API gives it, properties, a Strimzi KafkaConnector, or a folder of those. If
FILE is a folder, or is new and has no extension, it gets a job for each connector. No server is asked.

Otherwise the database's password is read from ` + starter.PasswordVariable + `. Nothing but the file is changed.`,
		Example: "  spillway init --brokers localhost:9092 --topic orders --url jdbc:mysql://localhost:3306/shop " +
			"--user etl\n" +
			"  spillway init users.conf --brokers localhost:9092 --topic users --registry http://localhost:8081 --url " +
			"jdbc:sqlite:users.db --primary-keys id\n" +
			`  spillway init shop.conf --brokers localhost:9092 --pattern 'shop\..*' --url jdbc:sqlite:copy.db` + "\n" +
			"  spillway init jobs --from-connect connectors.json --worker connect-distributed.properties",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case connect.Connectors != "":
				connect.Target = strings.Join(args, "")
				connect.Force = o.Force
				if command.Flags().Changed("brokers") {
					connect.Brokers = o.Brokers
				}
				return a.translateConnectors(command.LocalNonPersistentFlags(), connect)
			case connect.Worker != "":
				return errors.New("--worker goes with --from-connect")
			case o.Topic == "" && o.Pattern == "" || o.URL == "":
				return errors.New("init needs --topic and --url, or --pattern and --url, or --from-connect")
			case o.Pattern != "" && o.Topic+o.Table != "":
				return errors.New("--pattern chooses the topics and names their tables, so it takes no --topic or --table")
			case o.Sample < 1 || o.Sample > largestSample:
				return errors.New("--sample must be from 1 to 100000")
			}
			a.began = true
			o.Transforms = a.registry
			o.File = strings.Join(args, "")
			if err := a.completeCluster(&o.ClusterFlags, files); err != nil {
				return err
			}
			return a.writeStarter(command.Context(), o)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.Topic, "topic", "", "the topic to read")
	flags.StringVar(&o.Pattern, "pattern", "", "mirror the topics whose whole names match this `regex`")
	flags.StringVar(&connect.Connectors, "from-connect", "", "translate the Kafka Connect JDBC sinks in this `path`")
	flags.StringVar(&connect.Worker, "worker", "", "with --from-connect, the worker's properties `file`")
	flags.StringVar(&o.URL, "url", "", "the database, such as jdbc:postgresql://localhost:5432/shop")
	flags.StringVar(&o.User, "user", "", "the database's user")
	flags.StringVar(&o.Table, "table", "", "the table to write (default: named after the topic)")
	flags.StringSliceVar(&o.PrimaryKeys, "primary-keys", nil, "upsert by these `fields`")
	flags.StringVar(&o.Name, "name", "", "the job's name (default: the topic's; with --pattern, the file's)")
	flags.StringVar(&o.Redis, "redis", "", "the `URL` of a Redis, through which several members share the error limit")
	flags.Var(oneOf(&o.Format, starter.Formats...), "format", "the messages' `format` (default: detected)")
	flags.BoolVar(&o.Flattened, "flattened", false,
		"the messages are Debezium's rows, flattened by ExtractNewRecordState (default: detected)")
	flags.IntVar(&o.Sample, "sample", 1000, "about how many `messages` to read")
	clusterFlags(flags, &o.ClusterFlags, "localhost:9092")
	files.addFlags(flags)
	flags.BoolVar(&o.Force, "force", false, "replace FILE if it exists")
	return a.reporting(command)
}

// connectFlags are those that go with --from-connect. The connector says all the rest.
var connectFlags = []string{"from-connect", "worker", "brokers", "force", "json"}

func (a *program) translateConnectors(flags *pflag.FlagSet, o fromconnect.Options) error {
	var others []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !slices.Contains(connectFlags, flag.Name) {
			others = append(others, "--"+flag.Name)
		}
	})
	if others != nil {
		return errors.New("--from-connect takes its settings from the connector, and not from " + strings.Join(others, ", "))
	}
	a.began = true
	o.Transforms = a.registry
	result, err := fromconnect.Run(o)
	if err != nil {
		return err
	}
	return a.report(result)
}

func (a *program) writeStarter(ctx context.Context, o starter.Options) error {
	if o.Pattern != "" {
		result, err := starter.Mirror(ctx, o)
		if err != nil {
			return err
		}
		return a.report(result)
	}
	result, err := starter.Run(ctx, o)
	if err != nil {
		return err
	}
	return a.report(result)
}
