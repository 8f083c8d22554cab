package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"math"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/spillway/spillway/internal/db"
)

// typeRef is a type with its modifier, which is -1 for none.
type typeRef struct {
	oid      uint32
	modifier int
}

// setType looks through domains, and into arrays.
func (r *catalogReader) setType(ctx context.Context, c *db.Column, of typeRef) error {
	c.NoNUL = true
	c.NativeType = of.oid
	if setBuiltIn(c, of) {
		return nil
	}
	var name, kind, delimiter string
	var base, element typeRef
	var hasDefault bool
	err := db.Select(ctx, r.q, db.Into(&name, &kind, &base.oid, &base.modifier, &hasDefault, &element.oid, &delimiter),
		`SELECT typname::text, typtype::text, typbasetype::int8, typtypmod, typdefault IS NOT NULL,
			CASE WHEN typcategory = 'A' AND typlen = -1 THEN typelem::int8 ELSE 0 END, typdelim::text
		FROM pg_type WHERE oid = ?`, int64(of.oid))
	switch {
	case err != nil:
		return err
	case kind == "d":
		r.table.Checked = true
		if hasDefault {
			c.Default = db.ValueDefault
		}
		return r.setType(ctx, c, base)
	case kind == "e":
		c.Class = db.Enum
		c.ExactText = true
		return db.Select(ctx, r.q, func(rows *sql.Rows) error {
			c.Members = append(c.Members, "")
			return rows.Scan(&c.Members[len(c.Members)-1])
		}, "SELECT enumlabel::text FROM pg_enum WHERE enumtypid = ? ORDER BY enumsortorder", int64(of.oid))
	case name == "citext":
		c.Class = db.Text
		c.ExactText = false
		c.PlainASCII = true
	case element.oid != 0:
		c.Class = db.Array
		c.Element = &db.Column{Type: c.Type}
		element.modifier = of.modifier
		if delimiter != "," {
			c.Element.Delimiter = delimiter
		}
		err = r.setType(ctx, c.Element, element)
		c.ReadsZone = c.Element.ReadsZone
		return err
	default:
		c.Structure = cmp.Or(structures[name], db.Textual)
		c.Quantity = map[string]db.Quantity{"interval": db.Interval, "money": db.Money}[name]
		if kind == "c" {
			if err := r.setFields(ctx, c, of); err != nil {
				return err
			}
		}
		return db.Select(ctx, r.q, db.Into(&c.ReadsZone), holdsZonedTime, int64(of.oid))
	}
	return nil
}

// holdsZonedTime asks whether a type is made of a time with a zone, at any depth. Older servers have no multiranges.
const holdsZonedTime = `WITH RECURSIVE part (id) AS (SELECT oid FROM pg_type WHERE oid = ?
		UNION SELECT unnest(ARRAY[t.typbasetype, t.typelem]
			|| ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0)
			|| ARRAY(SELECT rngsubtype FROM pg_range g
				WHERE rngtypid = t.oid OR to_jsonb(g) ->> 'rngmultitypid' = t.oid::text))
		FROM part JOIN pg_type t ON t.oid = part.id)
	SELECT EXISTS (SELECT 1 FROM part WHERE id IN ('timestamptz'::regtype::oid, 'timetz'::regtype::oid))`

func setBuiltIn(c *db.Column, of typeRef) bool {
	const header = 4 // what the modifier of a type of variable length counts besides
	switch of.oid {
	case pgtype.BoolOID:
		c.Class = db.Boolean
	case pgtype.Int2OID:
		c.Class = db.Integer
		c.Min = math.MinInt16
		c.Max = math.MaxInt16
	case pgtype.Int4OID:
		c.Class = db.Integer
		c.Min = math.MinInt32
		c.Max = math.MaxInt32
	case pgtype.Int8OID:
		c.Class = db.Integer
		c.Min = math.MinInt64
		c.Max = math.MaxInt64
	case pgtype.Float4OID:
		c.Class = db.Float
		c.Precision = 32
		c.NonFinite = true
	case pgtype.Float8OID:
		c.Class = db.Float
		c.Precision = 64
		c.NonFinite = true
	case pgtype.NumericOID:
		c.Class = db.Decimal
		c.NonFinite = true
		// A scale that is negative, or above the precision, is left to the server.
		precision := (of.modifier - header) >> 16
		scale := (of.modifier - header) & 0xFFFF
		if of.modifier >= header && scale <= precision {
			c.Precision = precision
			c.Scale = scale
		}
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID:
		c.Class = db.Text
		c.MaxChars = int64(max(of.modifier-header, 0))
		c.PadsText = of.oid == pgtype.BPCharOID
	case pgtype.ByteaOID:
		c.Class = db.Binary
	case pgtype.JSONOID, pgtype.JSONBOID:
		c.Class = db.JSON
	case pgtype.BitOID, pgtype.VarbitOID:
		c.Class = db.BitString
		c.Precision = of.modifier
		c.Padded = of.oid == pgtype.BitOID
	case pgtype.UUIDOID:
		c.Class = db.UUID
	case pgtype.DateOID:
		c.Class = db.Date
	case pgtype.TimeOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		c.Class = map[uint32]db.Class{
			pgtype.TimeOID:        db.Time,
			pgtype.TimestampOID:   db.DateTime,
			pgtype.TimestamptzOID: db.Instant,
		}[of.oid]
		c.Scale = of.modifier
		c.StatesScale = of.modifier >= 0
		c.NonFinite = of.oid != pgtype.TimeOID
		if of.modifier < 0 {
			c.Scale = 6
		}
		c.RoundsTime = true
	default:
		return false
	}
	c.NonFinite = c.NonFinite || of.oid == pgtype.DateOID
	return true
}
