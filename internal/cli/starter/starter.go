// Package starter is the init command: it writes a first job from a sample of one topic, or of a pattern's topics.
package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// PasswordVariable is the environment variable from which the job takes the database's password.
const PasswordVariable = "DB_PASSWORD"

// patience bounds all that is asked of the servers about one topic.
const patience = time.Minute

// Options are the command's flags. An empty one takes its default.
type Options struct {
	config.ClusterFlags
	Topic, URL, User, Table string
	Name, Redis, File       string
	// Pattern takes the place of Topic and Table.
	Pattern     string
	Flattened   bool
	Format      format.Name
	PrimaryKeys []string
	// Sample is how many messages to read.
	Sample int
	Force  bool
	// Transforms is no flag. It has those that a job may name.
	Transforms *transforms.Registry
}

// Run writes the job file for one topic, and changes nothing else.
func Run(ctx context.Context, o Options) (*Result, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	o.Name = cmp.Or(o.Name, o.Topic)
	o.Table = cmp.Or(o.Table, plainName(o.Topic))
	o.File = cmp.Or(o.File, plainName(o.Name)+".conf")
	d, j, err := newDraft(o)
	if err != nil {
		return nil, err
	}
	pool, err := connect(ctx, j)
	if err != nil {
		return nil, err
	}
	if pool != nil {
		defer pool.Close()
	}
	if err := d.chooseBookkeeping(ctx, j.Database, pool); err != nil {
		return nil, err
	}
	table, err := describe(ctx, pool, j.Sinks[0].Jdbc.Targets[0].Table)
	if err != nil {
		return nil, err
	}
	found, err := d.examineTopic(ctx, j, table)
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
	d.settleTombstones(found)
	return d.finish(ctx, pool, found, table != nil)
}

// connect returns nil if the first run will have to make the database.
func connect(ctx context.Context, j *config.Job) (*db.Pool, error) {
	if j.Database.Abilities().IsFile {
		if _, err := os.Stat(filepath.Dir(j.Database.Name)); err != nil {
			return nil, usage.Errorf("--url: the folder of %s does not exist", j.Database.Name)
		}
	}
	pool, err := inspect.Connect(ctx, j.Database)
	if err != nil && takesPassword(j.Database) && os.Getenv(PasswordVariable) == "" && isRefusal(j.Database, err) {
		return nil, fmt.Errorf("%w; a password is read from %s, which is not set", err, PasswordVariable)
	}
	return pool, err
}

func isRefusal(database db.Settings, failure error) bool {
	idle, err := db.Open(database, 1, false)
	if err != nil {
		return false
	}
	defer idle.Close()
	return idle.Dialect().Refused(failure)
}

// describe returns nil if there is no such table.
func describe(ctx context.Context, pool *db.Pool, name row.TableName) (*db.Table, error) {
	if pool == nil {
		return nil, nil
	}
	table, err := pool.Dialect().Describe(ctx, pool, name)
	if db.IsNoTable(err) || pool.Dialect().IsNoDatabase(err) {
		return nil, nil
	}
	return table, err
}

// examineTopic samples the topic, settles the draft's format, and decodes the sample in it. The table may be nil.
func (d *draft) examineTopic(ctx context.Context, j *config.Job, table *db.Table) (*findings, error) {
	sampled, err := inspect.Sample(ctx, j.Source, d.Topic, d.Sample)
	if err != nil {
		return nil, err
	}
	var found *findings
	d.encoding, found, err = d.recognize(ctx, sampled)
	if err != nil {
		return nil, err
	}
	// Flattened rows update and delete, which a table with no key cannot do for them.
	hasKey := d.PrimaryKeys != nil || table == nil && found.key != nil || table != nil && table.PrimaryKey != nil
	d.IsFlattened = d.IsFlattened && (hasKey || d.Flattened)
	switch {
	case len(found.tables) > 1:
		return nil, usage.Errorf(
			"the topic has changes of several tables, such as %s; use --pattern in place of --topic, to mirror them all",
			inspect.Printable(row.ReadableTable(found.tables[0])+" and "+row.ReadableTable(found.tables[1])),
		)
	case found.rows == 0 && found.problem != nil:
		return nil, usage.Errorf("no message of the sample can be read as %s: %s; --format chooses another", d.Encoding,
			found.problem.Message)
	case found.problem != nil:
		d.note("%d sampled rows cannot be decoded, and will be dead letters. The first: %s.", found.undecoded,
			found.problem.Message)
	}
	if d.lacksSchemas(found) {
		d.note("These events do not say their types, so a decimal may arrive as base64 and a date or a time as a number. " +
			`Set value.converter.schemas.enable=true on the connector, or see "Without a schema" in docs/formats.md.`)
	}
	return found, nil
}

// settleTombstones comes after the key is chosen.
func (d *draft) settleTombstones(found *findings) {
	switch {
	case !found.hasTombstones || d.hasChanges():
	case d.isKeyedByRecord:
		d.DeletesOnTombstone = true
	case d.PrimaryKeys != nil:
		d.Tombstones = true
		d.note("The topic has tombstones, which will be dead letters until you set delete_on_tombstone.")
	default:
		d.Tombstones = true
		d.note("The topic has tombstones, which the job filters. With primary_keys, delete_on_tombstone = true deletes " +
			"their rows.")
	}
}

func (d *draft) finish(ctx context.Context, pool *db.Pool, found *findings, tableExists bool) (*Result, error) {
	j, err := d.parse()
	if err != nil {
		return nil, err
	}
	result := &Result{
		File:        d.File,
		Format:      d.Encoding,
		Rows:        found.rows,
		Table:       j.Sinks[0].Jdbc.Targets[0].Table.String(),
		TableExists: tableExists,
		hasColumns:  d.Fields != nil,
	}
	if !tableExists {
		plan, err := inspect.PlanTables(ctx, j, pool)
		if err != nil {
			return nil, err
		}
		if problem := plan.Tables[0].Problem; problem != "" {
			return nil, usage.Error(inspect.Printable(problem))
		}
		result.DDL, err = plan.Statements(ctx, j.Database, pool)
		if err != nil {
			return nil, err
		}
	}
	result.Notes, err = d.save(j)
	return result, err
}

// save writes the file, and returns all the notes.
func (d *draft) save(j *config.Job) ([]string, error) {
	mode := fs.FileMode(0o644)
	if d.holdsSecret() {
		mode = 0o600
		d.note("The file holds a secret, so only you may read it. Put a ${VARIABLE} in its place before you share it.")
	}
	return append(append([]string{}, d.notes...), j.Warnings...), d.write(mode)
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

func takesPassword(database db.Settings) bool {
	return database.Abilities().Privileges && database.Tokens == nil
}
