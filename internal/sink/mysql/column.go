package mysql

import (
	"database/sql"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/sqldb"
)

// columnEntry is a row of information_schema.columns.
type columnEntry struct {
	name, dataType, columnType, nullable, extra, charset, collation string
	comment                                                         string
	preset                                                          sql.NullString
	chars, bytes                                                    int64
	precision, scale                                                int
}

var integerBits = map[string]uint{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}

var charsets = map[string]sqldb.Charset{
	"utf8mb4": sqldb.Unicode, "utf8mb3": sqldb.BasicPlane, "utf8": sqldb.BasicPlane, "latin1": sqldb.Latin1, "ascii": sqldb.ASCII,
}

// mariaDBConstant matches a default that MariaDB prints as a literal rather than as an expression.
var mariaDBConstant = regexp.MustCompile(`^(?:[bx]?'|-?[\d.]+$|current_timestamp\(\d?\)$)`)

// plainCollation matches the collations that follow no language. The others may equate i with j, or ch with a
// letter of its own.
var plainCollation = regexp.MustCompile(
	`^(latin1_swedish|(ascii|utf8|utf8mb[34])_(general|unicode|unicode_520|0900|uca1400))(_nopad)?(_a[is])?_c[is]$|_bin$`)

// collationWeights leaves out trailing spaces where the collation overlooks them.
const collationWeights = "HEX(WEIGHT_STRING(IF(k = RTRIM(k), RTRIM(k), k)))"

func (e columnEntry) column(mariaDB bool) sqldb.Column {
	c := sqldb.Column{
		Name:       e.name,
		Type:       e.columnType,
		Nullable:   e.nullable == "YES",
		Generated:  strings.Contains(e.extra, "virtual generated") || strings.Contains(e.extra, "stored generated"),
		Identity:   strings.Contains(e.extra, "auto_increment"),
		DefaultSQL: "DEFAULT",
		Preset:     e.preset.String,
	}
	e.setType(&c, mariaDB)
	if c.Class == sqldb.Text || c.Class == sqldb.Enum {
		c.ExactText = c.Class == sqldb.Text && strings.HasSuffix(e.collation, "_bin")
		c.PlainASCII = plainCollation.MatchString(e.collation)
		c.Canonical = collationWeights
	}
	noPreset := !e.preset.Valid || mariaDB && e.preset.String == "NULL"
	switch {
	case c.Identity:
		// DEFAULT would be zero, which our sql_mode stores as it is.
		c.Default = sqldb.ValueDefault
		c.DefaultSQL = "NULL"
		c.NullIsIdentity = true
	case noPreset && c.Nullable:
		c.Default = sqldb.NullDefault
	case noPreset && c.Class == sqldb.Enum:
		// An omitted enum takes its first member, but DEFAULT cannot ask for that.
		c.Default = sqldb.ComputedDefault
	case noPreset:
		c.Default = sqldb.NoDefault
	case mariaDB && !mariaDBConstant.MatchString(e.preset.String),
		strings.Contains(e.extra, "default_generated") && !strings.HasPrefix(e.preset.String, "CURRENT_TIMESTAMP"):
		c.Default = sqldb.ComputedDefault
	default:
		c.Default = sqldb.ValueDefault
	}
	return c
}

func (e columnEntry) setType(c *sqldb.Column, mariaDB bool) {
	c.Unsigned = e.charset == "" && strings.Contains(e.columnType, "unsigned")
	if charset, known := charsets[e.charset]; known {
		c.Charset = charset
	} else if e.charset != "" {
		c.Charset = sqldb.OtherCharset
	}
	switch e.dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		bits := integerBits[e.dataType]
		c.Class = sqldb.Integer
		c.Boolean = bits == 8
		c.Min = math.MinInt64 >> (64 - bits)
		c.Max = math.MaxInt64 >> (64 - bits)
		if c.Unsigned {
			c.Min = 0
			c.Max = math.MaxUint64 >> (64 - bits)
		}
	case "bit":
		c.Class = sqldb.Bits
		c.Boolean = true
		c.Max = math.MaxUint64 >> (64 - e.precision)
	case "decimal":
		c.Class = sqldb.Decimal
		c.Precision = e.precision
		c.Scale = e.scale
	case "float":
		c.Class = sqldb.Float
		c.Precision = 32
	case "double":
		c.Class = sqldb.Float
		c.Precision = 64
	case "char", "varchar":
		c.Class = sqldb.Text
		c.MaxChars = e.chars
	case "tinytext", "text", "mediumtext", "longtext":
		c.Class = sqldb.Text
		c.MaxBytes = e.bytes
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		c.Class = sqldb.Binary
		c.MaxBytes = e.bytes
		c.Padded = e.dataType == "binary"
	case "enum":
		c.Class = sqldb.Enum
		c.Members = enumMembers(e.columnType)
	case "set":
		c.Class = sqldb.Text
		c.IsSet = true
		c.Members = enumMembers(e.columnType)
	case "json":
		c.Class = sqldb.JSON
	case "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection":
		c.Structure = sqldb.Spatial
	case "date":
		c.Class = sqldb.Date
	case "time":
		c.Class = sqldb.Time
	case "datetime":
		c.Class = sqldb.DateTime
		c.InUTC = strings.HasSuffix(e.comment, utcMark)
	case "timestamp":
		// Each bound is a second wide, since the server may round a value into range.
		c.Class = sqldb.Instant
		c.Earliest = time.Unix(0, 0)
		c.Latest = time.Unix(math.MaxInt32+1, 0)
		if mariaDB {
			c.NullIsNow = !c.Nullable
			c.Latest = time.Unix(math.MaxUint32+1, 0) // from 11.5 on; an older server refuses the rest itself
		}
	}
	if c.Class == sqldb.Time || c.Class == sqldb.DateTime || c.Class == sqldb.Instant {
		c.Scale = e.scale
		c.RoundsTime = !mariaDB
		if mariaDB {
			c.Tick = time.Second / time.Duration(math.Pow10(e.scale))
		}
	}
}

var enumMember = regexp.MustCompile(`'((?:[^']|'')*)'`)

// enumMembers reads enum('a','b'). It gives none where the catalog's escaping leaves them in doubt.
func enumMembers(columnType string) []string {
	if strings.Contains(columnType, `\`) {
		return nil
	}
	var members []string
	for _, match := range enumMember.FindAllStringSubmatch(columnType, -1) {
		members = append(members, strings.ReplaceAll(match[1], "''", "'"))
	}
	return members
}
