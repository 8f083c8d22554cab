// Package starter is the init command: it writes a first job from a sample of a topic, and a table if there is one.
package starter

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/usage"
)

// PasswordVariable is the environment variable from which the job takes the database's password.
const PasswordVariable = "DB_PASSWORD"

// patience bounds all that is asked of the servers.
const patience = time.Minute

// Options are the command's flags. An empty one takes its default.
type Options struct {
	config.ClusterFlags
	Topic, URL, User, Table string
	Name, Redis, File       string
	Format                  format.Name
	PrimaryKeys             []string
	// Sample is how many messages to read.
	Sample int
	Force  bool
}

// Run writes the job file, and changes nothing else.
func Run(ctx context.Context, o Options) (*Result, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	o.Name = cmp.Or(o.Name, o.Topic)
	o.Table = cmp.Or(o.Table, plainName(o.Topic))
	o.File = cmp.Or(o.File, plainName(o.Name)+".conf")
	if _, err := os.Lstat(o.File); err == nil && !o.Force {
		return nil, usage.Errorf("%s exists; name another file, or pass --force", o.File)
	}
	d, err := newDraft(o)
	if err != nil {
		return nil, err
	}
	j, err := d.parse()
	if err != nil {
		return nil, err
	}
	table, err := describe(ctx, j)
	if err != nil {
		return nil, err
	}
	found, err := d.examineTopic(ctx, j)
	if err != nil {
		return nil, err
	}
	if table == nil {
		err = d.propose(found, j.Database.Abilities())
	} else {
		err = d.compare(found, table, j)
	}
	if err != nil {
		return nil, err
	}
	return d.finish(found, table != nil)
}

// describe returns the sink's table, or nil if there is none.
func describe(ctx context.Context, j *config.Job) (*db.Table, error) {
	pool, err := db.Open(j.Database, 1, false)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Dir(j.Database.Name)); err != nil {
			return nil, usage.Errorf("--url: the folder of %s does not exist", j.Database.Name)
		}
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer pool.Close()
	table, err := pool.Dialect().Describe(ctx, pool, j.Sinks[0].Jdbc.Targets[0].Table)
	switch {
	case db.IsNoTable(err), pool.Dialect().IsNoDatabase(err):
		return nil, nil
	case err != nil && pool.Dialect().Refused(err) && os.Getenv(PasswordVariable) == "":
		return nil, fmt.Errorf("%w; a password is read from %s, which is not set", err, PasswordVariable)
	}
	return table, err
}

// examineTopic samples the topic, settles the draft's format, and decodes the sample in it.
func (d *draft) examineTopic(ctx context.Context, j *config.Job) (*findings, error) {
	sampled, err := inspect.Sample(ctx, j.Source, d.Topic, d.Sample)
	if err != nil {
		return nil, err
	}
	records := sampled.Records
	if d.Options.Format == "" {
		d.Format, err = detect(ctx, records, j.Cluster().Registry)
		if err != nil {
			return nil, err
		}
	}
	d.Unframed = d.Registry != "" && len(records) > 0 && !mostAreFramed(records)
	j, err = d.parse()
	if err != nil {
		return nil, err
	}
	found, err := examine(ctx, j.Source.Feeds[0].Format, records)
	switch {
	case err != nil:
		return nil, err
	case len(found.tables) > 1:
		return nil, usage.Errorf(
			"the topic has changes of several tables, such as %s; write a job with table = \"${table_name}\", "+
				"as docs/sql-sink.md shows",
			inspect.Printable(strings.Join(found.tables[:2], " and ")),
		)
	case found.rows == 0 && found.problem != nil:
		return nil, usage.Errorf("no message of the sample can be read as %s: %s; --format chooses another", d.Format,
			found.problem.Message)
	case found.problem != nil:
		d.note("%d sampled rows cannot be decoded, and will be dead letters. The first: %s.", found.undecoded,
			found.problem.Message)
	}
	found.partial = sampled.Partial
	d.Tombstones = sampled.Tombstones > 0 && !j.Source.Feeds[0].Format.HasChanges()
	if d.Tombstones {
		d.note(
			"The topic has tombstones, which the job passes over. With primary_keys, delete_on_tombstone = true deletes " +
				"their rows.",
		)
	}
	if d.Format == format.DebeziumJSON && len(records) > 0 && !bytes.Contains(records[0].Value, []byte(`"payload"`)) {
		d.note("These events do not say their types, so a decimal may arrive as base64 and a date or a time as a number. " +
			`Declare such fields in a schema; see "Without the wrapper" in docs/formats.md.`)
	}
	return found, nil
}

func (d *draft) finish(found *findings, tableExists bool) (*Result, error) {
	j, err := d.parse()
	if err != nil {
		return nil, err
	}
	result := &Result{
		File:        d.File,
		Format:      d.Format,
		Rows:        found.rows,
		Table:       j.Sinks[0].Jdbc.Targets[0].Table.String(),
		TableExists: tableExists,
	}
	if !tableExists {
		result.DDL, err = inspect.SinkDDL(j)
		if err != nil {
			return nil, err
		}
	}
	mode := fs.FileMode(0o644)
	if d.holdsSecret() {
		mode = 0o600
		d.note("The file holds a secret, so only you may read it. Put a ${VARIABLE} in its place before you share it.")
	}
	result.Notes = slices.Concat([]string{}, d.notes, j.Warnings)
	return result, d.write(mode)
}

// write creates a new file and does not overwrite in place, so that it does not inherit the permissions of a file that
// it replaces.
func (d *draft) write(mode fs.FileMode) error {
	if info, err := os.Lstat(d.File); err == nil && !info.Mode().IsRegular() {
		return usage.Errorf("%s is not an ordinary file", d.File)
	} else if err == nil && d.Force {
		if err := os.Remove(d.File); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(d.File, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return usage.Errorf("cannot write the job: %v", err)
	}
	_, err = file.WriteString(d.text())
	return errors.Join(err, file.Close())
}
