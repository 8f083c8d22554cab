package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

const nameLimit = 63

func (d dialect) Describe(ctx context.Context, q db.Querier, name row.TableName) (table *db.Table, err error) {
	pool, isPool := q.(*db.Pool)
	if !isPool {
		return describe(ctx, q, name)
	}
	// Each query would otherwise have a transaction of its own, and three round trips.
	err = pool.Read(ctx, func(tx *db.Tx) error {
		table, err = describe(ctx, tx, name)
		return err
	})
	return table, err
}

func describe(ctx context.Context, q db.Querier, name row.TableName) (*db.Table, error) {
	r := &catalogReader{q: q, table: &db.Table{Name: name, NameLimit: nameLimit}, positions: map[string]int{}}
	for _, read := range []func(context.Context) error{r.readKind, r.readColumns, r.readUniqueKeys, r.readForeignKeys} {
		if err := read(ctx); db.IsNoTable(err) {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("read the catalog of %s: %w", name, err)
		}
	}
	return r.table, nil
}

type catalogReader struct {
	q     db.Querier
	table *db.Table
	oid   int64
	// positions finds a column by its number, which skips those that were dropped.
	positions map[string]int
}

func (r *catalogReader) readKind(ctx context.Context) error {
	var kind string
	var rowSecurity, rules, inherited, triggers bool
	t := r.table
	scan := db.Into(&r.oid, &kind, &rowSecurity, &rules, &inherited, &triggers, &t.MayDrop, &t.Checked, &t.SeesEachValue)
	err := db.Select(ctx, r.q, scan,
		`SELECT c.oid::int8, c.relkind::text, c.relrowsecurity, c.relhasrules, c.relhassubclass,
			EXISTS (SELECT 1 FROM pg_trigger g WHERE NOT g.tgisinternal AND g.tgenabled <> 'D'
				AND (g.tgrelid = c.oid OR g.tgrelid IN (SELECT relid FROM pg_partition_tree(c.oid)))),
			EXISTS (SELECT 1 FROM pg_trigger g WHERE g.tgenabled <> 'D' AND `+mayDropRow+`
				AND (g.tgrelid = c.oid OR g.tgrelid IN (SELECT relid FROM pg_partition_tree(c.oid)))),
			EXISTS (SELECT 1 FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('c', 'x')),
			EXISTS (SELECT 1 FROM pg_index WHERE indrelid = c.oid AND (indexprs IS NOT NULL OR indpred IS NOT NULL))
		FROM pg_class c WHERE c.oid = to_regclass(?) AND c.relkind IN ('r', 'p', 'v', 'f')`, db.QuoteTable(dialect{}, t.Name))
	if err == nil && kind == "" {
		return &db.NoTableError{Table: t.Name}
	}
	t.View = kind == "v" || kind == "f"
	t.Checked = t.Checked || kind == "p" || rowSecurity
	// COPY passes rules by, and a query sees other rows than the keys cover.
	t.NoLoad = t.View || rules || rowSecurity
	t.NoProbe = rowSecurity || inherited && kind == "r"
	if triggers || rules || t.View {
		t.Triggers = db.HasTriggers
	}
	t.OtherIndexes = kind == "p" // a partition may have unique indexes of its own
	t.MayDrop = t.MayDrop || rules
	if t.MayDrop {
		t.WriteCount = writeCount(r.oid, t.View)
		t.NoLoad = t.NoLoad || inherited && kind == "r" // its trigger probably moves every row
	}
	return err
}

// mayDropRow picks the triggers for each row (1) that run before it is written (2) or instead of that (64).
const mayDropRow = "g.tgtype & 1 <> 0 AND g.tgtype & 66 <> 0"

// writeCount counts the writes to a table and its children, or for a view to any table. It is null if the
// server keeps no counts.
func writeCount(oid int64, isView bool) string {
	tables := fmt.Sprintf(`WITH RECURSIVE family (id) AS (SELECT %d::oid
		UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id) SELECT id FROM family`, oid)
	if isView {
		tables = "SELECT oid FROM pg_class WHERE relkind = 'r'"
	}
	return `SELECT SUM(pg_stat_get_xact_tuples_inserted(id) + pg_stat_get_xact_tuples_updated(id)
		+ pg_stat_get_xact_tuples_deleted(id))::int8, SUM(pg_stat_get_xact_tuples_inserted(id))::int8
		FROM (` + tables + `) t (id) WHERE current_setting('track_counts')::bool`
}

func (r *catalogReader) readColumns(ctx context.Context) error {
	var types []typeRef
	err := db.Select(ctx, r.q, func(rows *sql.Rows) error {
		c := db.Column{DefaultSQL: "DEFAULT"}
		var number, identity, preset string
		var of typeRef
		err := rows.Scan(&number, &c.Name, &c.Type, &of.oid, &of.modifier, &c.Nullable, &identity, &c.Generated, &preset,
			&c.ExactText)
		c.Preset = preset
		c.Identity = identity != "" || strings.HasPrefix(preset, "nextval(")
		c.Frozen = identity == "a"
		if c.Identity && preset != "" {
			c.Counter = "CAST(" + preset + " AS " + c.Type + ")"
		}
		if preset != "" || c.Identity {
			c.Default = db.ValueDefault
		} else if c.Nullable {
			c.Default = db.NullDefault
		}
		r.positions[number] = len(r.table.Columns)
		r.table.Columns = append(r.table.Columns, c)
		types = append(types, of)
		return err
	}, `SELECT a.attnum::text, a.attname::text, format_type(a.atttypid, a.atttypmod), a.atttypid::int8, a.atttypmod, NOT a.attnotnull,
			a.attidentity::text, a.attgenerated <> '', COALESCE(pg_get_expr(d.adbin, d.adrelid), ''), COALESCE(l.collisdeterministic, TRUE)
		FROM pg_attribute a
		LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
		LEFT JOIN pg_collation l ON l.oid = a.attcollation
		WHERE a.attrelid = ? AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`, r.oid)
	for i := 0; i < len(types) && err == nil; i++ {
		column := &r.table.Columns[i]
		err = r.setType(ctx, column, types[i])
		if r.table.View && column.Default == db.NullDefault {
			column.Default = db.ComputedDefault // only leaving it out reaches the default underneath
		}
		column.Canonical = canonical(column)
	}
	return err
}

func canonical(c *db.Column) string {
	switch {
	case c.Class == db.Text && !c.ExactText: // the type's hash follows its collation
		return "hash_array_extended(ARRAY[k], 0) || ' ' || hash_array_extended(ARRAY[k], 1)"
	case c.NativeType == pgtype.BPCharOID, c.Class == db.Other, c.Class == db.Array:
		return "k::text"
	default:
		return ""
	}
}

func (r *catalogReader) columnsOf(numbers string) (columns []int, found bool) {
	for number := range strings.FieldsSeq(numbers) {
		position, found := r.positions[number]
		if !found {
			return nil, false
		}
		columns = append(columns, position)
	}
	return columns, true
}

func (r *catalogReader) readUniqueKeys(ctx context.Context) error {
	return db.Select(ctx, r.q, func(rows *sql.Rows) error {
		var key db.Key
		var numbers string
		var length int
		var primary, ordinary, ownCollation bool
		if err := rows.Scan(&key.Name, &numbers, &length, &primary, &key.Deferrable, &ordinary, &ownCollation); err != nil {
			return err
		}
		// Such an index may take for equal what its columns do not.
		r.table.OtherIndexes = r.table.OtherIndexes || ownCollation
		// An INCLUDE's columns come after the key's.
		columns, found := r.columnsOf(strings.Join(strings.Fields(numbers)[:length], " "))
		key.Columns = columns
		if !found || !ordinary {
			r.table.OtherIndexes = true
			return nil
		}
		r.table.UniqueKeys = append(r.table.UniqueKeys, key)
		if primary {
			r.table.PrimaryKey = columns
		}
		return nil
	}, `SELECT c.relname::text, i.indkey::text, i.indnkeyatts, i.indisprimary, NOT i.indimmediate,
			i.indisunique AND i.indisvalid AND i.indpred IS NULL,
			EXISTS (SELECT 1 FROM unnest(i.indkey::int2[], i.indcollation::oid[]) u (number, coll)
				JOIN pg_collation l ON l.oid = u.coll AND NOT l.collisdeterministic
				JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = u.number AND a.attcollation <> u.coll)
		FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
		WHERE i.indrelid = ? AND (i.indisunique OR i.indisexclusion) ORDER BY i.indexrelid`, r.oid)
}

func (r *catalogReader) readForeignKeys(ctx context.Context) error {
	t := r.table
	err := db.Select(ctx, r.q, func(rows *sql.Rows) error {
		var key db.ForeignKey
		var position int
		var number, parentColumn string
		err := rows.Scan(&key.Name, &position, &number, &key.Parent.Schema, &key.Parent.Name, &parentColumn, &key.HidesRows)
		if err != nil {
			return err
		}
		if position == 1 {
			t.ForeignKeys = append(t.ForeignKeys, key)
		}
		last := &t.ForeignKeys[len(t.ForeignKeys)-1]
		last.Columns = append(last.Columns, r.positions[number])
		last.ParentColumns = append(last.ParentColumns, parentColumn)
		return nil
	}, `SELECT k.conname::text, u.n, u.child::text, CASE WHEN pg_table_is_visible(p.oid) THEN '' ELSE s.nspname::text END,
			p.relname::text, a.attname::text, p.relrowsecurity
		FROM pg_constraint k CROSS JOIN LATERAL unnest(k.conkey, k.confkey) WITH ORDINALITY u (child, parent, n)
		JOIN pg_class p ON p.oid = k.confrelid JOIN pg_namespace s ON s.oid = p.relnamespace
		JOIN pg_attribute a ON a.attrelid = p.oid AND a.attnum = u.parent
		WHERE k.conrelid = `+strconv.FormatInt(r.oid, 10)+` AND k.contype = 'f'
			AND NOT EXISTS (SELECT 1 FROM pg_constraint whole WHERE whole.oid = k.conparentid AND whole.conrelid = k.conrelid)
		ORDER BY k.oid, u.n`)
	// Foreign keys are checked when a statement ends, by when a later row may have brought the parent.
	t.RowByRow = slices.ContainsFunc(t.ForeignKeys, func(key db.ForeignKey) bool { return key.Parent.Name == t.Name.Name })
	return err
}
