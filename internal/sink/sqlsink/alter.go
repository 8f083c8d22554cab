package sqlsink

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/row"
)

// addColumn looks first, under the lock, since another worker may have met the same field.
func (s *Sink) addColumn(ctx context.Context, pool *db.Pool, c newColumn) error {
	defer s.forgetCatalog(c.to.Table)
	return pool.WithSchemaLock(ctx, func(conn *db.Tx) error {
		table, err := s.dialect.Describe(ctx, conn, c.to.Table)
		if err != nil || table.Find(c.Name) >= 0 {
			return err
		}
		column := db.ColumnDef{Name: c.Name, Type: db.Declared, Declared: c.Type, SinkType: c.SinkType, Nullable: true}
		spelt := cmp.Or(c.SinkType, s.dialect.SpellType(column))
		if _, err := conn.ExecContext(ctx, s.dialect.AddColumn(table.Name, column, "")); err != nil {
			return fmt.Errorf("add the column %s to %s: %w", c.Name, table.Name, err)
		}
		s.log.Info("column added", "table", table.Name, "column", c.Name, "type", spelt)
		if format.IsUnexplained(c.Type) && c.Type.Kind != row.Bool {
			s.log.Warn("the events have no schema, so the new column holds its values as Debezium sends them: a date as a count, a decimal as base64; "+
				"for such a column, add it yourself first or turn the converter's schemas on", "table", table.Name, "column", c.Name)
		}
		return nil
	})
}
