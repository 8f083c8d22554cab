package postgres

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// binaryHeader is the signature, no flags and no extension.
const binaryHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

const (
	// epoch is 2000-01-01, from which the server counts, in Unix seconds.
	epoch         = 946_684_800
	secondsPerDay = 86_400
	// maxNumericText is far below the digits at which the binary form's counts would overflow.
	maxNumericText = 1000
)

// binaryKinds is the kind of value that each class of column has a binary form for.
var binaryKinds = map[db.Class]row.Kind{
	db.Boolean: row.Bool, db.Integer: row.Int, db.Float: row.Float, db.Decimal: row.Decimal,
	db.Text: row.String, db.Enum: row.String, db.JSON: row.String, db.UUID: row.String, db.Binary: row.Bytes,
	db.Date: row.Date, db.Time: row.Time, db.DateTime: row.Timestamp, db.Instant: row.Instant,
}

func fitsBinary(table *db.Table, columns []int, rows [][]row.Value) bool {
	kinds := make([]row.Kind, len(columns))
	for i, position := range columns {
		kinds[i] = binaryKinds[table.Columns[position].Class]
	}
	for _, values := range rows {
		for i, position := range columns {
			if v := values[position]; !v.IsMissing() && (v.Kind() != kinds[i] || needsServer(v, &table.Columns[position])) {
				return false
			}
		}
	}
	return true
}

// needsServer reports whether only the server's reading of a value's text says what it comes to.
func needsServer(v row.Value, column *db.Column) bool {
	switch v.Kind() {
	case row.Decimal:
		return len(v.Text()) > maxNumericText || strings.IndexByte(v.Text(), 'e') >= 0 ||
			strings.IndexByte(v.Text(), 'E') >= 0
	case row.Float:
		return column.Precision == 32 && (v.Float() != 0 && float32(v.Float()) == 0 || math.Abs(v.Float()) > math.MaxFloat32)
	case row.Time, row.Timestamp, row.Instant:
		return v.Time().Nanosecond()%1000 != 0
	default:
		return false
	}
}

func appendTuple(dst []byte, table *db.Table, columns []int, values []row.Value) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(columns)))
	for _, position := range columns {
		dst = append(dst, 0xFF, 0xFF, 0xFF, 0xFF) // the length of a null
		v := values[position]
		start := len(dst)
		if !v.IsMissing() {
			dst = appendValue(dst, v, table.Columns[position].NativeType)
			binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
		}
	}
	return dst
}

func appendValue(dst []byte, v row.Value, oid uint32) []byte {
	order := binary.BigEndian
	switch oid {
	case pgtype.BoolOID:
		return append(dst, byte(v.Int()))
	case pgtype.Int2OID:
		return order.AppendUint16(dst, uint16(v.Int()))
	case pgtype.Int4OID:
		return order.AppendUint32(dst, uint32(v.Int()))
	case pgtype.Int8OID:
		return order.AppendUint64(dst, uint64(v.Int()))
	case pgtype.Float4OID:
		return order.AppendUint32(dst, math.Float32bits(float32(v.Float())))
	case pgtype.Float8OID:
		return order.AppendUint64(dst, math.Float64bits(v.Float()))
	case pgtype.NumericOID:
		return appendNumeric(dst, v.Text())
	case pgtype.DateOID:
		return order.AppendUint32(dst, uint32((v.Time().Unix()-epoch)/secondsPerDay))
	case pgtype.TimeOID:
		return order.AppendUint64(dst, uint64(v.Time().UnixMicro()))
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		return order.AppendUint64(dst, uint64(v.Time().UnixMicro()-epoch*1_000_000))
	case pgtype.UUIDOID:
		for part := range strings.SplitSeq(v.Text(), "-") {
			dst, _ = hex.AppendDecode(dst, []byte(part)) // the converter has checked it
		}
		return dst
	case pgtype.JSONBOID:
		const version = 1
		return append(append(dst, version), v.Text()...)
	default:
		return append(dst, v.Text()...)
	}
}

// appendNumeric writes a plain decimal in groups of four digits around its point. The server strips zeros.
func appendNumeric(dst []byte, text string) []byte {
	const negativeSign, groupSize = 0x4000, 4
	digits, negative := strings.CutPrefix(text, "-")
	whole, fraction, _ := strings.Cut(digits, ".")
	before := (len(whole) + groupSize - 1) / groupSize
	after := (len(fraction) + groupSize - 1) / groupSize
	sign := 0
	if negative {
		sign = negativeSign
	}
	for _, field := range [...]int{before + after, before - 1, sign, len(fraction)} {
		dst = binary.BigEndian.AppendUint16(dst, uint16(field))
	}
	appendGroups := func(digits string, from, groups int) {
		for start := from; start < from+groups*groupSize; start += groupSize {
			group := uint16(0)
			for i := start; i < start+groupSize; i++ {
				group *= 10
				if i >= 0 && i < len(digits) {
					group += uint16(digits[i] - '0')
				}
			}
			dst = binary.BigEndian.AppendUint16(dst, group)
		}
	}
	appendGroups(whole, len(whole)-before*groupSize, before)
	appendGroups(fraction, 0, after)
	return dst
}
