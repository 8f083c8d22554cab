package config

import (
	"strings"
	"testing"
)

func TestMistakesInTableOptions(t *testing.T) {
	const (
		declared = "schema { fields { id = int, email = string } }"
		events   = "format = debezium_json"
	)
	for _, c := range []struct{ env, source, sink, blocks, want string }{
		{blocks: "{ exclude = true }", want: "table_options[0].match: is required"},
		{blocks: "in", want: "must be a block"},
		{blocks: `{ match = "*" }`, want: "it is a regular expression"},
		{blocks: `{ match = "" }`, want: "must not be empty"},
		{blocks: "{ match = in, mask_field = [email] }", want: "did you mean mask_fields"},
		{blocks: "{ match = in, write_mode = SOFT }", want: "must be one of MIRROR"},
		{blocks: "{ match = in, include = true, exclude = true }", want: "contradicts include"},
		{blocks: `{ match = in, table = "${tabel_name}" }`, want: "${variable} that is not set"},
		{blocks: `{ match = in, table = "${field:kind}" }`, want: "cannot be chosen by a field"},
		{blocks: `{ match = in, table = "a.b.c" }`, want: "must be table or database.table"},
		{blocks: "{ match = inn, mask_fields = [email] }", want: "matches no table that reaches this sink"},
		{blocks: "{ match = in, schema = s }", sink: `url = "jdbc:sqlite:a.db"`, want: "has no schemas"},
		{blocks: "{ match = in }", sink: "tables = [t]", want: "cannot be used together with tables"},
		{blocks: "{ match = in }", sink: `query = "CALL p(?)"`, want: "the sink has a query"},
		{blocks: "{ match = in, mask_fields = [emial] }", source: declared, want: "did you mean email"},
		{blocks: "{ match = in, primary_keys = [di] }", source: declared, want: `there is no field "di"`},
		{blocks: "{ match = in, mask_fields = [ID] }", sink: "primary_keys = [id]", want: "mask_fields: lists id"},
		{
			blocks: `{ match = in, ignore_fields = [a] }, { match = ".*", primary_keys = [a] }`,
			want:   "ignore_fields: lists a, which is in the key",
		},
		{blocks: "{ match = u, primary_keys = [a], mask_fields = [a] }", source: events, want: "which is in the key"},
		{blocks: "{ match = u, mask_fields = [v] }", source: events, sink: "version_field = v", want: "the version_field"},
		{blocks: "{ match = u, write_mode = HISTORY }", source: events, sink: "version_field = v", want: "cannot apply"},
		{
			blocks: "{ match = a, write_mode = HISTORY }", source: `topic = "a,b"`,
			want: "source tables with different write modes to the same table, t",
		},
		{
			blocks: "{ match = in, mask_fields = [email] }", env: "error_handler { mode = ROUTE, dlq.topic = letters }",
			want: "any field that table_options encrypts, masks or drops",
		},
	} {
		sink := "table_options = [" + c.blocks + "], " + c.sink
		expectOneMistake(t, file{env: c.env, source: c.source, sink: sink}.String(), c.want)
	}
}

func TestABlockThatMatchesNoTableIsWarnedOf(t *testing.T) {
	job := mustParse(t, file{sink: "table_options = [{ match = inn, exclude = true }]"})
	if warnings := strings.Join(job.Warnings, "\n"); !strings.Contains(warnings, "the tables here are in") {
		t.Errorf("got the warnings %q", warnings)
	}
}
