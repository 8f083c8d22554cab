package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/spillway/spillway/internal/cli/datafile"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/usage"
)

// input is the file of messages that a command reads.
type input struct {
	datafile.Options
	topic string
	// file is nil for standard input, and size is -1 unless it is a regular file.
	file *os.File
	size int64
}

// choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	value *T
	words []T
}

func oneOf[T ~string](value *T, words ...T) choice[T] { return choice[T]{value, words} }

func (c choice[T]) String() string { return string(*c.value) }

func (c choice[T]) Type() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(c.words), "[]"), " ", "|")
}

func (c choice[T]) Set(word string) error {
	*c.value = T(strings.ToLower(word))
	if !slices.Contains(c.words, *c.value) {
		return errors.New("must be one of " + c.Type())
	}
	return nil
}

// withInput completes a command whose arguments are a job file and a file of messages.
func (a *program) withInput(
	command *cobra.Command, run func(context.Context, *config.Job, *input) error,
) *cobra.Command {
	in := &input{size: -1}
	flags := command.Flags()
	flags.StringVar(&in.topic, "topic", "", "the topic that the messages are for, where the job reads several")
	flags.StringVar(&in.Key, "key", "", "the `field` that gives each message its key")
	flags.Var(
		oneOf(&in.Layout, datafile.JSON, datafile.CSV, datafile.Lines, datafile.Base64, datafile.Whole, datafile.Kcat), "as",
		"how the file holds its messages (default: detected)")
	flags.StringVar(&in.Encoding, "encoding", "",
		"the encoding of a file that is not UTF-8 and has no byte order mark, such as windows-1252")
	flags.StringVar(&in.Delimiter, "delimiter", "", "CSV: what separates cells, such as ';' or tab (default: detected)")
	flags.IntVar(&in.HeaderLine, "header-line", 0, "CSV: the `line` of the header (default: detected)")
	flags.Var(oneOf(&in.Empty, datafile.EmptyNull, datafile.EmptyAbsent, datafile.EmptyText), "empty",
		"CSV: what an empty cell is (default: null)")
	flags.Var(oneOf(&in.Decimal, datafile.DecimalPoint, datafile.DecimalComma), "decimal", "CSV: the decimal mark")
	flags.BoolVar(&in.ShortRows, "short-rows", false, "CSV: take the cells that a row lacks at its end as empty")
	command.Args = func(_ *cobra.Command, args []string) error {
		if in.Delimiter == "tab" || in.Delimiter == `\t` {
			in.Delimiter = "\t"
		}
		switch {
		case len(args) != 2:
			return fmt.Errorf("%s takes a job file and a file of messages, or - for standard input", command.Name())
		case in.HeaderLine < 0:
			return errors.New("--header-line counts from 1")
		case strings.ContainsAny(in.Delimiter, "\"\r\n"):
			return errors.New("--delimiter cannot hold a quote or a line break")
		}
		return nil
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		a.began = true
		j, err := a.loadJob(args[0])
		if err != nil {
			return err
		}
		in.topic, err = chooseTopic(j.Source, in.topic)
		if err != nil {
			return err
		}
		in.Format = j.Source.Feeds[j.Source.FeedOf(in.topic)].Format
		if err := in.open(args[1]); err != nil {
			return err
		}
		if in.file != nil {
			defer in.file.Close()
		}
		if err = run(command.Context(), j, in); err != nil && command.Context().Err() != nil {
			return errors.New("interrupted before the end of the file")
		}
		return err
	}
	return a.reporting(command)
}

func chooseTopic(source pipeline.SourceSettings, named string) (string, error) {
	read := strings.Join(source.Topics, ", ")
	if source.Pattern != nil {
		read = "the topics that match " + source.Pattern.String()
	}
	switch {
	case named == "" && source.Pattern == nil && len(source.Topics) == 1:
		return source.Topics[0], nil
	case named == "":
		return "", usage.Error("the job reads " + read + "; name one with --topic")
	case slices.Contains(source.Topics, named) || source.Pattern != nil && source.Pattern.MatchString(named):
		return named, nil
	default:
		return "", usage.Error("the job does not read topic " + named + "; it reads " + read)
	}
}

func (in *input) open(path string) (err error) {
	in.Name = path
	if path == "-" {
		in.Name = "standard input"
		return nil
	}
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return &datafile.Error{File: path, Problem: "this is a folder; name a file in it"}
	} else if err == nil {
		in.file, err = os.Open(path)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return &datafile.Error{File: path, Problem: "cannot be read: " + failure.Err.Error()}
	}
	if err == nil && info.Mode().IsRegular() {
		in.size = info.Size()
	}
	return err
}

// pass is one reading of the input.
type pass struct {
	// activity labels a progress bar; with none there is no bar.
	activity string
	// quiet leaves out the notices that an earlier pass has given.
	quiet bool
}

// messages reads the input from its start, which only a regular file allows twice.
func (a *program) messages(ctx context.Context, in *input, p pass) iter.Seq2[datafile.Message, error] {
	return func(yield func(datafile.Message, error) bool) {
		var from io.Reader
		switch {
		case in.size >= 0:
			from = io.NewSectionReader(in.file, 0, in.size)
		case in.file != nil:
			from = interruptible(ctx, in.file)
		default:
			from = interruptible(ctx, a.stdin)
		}
		options := in.Options
		clearBar := func() {}
		isTyped := in.file == nil && isTerminal(a.stdin)
		if p.activity != "" && isTerminal(a.stderr) && !isTyped && in.size != 0 {
			bar := progressbar.NewOptions64(
				in.size,
				progressbar.OptionSetWriter(a.stderr),
				progressbar.OptionSetDescription(p.activity),
				progressbar.OptionShowBytes(true),
				progressbar.OptionThrottle(100*time.Millisecond),
				progressbar.OptionClearOnFinish(),
			)
			defer func() { _ = bar.Finish() }()
			from = io.TeeReader(from, bar)
			clearBar = func() { _ = bar.Clear() }
		}
		if !p.quiet {
			options.Notice = func(notice string) {
				clearBar()
				fmt.Fprintln(a.stderr, "warning:", notice)
			}
		}
		datafile.Read(from, options)(yield)
	}
}

// interruptible lets a signal end the wait for a pipe or a keyboard.
func interruptible(ctx context.Context, from io.Reader) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(writer, from)
		writer.CloseWithError(err)
	}()
	return reader
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
