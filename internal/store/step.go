package store

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// step is one change of a migration. MySQL commits each by itself, so a migration can stop after any of
// them. It then starts again from the first, and so each is either harmless to repeat or has isDone.
type step struct {
	statements func(db.Dialect) []string
	isDone     func(context.Context, db.Querier) (bool, error)
}

// remaining returns the step's statements, or none if it has been done.
func (s step) remaining(ctx context.Context, q db.Querier) ([]string, error) {
	if s.isDone != nil {
		done, err := s.isDone(ctx, q)
		if done || err != nil {
			return nil, err
		}
	}
	return s.statements(q.Dialect()), nil
}

var tableInStatement = regexp.MustCompile(`(FROM|UPDATE|INTO|JOIN) (spillway_\w+)`)

// execute is a step of fixed statements that every database reads, and that are harmless to repeat.
// It puts the bookkeeping's schema before the names of their tables.
func execute(statements ...string) step {
	return step{statements: func(d db.Dialect) []string {
		qualified := make([]string, len(statements))
		for i, statement := range statements {
			qualified[i] = tableInStatement.ReplaceAllStringFunc(statement, func(words string) string {
				keyword, table, _ := strings.Cut(words, " ")
				return keyword + " " + nameIn(d, db.TableDef{Name: row.TableName{Name: table}})
			})
		}
		return qualified
	}}
}

func createTable(table db.TableDef) step {
	return step{
		statements: func(d db.Dialect) []string { return d.CreateTable(placed(d, table)) },
	}
}

// addColumn adds one of the table's columns. Stored rows get a value, which is given as SQL, or else null.
func addColumn(table db.TableDef, name, value string) step {
	return step{
		statements: func(d db.Dialect) []string {
			return []string{d.AddColumn(place(d, table.Name), columnOf(table, name), value)}
		},
		isDone: hasColumn(table, name),
	}
}

// rebuildIndex gives an index its present columns.
func rebuildIndex(table db.TableDef, index db.IndexDef) step {
	return step{statements: func(d db.Dialect) []string { return d.RebuildIndex(place(d, table.Name), index) }}
}

func renameColumn(table db.TableDef, from, to string) step {
	return step{
		statements: func(d db.Dialect) []string {
			return []string{d.RenameColumn(place(d, table.Name), from, to)}
		},
		isDone: hasColumn(table, to),
	}
}

func hasColumn(table db.TableDef, name string) func(context.Context, db.Querier) (bool, error) {
	return func(ctx context.Context, q db.Querier) (bool, error) {
		found, err := q.Dialect().Describe(ctx, q, place(q.Dialect(), table.Name))
		if err != nil {
			return false, err
		}
		return found.Find(name) >= 0, nil
	}
}

func columnOf(table db.TableDef, name string) db.Column {
	for _, c := range table.Columns {
		if c.Name == name {
			return c
		}
	}
	panic(fmt.Sprintf("a migration adds %s, which %s does not have", name, table.Name))
}
