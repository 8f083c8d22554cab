package mysql

import (
	"database/sql"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db"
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

var charsets = map[string]db.Charset{
	"utf8mb4": db.Unicode, "utf8mb3": db.BasicPlane, "utf8": db.BasicPlane, "latin1": db.Latin1, "ascii": db.ASCII,
}

// mariaDBConstant matches a default that MariaDB prints as a literal rather than as an expression.
var mariaDBConstant = regexp.MustCompile(`^(?:[bx]?'|-?[\d.]+$|current_timestamp\(\d?\)$)`)

// plainCollation matches the collations that follow no language. The others may equate i with j, or ch with a
// letter of its own.
var plainCollation = regexp.MustCompile(
	`^(latin1_swedish|(ascii|utf8|utf8mb[34])_(general|unicode|unicode_520|0900|uca1400))(_nopad)?(_a[is])?_c[is]$|_bin$`)

// collationWeights leaves out trailing spaces where the collation overlooks them.
const collationWeights = "HEX(WEIGHT_STRING(IF(k = RTRIM(k), RTRIM(k), k)))"

func (e columnEntry) column(mariaDB bool) db.Column {
	c := db.Column{
		Name:         e.name,
		Type:         e.columnType,
		Nullable:     e.nullable == "YES",
		Generated:    strings.Contains(e.extra, "virtual generated") || strings.Contains(e.extra, "stored generated"),
		UpdatesToNow: strings.Contains(e.extra, "on update"),
		Identity:     strings.Contains(e.extra, "auto_increment"),
		DefaultSQL:   "DEFAULT",
		Preset:       e.preset.String,
	}
	e.setType(&c, mariaDB)
	if c.Class == db.Text || c.Class == db.Enum {
		c.ExactText = c.Class == db.Text && strings.HasSuffix(e.collation, "_bin")
		c.PlainASCII = plainCollation.MatchString(e.collation)
		c.Canonical = collationWeights
	}
	noPreset := !e.preset.Valid || mariaDB && e.preset.String == "NULL"
	switch {
	case c.Identity:
		// DEFAULT would be zero, which our sql_mode stores as it is.
		c.Default = db.ValueDefault
		c.DefaultSQL = "NULL"
		c.NullIsIdentity = true
	case noPreset && c.Nullable:
		c.Default = db.NullDefault
	case noPreset && c.Class == db.Enum:
		// An omitted enum takes its first member, but DEFAULT cannot ask for that.
		c.Default = db.ComputedDefault
	case noPreset:
		c.Default = db.NoDefault
	case mariaDB && !mariaDBConstant.MatchString(e.preset.String),
		strings.Contains(e.extra, "default_generated") && !strings.HasPrefix(e.preset.String, "CURRENT_TIMESTAMP"):
		c.Default = db.ComputedDefault
	default:
		c.Default = db.ValueDefault
	}
	return c
}

func (e columnEntry) setType(c *db.Column, mariaDB bool) {
	c.Unsigned = e.charset == "" && strings.Contains(e.columnType, "unsigned")
	if charset, known := charsets[e.charset]; known {
		c.Charset = charset
	} else if e.charset != "" {
		c.Charset = db.OtherCharset
	}
	if slices.Contains(spatialTypes, e.dataType) {
		c.Structure = db.Spatial
		c.Shapes = shapesOf(e.dataType)
	}
	switch e.dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		bits := integerBits[e.dataType]
		c.Class = db.Integer
		c.Boolean = bits == 8
		c.Min = math.MinInt64 >> (64 - bits)
		c.Max = math.MaxInt64 >> (64 - bits)
		if c.Unsigned {
			c.Min = 0
			c.Max = math.MaxUint64 >> (64 - bits)
		}
	case "bit":
		c.Class = db.Bits
		c.Boolean = true
		c.Max = math.MaxUint64 >> (64 - e.precision)
	case "decimal":
		c.Class = db.Decimal
		c.Precision = e.precision
		c.Scale = e.scale
	case "float":
		c.Class = db.Float
		c.Precision = 32
		c.ComparesAsDouble = e.columnType == "float"
	case "double":
		c.Class = db.Float
		c.Precision = 64
	case "char", "varchar":
		c.Class = db.Text
		c.MaxChars = e.chars
		c.PadsText = e.dataType == "char"
	case "tinytext", "text", "mediumtext", "longtext":
		c.Class = db.Text
		c.MaxBytes = e.bytes
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		c.Class = db.Binary
		c.MaxBytes = e.bytes
		c.Padded = e.dataType == "binary"
	case "enum":
		c.Class = db.Enum
		c.Members = enumMembers(e.columnType)
	case "set":
		c.Class = db.Text
		c.IsSet = true
		c.Members = enumMembers(e.columnType)
	case "json":
		c.Class = db.JSON
		c.RoundsNumbers = true
	case "date":
		c.Class = db.Date
	case "time":
		c.Class = db.Time
	case "datetime":
		c.Class = db.DateTime
		c.InUTC = strings.HasSuffix(e.comment, utcMark)
	case "timestamp":
		// Each bound is a second wide, since the server may round a value into range.
		c.Class = db.Instant
		c.Earliest = time.Unix(0, 0)
		c.Latest = time.Unix(math.MaxInt32+1, 0)
		if mariaDB {
			c.NullIsNow = !c.Nullable
			c.Latest = time.Unix(math.MaxUint32+1, 0) // from 11.5 on; an older server refuses the rest itself
		}
	}
	c.StatesScale = strings.Contains(e.columnType, "(")
	if c.Class == db.Float && strings.Contains(e.columnType, ",") {
		c.RoundsFloat = true
		c.Scale = e.scale
	}
	if c.Class == db.Time || c.Class == db.DateTime || c.Class == db.Instant {
		c.Scale = e.scale
		c.RoundsTime = !mariaDB
		if mariaDB {
			c.Tick = time.Second / time.Duration(math.Pow10(e.scale))
		}
	}
}

func shapesOf(spatialType string) []string {
	switch {
	case spatialType == "geometry":
		return nil
	case strings.HasSuffix(spatialType, "collection"):
		return []string{"geometrycollection", "multipoint", "multilinestring", "multipolygon"}
	default:
		return []string{spatialType}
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
