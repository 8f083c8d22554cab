package convert

import (
	"testing"

	"github.com/spillway/spillway/row"

	"github.com/spillway/spillway/internal/db"
)

// One point as base64 of WKB, of PostGIS's extended WKB, and of big-endian WKB.
const (
	somePoint      = `"AQEAAAAAAAAAAAAMQAAAAAAAAB3A"`
	extendedPoint  = `"AQEAACDmEAAAAAAAAAAADEAAAAAAAAAdwA=="`
	bigEndianPoint = `"AAAAAAFADAAAAAAAAMAdAAAAAAAA"`
)

// The test server has neither PostGIS nor pgvector, so these are the literals that they are given.
var extensionLiterals = []struct {
	structure   db.Structure
	value, want string
}{
	{db.PostGIS, `{"wkb":` + somePoint + `,"srid":4326}`, "0101000020e61000000000000000000c400000000000001dc0"},
	{db.PostGIS, `{"wkb":` + extendedPoint + `,"srid":4326}`, "0101000020e61000000000000000000c400000000000001dc0"},
	{db.PostGIS, `{"wkb":` + bigEndianPoint + `,"srid":4326}`, "0020000001000010e6400c000000000000c01d000000000000"},
	{db.PostGIS, `{"type":"Point","coordinates":[3.5,-7.25]}`, "0101000020e61000000000000000000c400000000000001dc0"},
	{db.PostGIS, `"CIRCULARSTRING(0 0,1 1,2 0)"`, "CIRCULARSTRING(0 0,1 1,2 0)"},
	{db.PostGIS, `{"type":"Feature","geometry":{"type":"Point","coordinates":[1,2]}}`, "BAD_VALUE"},
	{db.Vector, `[1.0, -2, 3E-7]`, "[1.0,-2,3E-7]"},
	{db.Vector, `{"dimensions":3,"vector":[[3,0.5]]}`, "[0,0,0.5]"},
	{db.Vector, `{"dimensions":2000000000,"vector":[]}`, "TOO_LONG"},
	{db.Vector, `[1,null]`, "BAD_VALUE"},
	{db.SparseVector, `{"dimensions":25,"vector":[[11,20.2],[1,10.1]]}`, "{11:20.2,1:10.1}/25"},
	{db.SparseVector, `{"dimensions":25,"vector":[{"key":1,"value":10.1}]}`, "{1:10.1}/25"},
	{db.SparseVector, `{"dimensions":25,"vector":{"1":10.1}}`, "{1:10.1}/25"},
	{db.SparseVector, `[0.0,10,0]`, "{2:10}/3"},
	{db.SparseVector, `"{1:2}/3"`, "{1:2}/3"},
	{db.SparseVector, `{"dimensions":2,"vector":[[0,1]]}`, "BAD_VALUE"},
}

func TestLiteralsOfExtensions(t *testing.T) {
	for _, c := range extensionLiterals {
		v, err := row.ParseJSON(c.value)
		if err != nil {
			t.Fatal(err)
		}
		converted, rejection := Converter{}.Convert(v, &Target{Column: &db.Column{Structure: c.structure}})
		if rejection != nil {
			converted = row.StringValue(string(rejection.Code))
		}
		if got := converted.Text(); got != c.want {
			t.Errorf("%s: got %s, want %s", c.value, got, c.want)
		}
	}
}
