package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// Describe rules out probing: a statement costs no round trip here, so probing would save nothing.
func (dialect) Describe(ctx context.Context, q db.Querier, name row.TableName) (*db.Table, error) {
	table := &db.Table{Name: name, NoProbe: true}
	var keyColumns []int
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var column db.Column
		var notNull, inKey, hidden int
		var preset sql.NullString
		if err := rows.Scan(&column.Name, &column.Type, &notNull, &preset, &inKey, &hidden); err != nil {
			return err
		}
		column.Nullable = notNull == 0
		column.Generated = hidden != 0
		column.DefaultSQL = "NULL"
		if preset.Valid {
			// VALUES has no DEFAULT here, so the column is left out wherever it can be.
			column.Default = db.ComputedDefault
			column.DefaultSQL = "(" + preset.String + ")"
		} else if column.Nullable {
			column.Default = db.NullDefault
		}
		column.Preset = preset.String
		setClass(&column)
		if inKey != 0 {
			keyColumns = append(keyColumns, len(table.Columns))
		}
		table.Columns = append(table.Columns, column)
		return nil
	}, `SELECT name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo(?, ?)`, name.Name,
		cmp.Or(name.Schema, "main"))
	if err != nil {
		return nil, fmt.Errorf("read the catalog of %s: %w", name, err)
	}
	if len(table.Columns) == 0 {
		return nil, &db.NoTableError{Table: name}
	}
	if len(keyColumns) == 1 {
		if key := &table.Columns[keyColumns[0]]; strings.EqualFold(key.Type, "INTEGER") {
			key.Identity = true
			key.NullIsIdentity = true
			key.Default = db.ValueDefault
			key.DefaultSQL = "NULL"
			table.UniqueKeys = []db.Key{{Name: "PRIMARY", Columns: keyColumns}} // the rowid has no index
		}
	}
	table.PrimaryKey = keyColumns
	if err := readUniqueKeys(ctx, q, table); err != nil {
		return nil, fmt.Errorf("read the indexes of %s: %w", name, err)
	}
	// An ON CONFLICT clause can change a row just as a trigger can.
	var changers int
	err = db.Select(
		ctx,
		q,
		db.Into(&changers, &table.View, &table.Checked, &table.SeesEachValue),
		`SELECT COUNT(*) FILTER (WHERE type = 'trigger' OR sql LIKE '%ON%CONFLICT%'),
			COUNT(*) FILTER (WHERE type = 'view') > 0,
			COUNT(*) FILTER (WHERE sql LIKE '%CHECK%' OR sql LIKE '%STRICT%') > 0,
			COUNT(*) FILTER (WHERE type = 'index' AND (sql LIKE '%(%(%' OR sql LIKE '%WHERE%')) > 0
		FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE`,
		name.Name,
	)
	if err != nil {
		return nil, fmt.Errorf("read the catalog of %s: %w", name, err)
	}
	if changers > 0 {
		table.Triggers = db.HasTriggers
		table.MayDrop = true
		table.WriteCount = "SELECT total_changes(), NULL"
	}
	if err := readForeignKeys(ctx, q, table); err != nil {
		return nil, fmt.Errorf("read the foreign keys of %s: %w", name, err)
	}
	// Foreign keys are checked when a statement ends, by when a later row may have brought the parent.
	table.RowByRow = table.View || slices.ContainsFunc(table.ForeignKeys, func(key db.ForeignKey) bool {
		return changers > 0 || strings.EqualFold(key.Parent.Name, name.Name)
	})
	return table, nil
}

func readUniqueKeys(ctx context.Context, q db.Querier, table *db.Table) error {
	var keys []db.Key
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		var index string
		var position, column int
		err := rows.Scan(&index, &position, &column)
		if position == 0 {
			keys = append(keys, db.Key{Name: index})
		}
		keys[len(keys)-1].Columns = append(keys[len(keys)-1].Columns, column)
		return err
	}, `SELECT l.name, i.seqno, iif(l.partial, -1, i.cid) FROM pragma_index_list(?1) l, pragma_index_info(l.name) i
		WHERE l."unique" ORDER BY l.seq, i.seqno`, table.Name.Name)
	for _, key := range keys {
		if slices.Min(key.Columns) < 0 { // partial, or on an expression
			table.OtherIndexes = true
		} else {
			table.UniqueKeys = append(table.UniqueKeys, key)
		}
	}
	return err
}

// readForeignKeys gives the keys no names, as SQLite's errors give none.
func readForeignKeys(ctx context.Context, q db.Querier, table *db.Table) error {
	return db.Select(ctx, q, func(rows *sql.Rows) error {
		var position int
		var parent, column, parentColumn string
		if err := rows.Scan(&position, &parent, &column, &parentColumn); err != nil {
			return err
		}
		if position == 0 {
			table.ForeignKeys = append(table.ForeignKeys,
				db.ForeignKey{Parent: row.TableName{Schema: table.Name.Schema, Name: parent}})
		}
		key := &table.ForeignKeys[len(table.ForeignKeys)-1]
		key.Columns = append(key.Columns, table.Find(column))
		key.ParentColumns = append(key.ParentColumns, parentColumn)
		return nil
	}, `SELECT f.seq, f."table", f."from", COALESCE(f."to", (SELECT name FROM pragma_table_info(f."table", ?2) WHERE pk = f.seq + 1), '')
		FROM pragma_foreign_key_list(?1, ?2) f ORDER BY f.id, f.seq`, table.Name.Name, cmp.Or(table.Name.Schema, "main"))
}

// setClass goes by the declared type. SQLite enforces no length or precision, so neither do we.
func setClass(column *db.Column) {
	declared := strings.ToUpper(column.Type)
	has := func(part string) bool { return strings.Contains(declared, part) }
	column.StatesScale = has("(")
	switch {
	case has("INT"), has("BOOL"):
		column.Class = db.Integer
		column.Boolean = true
		column.Min = math.MinInt64
		column.Max = math.MaxInt64
	case has("CHAR"), has("CLOB"), has("TEXT"):
		column.Class = db.Text
		column.ExactText = true
		// The collations are NOCASE, RTRIM and BINARY.
		column.Canonical = "CASE WHEN k = lower(rtrim(k)) THEN lower(rtrim(k)) WHEN k = lower(k) THEN lower(k) " +
			"WHEN k = rtrim(k) THEN rtrim(k) ELSE k END"
	case has("BLOB"):
		column.Class = db.Binary
	case has("REAL"), has("FLOA"), has("DOUB"): //nolint:misspell // SQLite looks for these four letters
		column.Class = db.Float
		column.Precision = 64
	case has("DEC"), has("NUMERIC"):
		column.Class = db.Decimal
	case has("DATETIME"), has("TIMESTAMP"):
		column.Class = db.DateTime
	case has("DATE"):
		column.Class = db.Date
	case has("TIME"):
		column.Class = db.Time
	}
}
