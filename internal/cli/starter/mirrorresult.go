package starter

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
)

// MirrorResult is what init has found and written for a pattern.
type MirrorResult struct {
	File string `json:"file"`
	// Format and Flattened are those of the pattern's topics, but for any that the job lists.
	Format    format.Name     `json:"format"`
	Flattened bool            `json:"flattened"`
	Topics    []MirroredTopic `json:"topics"`
	Tables    []MirroredTable `json:"tables"`
	Notes     []string        `json:"notes"`
}

// MirroredTopic is a topic that the pattern matches.
type MirroredTopic struct {
	Topic string `json:"topic"`
	// Format is empty if the topic is empty, or is left out.
	Format    format.Name `json:"format,omitempty"`
	Flattened bool        `json:"flattened,omitempty"`
	// LeftOut says why the job does not read it.
	LeftOut string `json:"left_out,omitempty"`
}

// MirroredTable is the copy of one source table. With a Problem, there can be none.
type MirroredTable struct {
	Table   string   `json:"table"`
	Source  string   `json:"source"`
	Exists  bool     `json:"exists"`
	Key     []string `json:"key"`
	Columns int      `json:"columns"`
	Problem string   `json:"problem,omitempty"`
}

func (d *draft) newMirrorResult(
	ctx context.Context, pool *db.Pool, topics []*sampledTopic, plan *inspect.Plan,
) (*MirrorResult, error) {
	r := &MirrorResult{
		File: d.File, Format: d.Encoding, Flattened: d.IsFlattened, Topics: []MirroredTopic{}, Tables: []MirroredTable{},
	}
	for _, t := range topics {
		topic := MirroredTopic{Topic: t.name, LeftOut: t.whyLeftOut}
		if t.isRead() {
			topic.Format = t.Encoding
			topic.Flattened = t.IsFlattened
		}
		r.Topics = append(r.Topics, topic)
	}
	for _, planned := range plan.Tables {
		table, err := d.mirroredTable(ctx, pool, planned)
		if err != nil {
			return nil, err
		}
		r.Tables = append(r.Tables, table)
	}
	for _, unrouted := range plan.Unrouted {
		r.Tables = append(r.Tables, MirroredTable{Source: unrouted.Source, Key: []string{}, Problem: unrouted.Problem})
	}
	return r, nil
}

func (d *draft) mirroredTable(ctx context.Context, pool *db.Pool, planned *inspect.PlannedTable) (MirroredTable,
	error) {
	table := MirroredTable{
		Table: planned.Table.String(), Source: planned.Source, Exists: planned.Exists, Key: []string{},
		Problem: planned.Problem,
	}
	if planned.IsMade() {
		table.Key = append(table.Key, planned.Definition.PrimaryKey...)
		table.Columns = len(planned.Definition.Columns)
	}
	if !planned.Exists {
		return table, nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	described, err := pool.Dialect().Describe(ctx, pool, planned.Table)
	if err != nil {
		return table, err
	}
	table.Key = append(table.Key, described.Names(described.PrimaryKey)...)
	if d.PrimaryKeys != nil && !d.isKeyedByRecord {
		table.Key = d.PrimaryKeys
	}
	table.Columns = len(described.Columns)
	return table, nil
}

// Print ends with what to do next.
func (r *MirrorResult) Print(w io.Writer) {
	common := encoding{Encoding: r.Format, IsFlattened: r.Flattened}
	fmt.Fprintf(w, "Wrote %s, which reads %s.\n", inspect.Printable(r.File), common)
	r.printTables(w)
	var lines, empty []string
	for _, t := range r.Topics {
		switch own := (encoding{Encoding: t.Format, IsFlattened: t.Flattened}); {
		case t.LeftOut != "":
			lines = append(lines, t.Topic+" is left out: "+inspect.Printable(t.LeftOut)+".")
		case t.Format == "":
			empty = append(empty, t.Topic)
		case own != common:
			lines = append(lines, t.Topic+" is read as "+own.String()+".")
		}
	}
	if empty != nil {
		lines = append(lines, "No row yet in "+inspect.Several(empty)+". A table is made when its first row comes.")
	}
	if lines != nil {
		fmt.Fprintf(w, "\n%s\n", strings.Join(lines, "\n"))
	}
	printEnding(w, r.File, r.Notes)
}

func (r *MirrorResult) printTables(w io.Writer) {
	if len(r.Tables) == 0 {
		return
	}
	table := inspect.NewTable(w)
	fmt.Fprintln(table, "\nSOURCE\tTABLE\tKEY\tCOLUMNS\tSTATE")
	for _, t := range r.Tables {
		state := "will be made"
		if t.Exists {
			state = "exists"
		} else if t.Problem != "" {
			state = "CANNOT BE MADE"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\n", inspect.Printable(t.Source), inspect.Printable(cmp.Or(t.Table, "-")),
			inspect.Printable(cmp.Or(strings.Join(t.Key, ", "), "none")), t.Columns, state)
	}
	_ = table.Flush()
}
