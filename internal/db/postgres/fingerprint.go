package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/spillway/spillway/internal/db"
)

// fingerprints digests the versions of the catalog rows that Describe reads. A row's xmin changes with every
// DDL that touches it, and not with VACUUM. Any trigger may be a partition's, so a parent watches them all.
const fingerprints = `SELECT encode(sha256(concat_ws('|', c.oid, c.xmin,
		ARRAY(SELECT (a.xmin, (SELECT xmin FROM pg_type WHERE oid = a.atttypid))
			FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0),
		ARRAY(SELECT oid FROM pg_attrdef WHERE adrelid = c.oid),
		ARRAY(SELECT (i.xmin, i.indisvalid, (SELECT xmin FROM pg_class WHERE oid = i.indexrelid))
			FROM pg_index i WHERE i.indrelid = c.oid),
		ARRAY(SELECT (k.xmin, (SELECT xmin FROM pg_class WHERE oid = k.confrelid))
			FROM pg_constraint k WHERE k.conrelid = c.oid),
		ARRAY(SELECT xmin FROM pg_rewrite WHERE ev_class = c.oid),
		ARRAY(SELECT xmin FROM pg_trigger WHERE tgrelid = c.oid),
		CASE WHEN c.relhassubclass THEN ARRAY(SELECT xmin FROM pg_trigger WHERE NOT tgisinternal) END,
		ARRAY(SELECT (oid, xmin) FROM pg_enum WHERE enumtypid = ANY (asked.types)),
		ARRAY(SELECT a.xmin FROM pg_attribute a
			WHERE a.attrelid = ANY (ARRAY(SELECT typrelid FROM pg_type WHERE oid = ANY (asked.types))))
	)::bytea), 'hex')
	FROM (VALUES %s) AS asked (place, name, types)
	LEFT JOIN pg_class c ON c.oid = to_regclass(asked.name)
	ORDER BY asked.place`

// goneErrors are what parsing a statement says of a table that is missing, or is now a view or the like.
var goneErrors = []string{"42P01", "3F000", "42809", "55000", "0A000"}

// LockTables takes one round trip.
func (d dialect) LockTables(ctx context.Context, tx *db.Tx, tables []*db.Table) ([]string, error) {
	var found []string
	err := withPgConn(tx, func(conn *pgconn.PgConn) (err error) {
		pipeline := conn.StartPipeline(ctx)
		pipeline.SendQueryParams("SAVEPOINT spillway_lock", nil, nil, nil, nil)
		for _, table := range tables {
			pipeline.SendPrepare("", d.lockingStatement(table), nil)
		}
		pipeline.SendQueryParams(d.fingerprintQuery(tables), nil, nil, nil, nil)
		pipeline.SendQueryParams("RELEASE spillway_lock", nil, nil, nil, nil)
		found, err = readTexts(pipeline)
		closed := pipeline.Close()
		if err != nil {
			return err
		}
		return closed
	})
	failure, refused := errors.AsType[*pgconn.PgError](err)
	if !refused || !slices.Contains(goneErrors, failure.Code) {
		return found, err
	}
	if _, err := tx.ExecContext(ctx, "ROLLBACK TO spillway_lock; RELEASE spillway_lock"); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%w: %w", db.ErrTableGone, err)
}

// lockingStatement is parsed and never run. That takes the same lock as a write, and unlike LOCK TABLE it
// works for a user who has privileges on some columns only.
func (d dialect) lockingStatement(table *db.Table) string {
	if table.View {
		return "SELECT FROM " + db.QuoteTable(d, table.Name)
	}
	return "DELETE FROM " + db.QuoteTable(d, table.Name)
}

func (d dialect) fingerprintQuery(tables []*db.Table) string {
	asked := make([]string, len(tables))
	for i, table := range tables {
		name := db.Literal(d, db.QuoteTable(d, table.Name))
		asked[i] = fmt.Sprintf("(%d, %s, '{%s}'::oid[])", i, name, strings.Join(alterableTypes(table.Columns), ","))
	}
	return fmt.Sprintf(fingerprints, strings.Join(asked, ", "))
}

// alterableTypes returns the enums and composite types of columns, which can change while their table does not.
func alterableTypes(columns []db.Column) []string {
	var oids []string
	for i := range columns {
		for column := &columns[i]; column != nil; column = column.Element {
			if column.Class == db.Enum || column.Structure == db.Composite {
				oids = append(oids, strconv.FormatUint(uint64(column.NativeType), 10))
			}
			oids = append(oids, alterableTypes(column.Fields)...)
		}
	}
	return oids
}

// readTexts sends a pipeline, and returns the first column of all the rows of its results.
func readTexts(pipeline *pgconn.Pipeline) ([]string, error) {
	if err := pipeline.Sync(); err != nil {
		return nil, err
	}
	var texts []string
	for {
		next, err := pipeline.GetResults()
		if err != nil || next == nil {
			return texts, err
		}
		reader, hasRows := next.(*pgconn.ResultReader)
		if !hasRows {
			continue
		}
		result := reader.Read()
		if result.Err != nil {
			return nil, result.Err
		}
		for _, values := range result.Rows {
			texts = append(texts, string(values[0]))
		}
	}
}

func withPgConn(tx *db.Tx, body func(*pgconn.PgConn) error) error {
	return tx.Raw(func(driverConn any) error {
		conn, ok := driverConn.(*stdlib.Conn)
		if !ok {
			return fmt.Errorf("a %T is not a connection to PostgreSQL", driverConn)
		}
		return body(conn.Conn().PgConn())
	})
}
