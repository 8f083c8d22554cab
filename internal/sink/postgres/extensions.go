package postgres

import (
	"context"
	"database/sql"

	"github.com/spillway/spillway/internal/sqldb"
)

// structures are known by name, as an extension's types have no fixed ids.
var structures = map[string]sqldb.Structure{
	"hstore":    sqldb.Hstore,
	"point":     sqldb.Point,
	"geometry":  sqldb.PostGIS,
	"geography": sqldb.PostGIS,
	"vector":    sqldb.Vector,
	"halfvec":   sqldb.Vector,
	"sparsevec": sqldb.SparseVector,
}

// setFields describes the attributes of a composite type.
func (r *catalogReader) setFields(ctx context.Context, c *sqldb.Column, of typeRef) error {
	c.Structure = sqldb.Composite
	var types []typeRef
	err := sqldb.Select(ctx, r.q, func(rows *sql.Rows) error {
		var field sqldb.Column
		var fieldType typeRef
		err := rows.Scan(&field.Name, &field.Type, &fieldType.oid, &fieldType.modifier)
		c.Fields = append(c.Fields, field)
		types = append(types, fieldType)
		return err
	}, `SELECT attname::text, format_type(atttypid, atttypmod), atttypid::int8, atttypmod FROM pg_attribute
		WHERE attrelid = (SELECT typrelid FROM pg_type WHERE oid = ?) AND attnum > 0 AND NOT attisdropped
		ORDER BY attnum`, int64(of.oid))
	for i := 0; i < len(types) && err == nil; i++ {
		err = r.setType(ctx, &c.Fields[i], types[i])
	}
	return err
}
