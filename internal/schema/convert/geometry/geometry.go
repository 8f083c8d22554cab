// Package geometry reads the spellings of a geometry that producers send, and writes those that servers take.
//
// In every one of them x is the longitude. That includes the bytes that MySQL stores, though not its SQL functions.
package geometry

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/twpayne/go-geom"
	"github.com/twpayne/go-geom/encoding/ewkb"
	"github.com/twpayne/go-geom/encoding/geojson"
	"github.com/twpayne/go-geom/encoding/wkt"

	"github.com/spillway/spillway/row"
)

// Geometry is a shape and the system of its coordinates.
type Geometry struct {
	// SRID is 0 if the value names none.
	SRID uint32
	// BareText is WKT with no SRID, whose writer may have put the latitude first.
	BareText bool
	// wkb has a whole header, and no SRID in it. Only the server may know the rest, such as a curve.
	wkb []byte
}

// Read takes Debezium's struct, GeoJSON, WKT, WKB and MySQL's own bytes. Text may also hold the JSON, or the
// bytes in hex or base64.
func Read(v row.Value) (Geometry, bool) {
	switch v.Kind() {
	case row.Object:
		return readObject(v.Text())
	case row.Bytes:
		return readBytes([]byte(v.Text()))
	case row.String:
		return readText(strings.TrimSpace(v.Text()))
	default:
		return Geometry{}, false
	}
}

func readText(text string) (Geometry, bool) {
	if strings.HasPrefix(text, "{") {
		return readObject(text)
	}
	if g, isWKT := readWKT(text); isWKT {
		return g, true
	}
	if bytes, err := hex.DecodeString(strings.TrimPrefix(text, `\x`)); err == nil {
		return readBytes(bytes)
	}
	bytes, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return Geometry{}, false
	}
	return readBytes(bytes)
}

var sridPrefix = regexp.MustCompile(`^(?i)SRID=(\d{1,9});`)

func readWKT(text string) (Geometry, bool) {
	prefix := sridPrefix.FindStringSubmatch(text)
	if prefix != nil {
		text = text[len(prefix[0]):]
	}
	shape, err := wkt.Unmarshal(text)
	if err != nil {
		return Geometry{}, false
	}
	g, ok := fromShape(shape)
	g.BareText = prefix == nil
	if prefix != nil {
		g.SRID = parseSRID(prefix[1])
	}
	return g, ok
}

// parseSRID takes up to nine digits.
func parseSRID(digits string) uint32 {
	srid, _ := strconv.ParseUint(digits, 10, 32)
	return uint32(srid)
}

// object has the members of Debezium's structs, and those that tell GeoJSON.
type object struct {
	WKB  []byte
	SRID uint32
	X, Y *float64
	Z, M *float64
	Type string
	CRS  *struct{ Properties struct{ Name string } }
}

func readObject(text string) (g Geometry, ok bool) {
	var o object
	if json.Unmarshal([]byte(text), &o) != nil {
		return g, false
	}
	switch {
	case o.WKB != nil:
		g, ok = readWKB(o.WKB)
	case o.X != nil && o.Y != nil && o.Z == nil && o.M == nil:
		g, ok = fromShape(geom.NewPointFlat(geom.XY, []float64{*o.X, *o.Y}))
	case o.Type != "":
		return readGeoJSON(text, &o)
	}
	if o.SRID != 0 {
		g.SRID = o.SRID
	}
	return g, ok
}

var epsgName = regexp.MustCompile(`EPSG:+(\d{1,9})$`)

// readGeoJSON takes no Feature, whose properties would be lost.
func readGeoJSON(text string, o *object) (Geometry, bool) {
	const wgs84 = 4326
	var shape geom.T
	if geojson.Unmarshal([]byte(text), &shape) != nil || shape == nil {
		return Geometry{}, false
	}
	g, ok := fromShape(shape)
	g.SRID = wgs84
	if o.CRS == nil || strings.HasSuffix(o.CRS.Properties.Name, "CRS84") {
		return g, ok
	}
	code := epsgName.FindStringSubmatch(o.CRS.Properties.Name)
	if code == nil {
		return Geometry{}, false
	}
	g.SRID = parseSRID(code[1])
	return g, ok
}

func fromShape(shape geom.T) (Geometry, bool) {
	wkb, err := ewkb.Marshal(shape, binary.LittleEndian)
	if err != nil {
		return Geometry{}, false
	}
	return readWKB(wkb)
}

// readBytes tries MySQL's form first. It is checked to its last byte, so WKB does not pass for it.
func readBytes(bytes []byte) (Geometry, bool) {
	if len(bytes) > sridSize && bytes[sridSize] == littleEndian {
		if wkb, isFlat := flatten(bytes[sridSize:]); isFlat {
			return Geometry{SRID: binary.LittleEndian.Uint32(bytes), wkb: wkb}, true
		}
	}
	return readWKB(bytes)
}

// PostGIS returns extended WKB in hex.
func (g Geometry) PostGIS() string { return hex.EncodeToString(withSRID(g.wkb, g.SRID)) }

// MySQL returns the bytes that MySQL and MariaDB store, unless the shape has curves or more than two dimensions.
func (g Geometry) MySQL() ([]byte, bool) {
	wkb, isFlat := flatten(g.wkb)
	return append(binary.LittleEndian.AppendUint32(nil, g.SRID), wkb...), isFlat
}

// Point returns the coordinates of a point in two dimensions.
func (g Geometry) Point() (x, y float64, ok bool) {
	wkb, isFlat := flatten(g.wkb)
	if !isFlat || wkb[1] != point {
		return 0, 0, false
	}
	x = math.Float64frombits(binary.LittleEndian.Uint64(wkb[headerSize:]))
	y = math.Float64frombits(binary.LittleEndian.Uint64(wkb[headerSize+numberSize:]))
	return x, y, true
}

// Kind returns the name of the shape's type as MySQL has it, or "" for one that MySQL lacks.
func (g Geometry) Kind() string { return kindNames[orderOf(g.wkb).Uint32(g.wkb[1:])] }
