package starter

import (
	"fmt"
	"io"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/usage"
)

// Result is what init has found and written.
type Result struct {
	File        string      `json:"file"`
	Format      format.Name `json:"format"`
	Rows        int         `json:"sampled_rows"`
	Table       string      `json:"table"`
	TableExists bool        `json:"table_exists"`
	// DDL is what the first run will make a missing table with.
	DDL   []string `json:"ddl,omitempty"`
	Notes []string `json:"notes"`

	// hasColumns is set if the job lists the columns of a missing table.
	hasColumns bool
}

// Print ends with what to do next.
func (r *Result) Print(w io.Writer) {
	fmt.Fprintf(w, "Wrote %s, from a sample of %s rows in %s.\n", inspect.Printable(r.File),
		inspect.Grouped(int64(r.Rows)), r.Format)
	if !r.TableExists && !r.hasColumns {
		fmt.Fprintf(w, "\nTable %s does not exist. The first run creates it as below, from the messages' own schema.\n",
			inspect.Printable(r.Table))
	} else if !r.TableExists {
		fmt.Fprintf(w,
			"\nTable %s does not exist. The first run creates it as below; to change that, edit the sink's columns.\n",
			inspect.Printable(r.Table))
	}
	for _, statement := range r.DDL {
		fmt.Fprintf(w, "\n%s;\n", statement)
	}
	printEnding(w, r.File, r.Notes)
}

func printEnding(w io.Writer, file string, notes []string) {
	for i, note := range notes {
		if i == 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintln(w, "note:", note)
	}
	fmt.Fprintf(w, "\nNext:\n  spillway check %[1]s\n  spillway run %[1]s\n", inspect.Printable(usage.ShellWord(file)))
}
