package demo

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/audit"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// Summary is the job's status once the orders are through, and why rows were rejected.
type Summary struct {
	*inspect.Status
	Causes []Cause `json:"causes"`
	// Verified compares the tables with the topics.
	Verified *audit.Summary `json:"verify"`
	// MadeTables and SchemaChanges are set for a mirror.
	MadeTables    []MadeTable `json:"made_tables,omitempty"`
	SchemaChanges []string    `json:"schema_changes,omitempty"`
	// These are set when the demo is kept running.
	Console  string `json:"console,omitempty"`
	JobFile  string `json:"job_file,omitempty"`
	Broker   string `json:"broker,omitempty"`
	Database string `json:"database,omitempty"`

	took                    time.Duration
	letterTopic, errorTable string
}

// Cause is the letters that share a stage, a code and a field.
type Cause struct {
	Letters int64  `json:"letters"`
	Stage   string `json:"stage"`
	Code    string `json:"code"`
	Example string `json:"example"`
}

func summarize(
	ctx context.Context, j *config.Job, pool *db.Pool, took time.Duration, verified *audit.Summary,
) (*Summary, error) {
	status, err := inspect.ReadStatus(ctx, j)
	if err != nil {
		return nil, err
	}
	s := &Summary{Status: status, Verified: verified, took: took}
	s.letterTopic = j.LetterTopics()[0]
	s.errorTable = j.Handlers[row.Sink].Table.Table.Name
	return s, db.Select(ctx, pool, func(rows *sql.Rows) error {
		var cause Cause
		err := rows.Scan(&cause.Letters, &cause.Stage, &cause.Code, &cause.Example)
		s.Causes = append(s.Causes, cause)
		return err
	}, `SELECT COUNT(*), error_stage, error_code, MIN(error_message) FROM `+s.errorTable+`
		GROUP BY error_stage, error_code, error_field ORDER BY 1 DESC, 2, 3`)
}

// Print shows the ledger, the causes and what to try next.
func (s *Summary) Print(w io.Writer) {
	fmt.Fprintf(w, "\nEvery row is accounted for, after %s:\n\n  %s\n\n", s.took.Round(100*time.Millisecond),
		s.LedgerLine())
	s.printVerified(w)
	if s.MadeTables != nil {
		s.printMirror(w)
	}
	fmt.Fprintf(w, "Each rejected row is a dead letter, on topic %s and in table %s:\n\n", s.letterTopic, s.errorTable)
	table := inspect.NewTable(w)
	fmt.Fprintln(table, "  LETTERS\tSTAGE\tCODE\tFOR EXAMPLE")
	for _, cause := range s.Causes {
		const width = 64
		example, _, _ := strings.Cut(inspect.Printable(cause.Example), " (")
		if cut := db.CutChars(example, width); cut != example {
			example = cut + "..."
		}
		fmt.Fprintf(table, "  %7s\t%s\t%s\t%s\n", inspect.Grouped(cause.Letters), cause.Stage, cause.Code, example)
	}
	_ = table.Flush()

	program := programName()
	if s.JobFile == "" && s.MadeTables != nil {
		fmt.Fprintf(w, mirrorNextSteps, program)
		return
	}
	if s.JobFile == "" {
		fmt.Fprintf(
			w,
			"\nTry next:\n\n  %s demo --keep\n      leaves this running, with a web console in which to fix these letters "+
				"and replay them\n",
			program,
		)
		fmt.Fprintf(w, "  %s demo --mirror\n      copies a whole database from change events, with no DDL\n", program)
		fmt.Fprintf(w, "  %s init --help\n      shows how to write a job for a topic and a table of your own\n", program)
		return
	}
	fmt.Fprintf(
		w,
		"\nThe job is still running, until you press Ctrl-C.\n\n  Console   %s\n  Job file  %s\n  Broker    %s\n  "+
			"Database  %s\n",
		s.Console,
		s.JobFile,
		s.Broker,
		s.Database,
	)
	if s.MadeTables != nil {
		fmt.Fprintf(w, "\nIn another terminal:\n\n  %s status %s\n  %[1]s dlq list %[2]s\n", program, s.JobFile)
		fmt.Fprintf(w, "  %s trace %s --where id=%d\n", program, s.JobFile, firstOrderID)
		return
	}
	fmt.Fprint(w, cures)
	fmt.Fprintf(w,
		"\nOr in another terminal:\n\n  %s status %s\n  %[1]s dlq stats %[2]s\n  %[1]s dlq replay %[2]s --code FOREIGN_KEY\n",
		program, s.JobFile)
	fmt.Fprintf(w, "  %s trace %s --where id=%d --explain\n", program, s.JobFile, firstOrderID)
	fmt.Fprintf(w, "  echo '{\"id\": 1, \"quantity\": 0}' | kcat -b %s -P -t orders\n", s.Broker)
}

const cures = `
In the console's error queue, choose a cause and select its letters:

  FOREIGN_KEY       Replay: their product has been added since
  NULL_NOT_ALLOWED  Replay, with the repair country=DE
  BAD_VALUE         Open one, edit its date to 2026-03-02, dry run, replay
  DUPLICATE_KEY     Ignore: they are a producer's repeats
`

// programName returns the command that the user can type again.
func programName() string {
	if strings.Contains(filepath.ToSlash(os.Args[0]), "/go-build") {
		return "go run ./cmd/spillway"
	}
	return os.Args[0]
}
