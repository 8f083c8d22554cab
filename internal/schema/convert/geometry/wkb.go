package geometry

import (
	"encoding/binary"
	"slices"
)

// WKB is read here and not by go-geom, which knows no curves, and allocates whatever a count in the message asks for.

const (
	littleEndian = 1
	// A header is the byte order and the type.
	headerSize = 5
	sridSize   = 4
	countSize  = 4
	numberSize = 8
	// hasSRID is the flag in the type by which PostGIS says that an SRID follows.
	hasSRID  = 0x20000000
	maxDepth = 32
)

const (
	point = iota + 1
	lineString
	polygon
	multiPoint
	multiLineString
	multiPolygon
	collection
)

var kindNames = map[uint32]string{
	point: "point", lineString: "linestring", polygon: "polygon", multiPoint: "multipoint",
	multiLineString: "multilinestring", multiPolygon: "multipolygon", collection: "geometrycollection",
}

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

func orderOf(wkb []byte) byteOrder {
	if wkb[0] == littleEndian {
		return binary.LittleEndian
	}
	return binary.BigEndian
}

// readWKB takes the SRID out of extended WKB.
func readWKB(wkb []byte) (Geometry, bool) {
	if len(wkb) < headerSize+sridSize || wkb[0] > littleEndian {
		return Geometry{}, false
	}
	order := orderOf(wkb)
	kind := order.Uint32(wkb[1:])
	if kind&hasSRID == 0 {
		return Geometry{wkb: wkb}, true
	}
	header := order.AppendUint32([]byte{wkb[0]}, kind&^hasSRID)
	return Geometry{SRID: order.Uint32(wkb[headerSize:]), wkb: append(header, wkb[headerSize+sridSize:]...)}, true
}

func withSRID(wkb []byte, srid uint32) []byte {
	if srid == 0 {
		return wkb
	}
	order := orderOf(wkb)
	header := order.AppendUint32([]byte{wkb[0]}, order.Uint32(wkb[1:])|hasSRID)
	return slices.Concat(order.AppendUint32(header, srid), wkb[headerSize:])
}

// flatten returns little-endian WKB, if all of wkb is one shape of straight lines in two dimensions.
func flatten(wkb []byte) ([]byte, bool) {
	f := flattener{rest: wkb}
	ok := f.shape(0, 0)
	return f.out, ok && len(f.rest) == 0
}

type flattener struct {
	rest, out []byte
	// swapped is set inside a big-endian shape.
	swapped bool
}

// shape copies a shape of the wanted type, or of any for 0.
func (f *flattener) shape(wanted uint32, depth int) bool {
	if len(f.rest) == 0 || f.rest[0] > littleEndian || depth > maxDepth {
		return false
	}
	f.swapped = f.rest[0] != littleEndian
	f.rest = f.rest[1:]
	f.out = append(f.out, littleEndian)
	kind, ok := f.count()
	if !ok || wanted != 0 && kind != wanted {
		return false
	}
	switch kind {
	case point:
		return f.point()
	case lineString:
		return f.each(f.point)
	case polygon:
		return f.each(func() bool { return f.each(f.point) })
	case multiPoint, multiLineString, multiPolygon:
		return f.each(func() bool { return f.shape(kind-multiPoint+point, depth+1) })
	case collection:
		return f.each(func() bool { return f.shape(0, depth+1) })
	default:
		return false
	}
}

// each copies a count and as many parts.
func (f *flattener) each(part func() bool) bool {
	count, ok := f.count()
	for ; ok && count > 0; count-- {
		ok = part()
	}
	return ok
}

func (f *flattener) point() bool {
	hasX := f.number(numberSize)
	return hasX && f.number(numberSize)
}

func (f *flattener) count() (uint32, bool) {
	if !f.number(countSize) {
		return 0, false
	}
	return binary.LittleEndian.Uint32(f.out[len(f.out)-countSize:]), true
}

func (f *flattener) number(size int) bool {
	if len(f.rest) < size {
		return false
	}
	f.out = append(f.out, f.rest[:size]...)
	f.rest = f.rest[size:]
	if f.swapped {
		slices.Reverse(f.out[len(f.out)-size:])
	}
	return true
}
