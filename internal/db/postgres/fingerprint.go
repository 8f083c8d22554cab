package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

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
	requests, found := d.LockRequests(tables)
	savepoint := []db.Request{{SQL: "SAVEPOINT spillway_lock"}}
	release := []db.Request{{SQL: "RELEASE spillway_lock"}}
	err := tx.Send(ctx, slices.Concat(savepoint, requests, release)...)
	failure, refused := errors.AsType[*pgconn.PgError](err)
	if !refused || db.IsEarlier(err) || !slices.Contains(goneErrors, failure.Code) {
		return found, err
	}
	if _, err := tx.ExecContext(ctx, "ROLLBACK TO spillway_lock; RELEASE spillway_lock"); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%w: %w", db.ErrTableGone, err)
}

func (d dialect) LockRequests(tables []*db.Table) (requests []db.Request, fingerprints []string) {
	for _, table := range tables {
		requests = append(requests, db.Request{SQL: d.lockingStatement(table), ParseOnly: true})
	}
	found := make([]string, len(tables))
	next := 0
	read := func(values [][]byte) error {
		found[next] = string(values[0])
		next++
		return nil
	}
	return append(requests, db.Request{SQL: d.fingerprintQuery(tables), Row: read}), found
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
