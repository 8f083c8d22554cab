package lookup

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/db/drivers"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/row"
)

// maxKeys is the most keys in one query.
const maxKeys = 5000

// queryLifetime bounds for how long a column is read as a type that it no longer has. A lookup cannot lock
// its table as the sink does, since the server may be a read-only replica.
const queryLifetime = time.Second

type sqlService struct {
	Settings
	database              db.Settings
	table                 row.TableName
	keyColumns, keyFields []string

	db *db.Pool
	// query is nil after a failure, which a change of the table may have caused.
	query atomic.Pointer[query]
}

// NewSQL reads a jdbc block.
func NewSQL(block *hocon.Node, settings Settings) (Service, error) {
	var options struct {
		Match []struct{ Column, Field string } `key:"match" entries:"true" required:"true" help:"column = field for each part of the key"`
	}
	database, table, warnings, err := drivers.ReadTable(block, &options)
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		settings.Log.Warn(warning.Error())
	}
	if len(options.Match) == 0 {
		return nil, block.Locate("match").Errorf("must have at least one column = field")
	}
	s := &sqlService{Settings: settings, database: database, table: table}
	for _, pair := range options.Match {
		s.keyColumns = append(s.keyColumns, pair.Column)
		s.keyFields = append(s.keyFields, pair.Field)
	}
	return s, nil
}

func (s *sqlService) KeyFields() []string { return s.keyFields }

// Open runs the query for a key of nulls, which tries the user's rights too.
func (s *sqlService) Open(ctx context.Context) (err error) {
	s.db, err = db.Open(s.database, s.Concurrency, false)
	if err != nil {
		return retry.Permanent(err)
	}
	q, err := s.describe(ctx)
	if err == nil {
		err = s.run(ctx, q.text([]asked{{literals: q.appendKey(nil, make([]row.Value, len(q.keys)))}}), db.Into())
	}
	if err == nil {
		return nil
	}
	s.db.Close()
	if err = fmt.Errorf("%s: %w", s.database, err); db.IsNoTable(err) || errors.As(err, new(noColumnError)) {
		return retry.Permanent(err)
	}
	return s.db.Final(err)
}

func (s *sqlService) Close() error {
	s.db.Close()
	return nil
}

func (s *sqlService) describe(ctx context.Context) (*query, error) {
	if known := s.query.Load(); known != nil && time.Since(known.madeAt) < queryLifetime {
		return known, nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	table, err := s.db.Dialect().Describe(ctx, s.db, s.table)
	if err != nil {
		return nil, err
	}
	q, err := newQuery(s.db, table, s.keyColumns, s.Wanted)
	s.query.Store(q)
	return q, err
}

func (s *sqlService) Ask(ctx context.Context, questions []*Question) error {
	err := s.ask(ctx, questions)
	if err == nil {
		return nil
	}
	s.query.Store(nil)
	s.db.DropIdle()
	if rowErr := s.db.Dialect().RowError(err); rowErr != nil { // its text may quote a key
		err = fmt.Errorf("reading %s fails with the error %s", s.table, rowErr.Native)
	}
	return fmt.Errorf("%s: %w", s.database, err)
}

func (s *sqlService) ask(ctx context.Context, questions []*Question) error {
	q, err := s.describe(ctx)
	if err != nil {
		return err
	}
	var keys []asked
	size := 0
	for _, question := range questions {
		key, fits := q.convert(s.Coercer, question.Key)
		if !fits {
			question.miss()
			continue
		}
		keys = append(keys, asked{question, q.appendKey(nil, key)})
		size += len(keys[len(keys)-1].literals)
		if len(keys) == maxKeys || size > db.StatementSize(q.dialect)/2 {
			if err := s.askAbout(ctx, q, keys); err != nil {
				return err
			}
			keys = nil
			size = 0
		}
	}
	return s.askAbout(ctx, q, keys)
}

// askAbout halves the keys until it has found those that the server cannot read as the column's type.
func (s *sqlService) askAbout(ctx context.Context, q *query, keys []asked) error {
	if len(keys) == 0 {
		return nil
	}
	err := s.join(ctx, q, keys)
	if !s.mayBlameAKey(err) {
		return err
	}
	if half := len(keys) / 2; half > 0 {
		if err := s.askAbout(ctx, q, keys[:half]); err != nil {
			return err
		}
		return s.askAbout(ctx, q, keys[half:])
	}
	if alone := s.run(ctx, q.keyList(keys), func(*sql.Rows) error { return nil }); !s.mayBlameAKey(alone) {
		return err // it comes from the table
	}
	keys[0].miss()
	return nil
}

func (s *sqlService) mayBlameAKey(err error) bool {
	d := s.db.Dialect()
	return err != nil && (d.RowError(err) != nil || d.Incomparable(err))
}

func (s *sqlService) join(ctx context.Context, q *query, keys []asked) error {
	var index int
	cells := make([]cell, len(q.wanted))
	targets := []any{&index}
	for i := range cells {
		cells[i].column = q.wanted[i]
		targets = append(targets, &cells[i])
	}
	answers := make([]Question, len(keys))
	err := s.run(ctx, q.text(keys), func(rows *sql.Rows) error {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		values := make([]row.Value, len(cells))
		size := 0
		for i := range cells {
			values[i] = cells[i].value
			size += len(cells[i].value.Text())
		}
		switch answer := &answers[index]; {
		case answer.Answered:
			answer.reject(row.RuleError, "the key matches more than one row of "+s.table.String())
		case size > maxAnswer:
			answer.rejectAsTooLarge()
		default:
			answer.find(values)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, key := range keys {
		key.Answered = true
		key.Values = answers[i].Values
		key.Rejection = answers[i].Rejection
	}
	return nil
}

func (s *sqlService) run(ctx context.Context, text string, scan func(*sql.Rows) error) error {
	limited, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	err := db.Select(limited, s.db, scan, text)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("no answer within the timeout of %s", s.Timeout)
	}
	return err
}
