package geometry

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/twpayne/go-geom"
	"github.com/twpayne/go-geom/encoding/ewkb"
	"pgregory.net/rapid"

	"github.com/spillway/spillway/row"
)

func drawShape(t *rapid.T, depth int) geom.T {
	coordinate := rapid.Custom(
		func(t *rapid.T) geom.Coord { return rapid.SliceOfN(rapid.Float64Range(-180, 180), 2, 2).Draw(t, "xy") },
	)
	line := rapid.SliceOfN(coordinate, 2, 4)
	switch rapid.IntRange(0, 4-depth).Draw(t, "kind") {
	case 0:
		return geom.NewPoint(geom.XY).MustSetCoords(coordinate.Draw(t, "point"))
	case 1:
		return geom.NewLineString(geom.XY).MustSetCoords(line.Draw(t, "line"))
	case 2:
		return geom.NewMultiPolygon(geom.XY).
			MustSetCoords(rapid.SliceOfN(rapid.SliceOfN(line, 1, 2), 0, 2).Draw(t, "polygons"))
	default:
		return geom.NewGeometryCollection().MustPush(drawShape(t, depth+1), drawShape(t, depth+1))
	}
}

func TestAShapeSurvivesEveryBinaryForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape := drawShape(t, 0)
		srid := rapid.SampledFrom([]uint32{0, 1, 4326}).Draw(t, "srid")
		plain, _ := ewkb.Marshal(shape, binary.LittleEndian)
		want := append(binary.LittleEndian.AppendUint32(nil, srid), plain...)
		_, _ = geom.SetSRID(shape, int(srid))
		bigEndian, _ := ewkb.Marshal(shape, binary.BigEndian)

		fromBigEndian, _ := Read(row.BytesValue(bigEndian))
		fromHex, _ := Read(row.StringValue(fromBigEndian.PostGIS()))
		fromMySQL, _ := Read(row.BytesValue(want))
		for _, g := range []Geometry{fromBigEndian, fromHex, fromMySQL} {
			if got, isFlat := g.MySQL(); !isFlat || !bytes.Equal(got, want) {
				t.Fatalf("got %x, want %x", got, want)
			}
		}
		if _, isFlat := flatten(plain[:rapid.IntRange(0, len(plain)-1).Draw(t, "cut")]); isFlat {
			t.Fatal("a shape that is cut short was taken")
		}
	})
}

func TestBrokenTextIsNoGeometry(t *testing.T) {
	for _, text := range []string{
		"", "{}", "POINT(1)", "POINT(1 2) x", `{"type":"Point","coordinates":[1]}`, `{"x":1,"y":2,"z":3}`, `{"wkb":"AQ=="}`,
		`{"type":"GeometryCollection","geometries":[null]}`, `{"type":"LineString","coordinates":[[1,2],[1,2,3]]}`,
		`{"type":"Point","coordinates":[1,2],"crs":{"properties":{"name":"local"}}}`,
	} {
		if _, ok := Read(row.StringValue(text)); ok {
			t.Errorf("%s was taken", text)
		}
	}
}
