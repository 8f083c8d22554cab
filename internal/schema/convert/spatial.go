package convert

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/schema/convert/geometry"
	"github.com/spillway/spillway/row"
)

const notAGeometry = "is not a geometry in WKB, WKT, GeoJSON or Debezium's form"

// postGIS leaves to the server the text that only it may know, such as a curve's.
func (c Converter) postGIS(v row.Value) (row.Value, *row.Rejection) {
	g, ok := geometry.Read(v)
	switch {
	case ok && !g.BareText:
		return row.StringValue(g.PostGIS()), nil
	case v.Kind() == row.String:
		return c.serverText(v)
	default:
		return refuse(row.BadValue, v, notAGeometry)
	}
}

// point is for PostgreSQL's own type, whose spelling is left to the server.
func (c Converter) point(v row.Value) (row.Value, *row.Rejection) {
	if g, ok := geometry.Read(v); ok {
		if x, y, isPoint := g.Point(); isPoint {
			return row.StringValue(fmt.Sprintf("(%v,%v)", x, y)), nil
		}
	}
	if v.Kind() == row.String {
		return c.serverText(v)
	}
	return refuse(row.BadValue, v, "is not a point in two dimensions")
}

// spatial checks all that it can, since MariaDB stores nearly any bytes.
func spatial(v row.Value, column *db.Column) (row.Value, *row.Rejection) {
	g, ok := geometry.Read(v)
	switch {
	case !ok:
		return refuse(row.BadValue, v, notAGeometry)
	case g.BareText && column.Geographic:
		return refuse(
			row.BadValue,
			v,
			"could have the latitude or the longitude first; send GeoJSON, or write the longitude first and start the WKT "+
				"with SRID=%d;",
			column.SRID,
		)
	case g.SRID != 0 && column.HasSRID && g.SRID != column.SRID:
		return refuse(row.BadValue, v, "has another SRID than its column's %d", column.SRID)
	}
	g.SRID = cmp.Or(g.SRID, column.SRID)
	stored, isFlat := g.MySQL()
	x, y, _ := g.Point()
	switch {
	case !isFlat:
		return refuse(row.BadValue, v,
			"has curves or a third dimension, which its column cannot hold")
	case math.IsNaN(x) || math.IsNaN(y):
		return refuse(row.BadValue, v, "is an empty point, which its column cannot hold")
	case column.Shapes != nil && !slices.Contains(column.Shapes, g.Kind()):
		return refuse(row.BadValue, v, "is not a %s", column.Type)
	}
	return row.BytesValue(stored), nil
}
