package demo

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/app"
	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// MadeTable is a table that the job has made from its events.
type MadeTable struct {
	Table   string   `json:"table"`
	Rows    int64    `json:"rows"`
	Key     []string `json:"key"`
	Columns []string `json:"columns"`
}

// addMirror asks the database for its tables, and the activity log for what was done to them.
func (s *Summary) addMirror(ctx context.Context, j *config.Job, pool *db.Pool, log *slog.Logger) error {
	for _, source := range []sourceTable{customersTable, productsTable, ordersTable, linesTable} {
		table, err := pool.Dialect().Describe(ctx, pool, row.TableName{Name: source.name})
		if err != nil {
			return err
		}
		made := MadeTable{Table: source.name, Key: table.Names(table.PrimaryKey)}
		for _, column := range table.Columns {
			made.Columns = append(made.Columns, column.Name)
		}
		if err := db.Select(ctx, pool, db.Into(&made.Rows), "SELECT COUNT(*) FROM "+source.name); err != nil {
			return err
		}
		s.MadeTables = append(s.MadeTables, made)
	}
	queue, err := app.OpenQueue(j, log)
	if err != nil {
		return err
	}
	defer queue.Close()
	page, err := queue.Activity(ctx, "", 100)
	if err != nil {
		return err
	}
	for _, action := range slices.Backward(page.Actions) {
		if action.Action == "schema" {
			s.SchemaChanges = append(s.SchemaChanges, action.Outcome)
		}
	}
	return nil
}

func (s *Summary) printMirror(w io.Writer) {
	fmt.Fprint(w, "The database was empty. The job made its tables from the events:\n\n")
	table := inspect.NewTable(w)
	fmt.Fprintln(table, "  TABLE\tROWS\tKEY\tCOLUMNS")
	for _, made := range s.MadeTables {
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", made.Table, inspect.Grouped(made.Rows), strings.Join(made.Key, ", "),
			strings.Join(made.Columns, ", "))
	}
	_ = table.Flush()
	fmt.Fprintf(w, "\nIts activity log has each change of a table:\n\n  %s\n\n", strings.Join(s.SchemaChanges, "\n  "))
}

const mirrorNextSteps = `
Try next:

  %[1]s demo --mirror --keep
      leaves this running, with a web console
  %[1]s init shop.conf --brokers localhost:9092 --pattern 'shop\..*' --url jdbc:postgresql://localhost/warehouse
      writes such a job for topics of your own
`
