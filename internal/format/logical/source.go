package logical

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/spillway/spillway/row"
)

// sourceParameter begins the parameters that column.propagate.source.type adds to a field's schema.
const sourceParameter = "__debezium.source.column."

// SourceColumn is the parameter in which Debezium gives the name of a field's column, if it is asked to.
const SourceColumn = sourceParameter + "name"

// sourceTypes are the column types that a schema's name stands for.
var sourceTypes = map[string]string{
	"org.apache.kafka.connect.data.Decimal": "decimal",
	"io.debezium.data.VariableScaleDecimal": "numeric",
	"io.debezium.data.Uuid":                 "uuid",
	"io.debezium.data.Xml":                  "xml",
	"io.debezium.data.geometry.Geometry":    "geometry",
	"io.debezium.data.geometry.Point":       "point",
	"io.debezium.time.Interval":             "interval",
	"io.debezium.time.MicroDuration":        "interval",
	"io.debezium.time.MicroTime":            "time",
	"io.debezium.time.ZonedTime":            "timetz",
}

// DescribeSource returns what the name and the parameters of a Connect schema tell of a field's column.
func DescribeSource(name string, parameters map[string]string) row.SourceColumn {
	source := ParseSourceType(parameters[sourceParameter+"type"])
	source.Length, _ = strconv.Atoi(parameters[sourceParameter+"length"]) // 0 if there is none
	source.Scale, _ = strconv.Atoi(parameters[sourceParameter+"scale"])
	source.Type = cmp.Or(source.Type, sourceTypes[name])
	source.Logical = name
	if name == "io.debezium.data.Enum" {
		first, _, _ := strings.Cut(strings.ReplaceAll(parameters["allowed"], escapedComma, "\x00"), ",")
		source.FirstMember = strings.ReplaceAll(first, "\x00", ",")
	}
	if name == "io.debezium.data.VariableScaleDecimal" {
		source.Length = 0 // the driver reports the server's limit
	}
	return source
}

var sourceType = regexp.MustCompile(`^(\w*)\s*(?:\((\d+)(?:,\s*(\d+))?\))?`)

// ParseSourceType reads a column's type, such as "decimal(10,2) unsigned".
func ParseSourceType(written string) row.SourceColumn {
	written = strings.ToLower(written)
	parts := sourceType.FindStringSubmatch(written)
	source := row.SourceColumn{Type: parts[1]}
	source.Length, _ = strconv.Atoi(parts[2]) // 0 if there is none
	source.Scale, _ = strconv.Atoi(parts[3])
	attributes := written[strings.LastIndexByte(written, ')')+1:]
	source.Unsigned = strings.Contains(attributes, "unsigned")
	return source
}
