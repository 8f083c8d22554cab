package postgres

import (
	"context"
	"database/sql"

	"github.com/spillway/spillway/internal/db"
)

// structures are known by name, as an extension's types have no fixed ids.
var structures = map[string]db.Structure{
	"hstore":    db.Hstore,
	"point":     db.Point,
	"geometry":  db.PostGIS,
	"geography": db.PostGIS,
	"vector":    db.Vector,
	"halfvec":   db.Vector,
	"sparsevec": db.SparseVector,
}

// setFields describes the attributes of a composite type.
func (r *catalogReader) setFields(ctx context.Context, c *db.Column, of typeRef) error {
	c.Structure = db.Composite
	var types []typeRef
	err := db.Select(ctx, r.q, func(rows *sql.Rows) error {
		var field db.Column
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
