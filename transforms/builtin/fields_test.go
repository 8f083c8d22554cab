package builtin

import (
	"testing"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
	"github.com/spillway/spillway/transforms/transformtest"
)

func TestFieldMapper(t *testing.T) {
	transformtest.Examples(t, fieldMapperSpec, transforms.Example{
		Summary: "two fields swap",
		Options: `field_mapper { a = b, b = a }`,
		Input:   `{"a":1,"b":2}`,
		Output:  []string{`{"b":1,"a":2}`},
	}, transforms.Example{
		Summary: "a dot is part of a name",
		Options: `field_mapper { user.id = id }`,
		Input:   `{"user.id":1,"user":{"id":2}}`,
		Output:  []string{`{"id":1}`},
	}, transforms.Example{
		Summary:   "an ambiguous name rejects the row",
		Options:   `field_mapper { id = id }`,
		Input:     `{"ID":1,"Id":2}`,
		Rejection: "BAD_VALUE: both ID and Id could be id",
	})
	testMistakes(t, fieldMapperSpec, []mistake{
		{`field_mapper {}`, "field_mapper: must have at least one field"},
		{`field_mapper { title = x }`, `field_mapper.title: there is no field "title"; the fields here are id, name, day`},
		{`field_mapper { ID = x }`, `there is no field "ID"`},
		{`field_mapper { id = x, name = x }`, `field_mapper.name: the field "x" is made twice`},
		{`field_mapper { id = "" }`, "cannot be empty"},
	})
}

func TestFilter(t *testing.T) {
	transformtest.Examples(t, filterSpec, transforms.Example{
		Summary: "an included field may be absent",
		Options: `include_fields = "b,a"`,
		Input:   `{"A":1,"c":3}`,
		Output:  []string{`{"a":1}`},
	}, transforms.Example{
		Summary: "an excluded name matches in another case",
		Options: `exclude_fields = [pin]`,
		Input:   `{"PIN":1}`,
		Output:  []string{`{}`},
	}, transforms.Example{
		Summary: "nothing to exclude",
		Options: `exclude_fields = [pin]`,
		Input:   `{"a":1}`,
		Output:  []string{`{"a":1}`},
	}, transforms.Example{
		Summary: "a declared field is excluded",
		Options: `exclude_fields = [a]`,
		Fields:  `a = int, b = int`,
		Input:   `{"a":1}`,
		Output:  []string{`{"b":null}`},
	})
	testMistakes(t, filterSpec, []mistake{
		{``, "either this or exclude_fields"},
		{`include_fields = [id], exclude_fields = [name]`, "cannot be used together"},
		{`include_fields = [id, id]`, "made twice"},
		{`exclude_fields = [pin]`, `exclude_fields: there is no field "pin"`},
		{`exclude_fields = [id, name, day]`, "leaves no field"},
	})
}

func TestCopy(t *testing.T) {
	transformtest.Examples(t, copySpec, transforms.Example{
		Summary: "every copy reads the input",
		Options: `fields { a = b, b = a }`,
		Input:   `{"a":1,"b":2}`,
		Output:  []string{`{"a":2,"b":1}`},
	}, transforms.Example{
		Summary: "absent and null are copied as they are",
		Options: `fields { x = gone, y = nothing, old = gone }`,
		Input:   `{"nothing":null,"old":1}`,
		Output:  []string{`{"nothing":null,"y":null}`},
	})
	testMistakes(t, copySpec, []mistake{
		{``, "fields: must have at least one"},
		{`src_field = id`, "needs a dest_field"},
		{`dest_field = id`, "needs a src_field"},
		{`fields { a = id }, src_field = id, dest_field = b`, "cannot be used together"},
		{`fields { a = b }`, `fields.a: there is no field "b"`},
	})
}

func TestASchemaStaysOpenUntilItsFieldsAreListed(t *testing.T) {
	for name, c := range map[string]struct {
		job  *transformtest.Job
		open bool
	}{
		"FieldMapper":    {start(t, fieldMapperSpec, `field_mapper { a = b }`, ""), false},
		"include_fields": {start(t, filterSpec, `include_fields = [a]`, ""), false},
		"exclude_fields": {start(t, filterSpec, `exclude_fields = [a]`, ""), true},
		"Copy":           {start(t, copySpec, `fields { a = b }`, ""), true},
	} {
		if got := c.job.Output().Open(); got != c.open {
			t.Errorf("%s: open is %v, want %v", name, got, c.open)
		}
	}
}

func TestAFieldKeepsItsTypeWhenItMoves(t *testing.T) {
	for _, job := range []*transformtest.Job{
		start(t, fieldMapperSpec, `field_mapper { day = id }`, mistakeFields),
		start(t, copySpec, `fields { id = day }`, mistakeFields),
	} {
		if got := job.Output().Field(0); got.Name != "id" || got.Type.Kind != row.Date {
			t.Errorf("got %v, want id as a date", got)
		}
	}
}
