package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// describeTries bounds how often a table that others keep altering is looked for.
const describeTries = 5

// Describe allows for MariaDB's catalog, which leaves out a table while another session alters it. A query on the
// table waits for that, and so tells whether it is there.
func (d *dialect) Describe(ctx context.Context, q db.Querier, name row.TableName) (*db.Table, error) {
	for range describeTries {
		table, err := d.describe(ctx, q, name)
		if !db.IsNoTable(err) || !d.server.Load().mariaDB {
			return table, err
		}
		if _, queryErr := db.Exists(ctx, q, db.QuoteTable(d, name), "1 = 0"); queryErr != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("read the catalog of %s: another session keeps altering the table", name)
}

func (d *dialect) describe(ctx context.Context, q db.Querier, name row.TableName) (*db.Table, error) {
	table := &db.Table{Name: name}
	schema := name.Schema
	if schema == "" {
		if err := db.Select(ctx, q, db.Into(&schema), "SELECT COALESCE(DATABASE(), '')"); err != nil {
			return nil, err
		}
	}
	reader := catalogReader{q: q, table: table, schema: schema, mariaDB: d.server.Load().mariaDB}
	for _, read := range []func(context.Context) error{
		reader.readKind, reader.readColumns, reader.readSRIDs,
		reader.readUniqueKeys, reader.readForeignKeys, reader.readChecks, reader.readTriggers, reader.readIndexes,
	} {
		if err := read(ctx); db.IsNoTable(err) {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("read the catalog of %s: %w", name, err)
		}
	}
	definition, err := d.definition(ctx, q, table)
	if err != nil {
		return nil, fmt.Errorf("read the definition of %s: %w", name, err)
	}
	d.readAttributes(definition, table)
	return table, nil
}

type catalogReader struct {
	q       db.Querier
	table   *db.Table
	schema  string
	mariaDB bool
}

// each runs a query whose two placeholders are the table's schema and name.
func (r catalogReader) each(ctx context.Context, query string, scan func(*sql.Rows) error) error {
	return db.Select(ctx, r.q, scan, query, r.schema, r.table.Name.Name)
}

func (r catalogReader) readKind(ctx context.Context) error {
	var kind, engine, transactions string
	err := r.each(ctx, `SELECT t.table_type, COALESCE(t.engine, ''), COALESCE(e.transactions, ''),
			COALESCE(t.create_options, '') LIKE '%partitioned%'
		FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine
		WHERE t.table_schema = ? AND t.table_name = ?`, db.Into(&kind, &engine, &transactions, &r.table.Checked))
	switch {
	case err != nil:
		return err
	case kind == "":
		return &db.NoTableError{Table: r.table.Name}
	case kind == "VIEW":
		// What lies under a view is unknown, so the server must judge as if a trigger were there.
		r.table.View = true
		r.table.Triggers = db.HasTriggers
	case transactions != "YES":
		r.table.NoRollback = engine
		r.table.RollbackAdvice = "convert it with ALTER TABLE ... ENGINE = InnoDB"
	}
	r.table.SeesEachValue = kind == "SYSTEM VERSIONED"
	return nil
}

func (r catalogReader) readColumns(ctx context.Context) error {
	err := r.each(ctx, `SELECT column_name, LOWER(data_type), column_type, is_nullable, column_default, LOWER(extra),
			COALESCE(character_maximum_length, 0), COALESCE(character_octet_length, 0), COALESCE(numeric_precision, 0),
			COALESCE(numeric_scale, datetime_precision, 0), COALESCE(character_set_name, ''), COALESCE(collation_name, ''),
			column_comment
		FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`,
		func(rows *sql.Rows) error {
			var e columnEntry
			err := rows.Scan(&e.name, &e.dataType, &e.columnType, &e.nullable, &e.preset, &e.extra,
				&e.chars, &e.bytes, &e.precision, &e.scale, &e.charset, &e.collation, &e.comment)
			r.table.Columns = append(r.table.Columns, e.column(r.mariaDB))
			return err
		})
	if err == nil && len(r.table.Columns) == 0 {
		return &db.NoTableError{Table: r.table.Name}
	}
	return err
}

// readSRIDs is not for MariaDB, which binds no column to an SRID.
func (r catalogReader) readSRIDs(ctx context.Context) error {
	if r.mariaDB || !slices.ContainsFunc(r.table.Columns, func(c db.Column) bool { return c.Structure == db.Spatial }) {
		return nil
	}
	return r.each(ctx, `SELECT c.column_name, c.srs_id, s.definition LIKE 'GEOGCS%'
		FROM information_schema.columns c JOIN information_schema.st_spatial_reference_systems s ON s.srs_id = c.srs_id
		WHERE c.table_schema = ? AND c.table_name = ?`,
		func(rows *sql.Rows) error {
			var name string
			var srid uint32
			var geographic bool
			if err := rows.Scan(&name, &srid, &geographic); err != nil {
				return err
			}
			if position := r.table.Find(name); position >= 0 {
				column := &r.table.Columns[position]
				column.SRID = srid
				column.HasSRID = true
				column.Geographic = geographic
			}
			return nil
		})
}

func (r catalogReader) readUniqueKeys(ctx context.Context) error {
	var keys []db.Key
	hasPrefixes := false
	err := r.each(
		ctx,
		`SELECT index_name, COALESCE(column_name, ''), sub_part IS NOT NULL FROM information_schema.statistics
		WHERE table_schema = ? AND table_name = ? AND non_unique = 0 ORDER BY index_name, seq_in_index`,
		func(rows *sql.Rows) error {
			var name, column string
			var isPrefix bool
			if err := rows.Scan(&name, &column, &isPrefix); err != nil {
				return err
			}
			hasPrefixes = hasPrefixes || isPrefix
			if len(keys) == 0 || keys[len(keys)-1].Name != name {
				keys = append(keys, db.Key{Name: name})
			}
			key := &keys[len(keys)-1]
			key.Columns = append(key.Columns, r.table.Find(column))
			return nil
		},
	)
	// A key on an expression has no columns to probe.
	r.table.UniqueKeys = slices.DeleteFunc(keys, func(key db.Key) bool { return slices.Contains(key.Columns, -1) })
	// One on a prefix takes for equal what its column does not.
	r.table.OtherIndexes = len(r.table.UniqueKeys) < len(keys) || hasPrefixes
	// The server checks the primary key first.
	primary := slices.IndexFunc(r.table.UniqueKeys, func(key db.Key) bool { return key.Name == "PRIMARY" })
	if primary >= 0 {
		keys[0], keys[primary] = keys[primary], keys[0]
		r.table.PrimaryKey = keys[0].Columns
	}
	return err
}

// readIndexes looks for one that is not unique. It may be on an expression, and a foreign key may refer to its columns
// at any time, with no change in this table's definition.
func (r catalogReader) readIndexes(ctx context.Context) error {
	var parts int
	err := r.each(ctx, `SELECT COUNT(*) FROM information_schema.statistics
		WHERE table_schema = ? AND table_name = ? AND non_unique = 1`, db.Into(&parts))
	r.table.SeesEachValue = r.table.SeesEachValue || parts > 0
	return err
}

func (r catalogReader) readForeignKeys(ctx context.Context) error {
	var keys []db.ForeignKey
	err := r.each(
		ctx,
		`SELECT constraint_name, column_name, referenced_table_schema, referenced_table_name, referenced_column_name
		FROM information_schema.key_column_usage
		WHERE table_schema = ? AND table_name = ? AND referenced_table_name IS NOT NULL AND @@foreign_key_checks
		ORDER BY constraint_name, ordinal_position`,
		func(rows *sql.Rows) error {
			var name, column, parentColumn string
			var parent row.TableName
			if err := rows.Scan(&name, &column, &parent.Schema, &parent.Name, &parentColumn); err != nil {
				return err
			}
			if parent.Schema == r.schema {
				parent.Schema = r.table.Name.Schema
			}
			if len(keys) == 0 || keys[len(keys)-1].Name != name {
				keys = append(keys, db.ForeignKey{Key: db.Key{Name: name}, Parent: parent})
			}
			key := &keys[len(keys)-1]
			key.Columns = append(key.Columns, r.table.Find(column))
			key.ParentColumns = append(key.ParentColumns, parentColumn)
			return nil
		},
	)
	r.table.ForeignKeys = slices.DeleteFunc(keys, func(key db.ForeignKey) bool { return slices.Contains(key.Columns, -1) })
	return err
}

func (r catalogReader) readChecks(ctx context.Context) error {
	var checks int
	err := r.each(ctx, `SELECT COUNT(*) FROM information_schema.table_constraints
		WHERE table_schema = ? AND table_name = ? AND constraint_type = 'CHECK'`, db.Into(&checks))
	r.table.Checked = r.table.Checked || checks > 0
	if err != nil || checks == 0 || !r.mariaDB {
		return err
	}
	return r.readJSONChecks(ctx)
}

var jsonCheck = regexp.MustCompile("^json_valid\\([`\"](.+)[`\"]\\)$")

func (r catalogReader) readJSONChecks(ctx context.Context) error {
	return r.each(
		ctx,
		`SELECT check_clause FROM information_schema.check_constraints WHERE constraint_schema = ? AND table_name = ?`,
		func(rows *sql.Rows) error {
			var clause string
			if err := rows.Scan(&clause); err != nil {
				return err
			}
			if match := jsonCheck.FindStringSubmatch(clause); match != nil {
				if position := r.table.Find(match[1]); position >= 0 {
					r.table.Columns[position].HoldsJSON = true
				}
			}
			return nil
		},
	)
}

var triggerGrant = regexp.MustCompile(`^GRANT (?:ALL PRIVILEGES|(?:.*, )?TRIGGER(?:, .*)?) ON (\S+) TO `)

// readTriggers tells "none" from "none that this user may see".
func (r catalogReader) readTriggers(ctx context.Context) error {
	var triggers int
	err := r.each(ctx, `SELECT COUNT(*) FROM information_schema.triggers
		WHERE event_object_schema = ? AND event_object_table = ?`, db.Into(&triggers))
	if err != nil || triggers > 0 || r.table.Triggers == db.HasTriggers {
		r.table.Triggers = db.HasTriggers
		return err
	}
	r.table.Triggers = db.HiddenTriggers
	scopes := []string{"*.*", r.schema + ".*", r.schema + "." + r.table.Name.Name}
	unquote := strings.NewReplacer("`", "", `"`, "", `\`, "")
	return db.Select(ctx, r.q, func(rows *sql.Rows) error {
		var grant string
		err := rows.Scan(&grant)
		match := triggerGrant.FindStringSubmatch(grant)
		if match != nil && slices.Contains(scopes, unquote.Replace(match[1])) {
			r.table.Triggers = db.NoTriggers
		}
		return err
	}, "SHOW GRANTS")
}
