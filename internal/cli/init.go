package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spillway/spillway/internal/cli/starter"
)

func (a *program) initCommand() *cobra.Command {
	const largestSample = 100_000
	var o starter.Options
	var files configFiles
	command := &cobra.Command{
		Use:   "init [FILE] --topic TOPIC --url JDBC_URL",
		Short: "Write a starter job from a topic and a table",
		Long: `Sample a topic's oldest and newest messages, and write a commented job to FILE, by default <name>.conf.
If the table exists, init says what it would refuse of the sample. If not, init proposes one, which the first run
creates. The database's password is read from ` + starter.PasswordVariable + `. Nothing but the file is changed.`,
		Example: "  spillway init --brokers localhost:9092 --topic orders --url jdbc:mysql://localhost:3306/shop " +
			"--user etl\n" +
			"  spillway init users.conf --brokers localhost:9092 --topic users --registry http://localhost:8081 --url " +
			"jdbc:sqlite:users.db --primary-keys id",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case o.Topic == "" || o.URL == "":
				return errors.New("init needs --topic and --url")
			case o.Sample < 1 || o.Sample > largestSample:
				return errors.New("--sample must be from 1 to 100000")
			}
			a.began = true
			o.File = strings.Join(args, "")
			if err := a.completeCluster(&o.ClusterFlags, files); err != nil {
				return err
			}
			result, err := starter.Run(command.Context(), o)
			if err != nil {
				return err
			}
			return a.report(result)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.Topic, "topic", "", "the topic to read")
	flags.StringVar(&o.URL, "url", "", "the database, such as jdbc:postgresql://localhost:5432/shop")
	flags.StringVar(&o.User, "user", "", "the database's user")
	flags.StringVar(&o.Table, "table", "", "the table to write (default: named after the topic)")
	flags.StringSliceVar(&o.PrimaryKeys, "primary-keys", nil, "upsert by these `fields`")
	flags.StringVar(&o.Name, "name", "", "the job's name (default: the topic's)")
	flags.StringVar(&o.Redis, "redis", "", "the `URL` of a Redis, through which several members share the error limit")
	flags.Var(oneOf(&o.Format, starter.Formats...), "format", "the messages' `format` (default: detected)")
	flags.IntVar(&o.Sample, "sample", 1000, "about how many `messages` to read")
	clusterFlags(flags, &o.ClusterFlags, "localhost:9092")
	files.addFlags(flags)
	flags.BoolVar(&o.Force, "force", false, "replace FILE if it exists")
	return a.reporting(command)
}
