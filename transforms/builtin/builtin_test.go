package builtin

import (
	"bytes"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
	"github.com/spillway/spillway/transforms/transformtest"
)

// mistake is options that must stop a job at start, and a part of what it must say.
type mistake struct{ options, says string }

const mistakeFields = `id = int, name = string, day = date`

func testMistakes[C any](t *testing.T, spec transforms.Spec[C], mistakes []mistake) {
	t.Helper()
	for _, m := range mistakes {
		_, err := transformtest.Start(spec, m.options, mistakeFields, transforms.Env{})
		if err == nil || !strings.Contains(err.Error(), m.says) {
			t.Errorf("%s { %s }\n got %v\nwant an error with %q", spec.Name, m.options, err, m.says)
		}
	}
}

// fatalTester is what testing.T and rapid.T share.
type fatalTester interface {
	Fatalf(format string, args ...any)
}

func start[C any](t fatalTester, spec transforms.Spec[C], options, fields string) *transformtest.Job {
	job, err := transformtest.Start(spec, options, fields, transforms.Env{})
	if err != nil {
		t.Fatalf("%s { %s }: %v", spec.Name, options, err)
	}
	return job
}

func rejectionOf(t *testing.T, job *transformtest.Job, input string) *row.Rejection {
	t.Helper()
	rows, err := job.Run(t.Context(), input)
	rejection, ok := errors.AsType[*row.Rejection](err)
	if !ok {
		t.Fatalf("%s: got %s, %v; want a rejection", input, rows, err)
	}
	return rejection
}

func warningsOf[C any](t *testing.T, spec transforms.Spec[C], options string) string {
	t.Helper()
	var log bytes.Buffer
	_, err := transformtest.Start(spec, options, "", transforms.Env{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	if err != nil {
		t.Fatal(err)
	}
	return log.String()
}

func TestRegister(t *testing.T) {
	registry := transforms.NewRegistry()
	if err := Register(registry); err != nil {
		t.Fatal(err)
	}
	want := []string{
		"Copy",
		"DataValidator",
		"Deduplicate",
		"DefineSinkType",
		"Extract",
		"FieldEncrypt",
		"FieldMapper",
		"FieldRename",
		"Filter",
		"FilterRowKind",
		"JsonPath",
		"Lookup",
		"Metadata",
		"RegexExtract",
		"Replace",
		"RowKindExtractor",
		"RunningTotal",
		"Sequence",
		"Session",
		"Split",
		"Sql",
		"TableFilter",
		"TableMerge",
		"TableRename",
		"Wasm",
		"Window",
	}
	if got := registry.Names(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// orderChain returns a runner with every built-in, and a row that passes them all.
func orderChain(t testing.TB) (*chain.Runner, row.Row) {
	registry := transforms.NewRegistry()
	if err := Register(registry); err != nil {
		t.Fatal(err)
	}
	var links []chain.Link
	for _, block := range []struct{ name, options string }{
		{"JsonPath", `columns = [{ src_field = content, path = ["$.id", "$.user.name", "$.items[0].qty"],
			dest_field = [id, name, qty], dest_type = [bigint, string, int] }]`},
		{"Filter", `exclude_fields = [content]`},
		{"DataValidator", `field_rules = [{ field_name = qty, rule_type = RANGE, min_value = 1 }
			{ field_name = name, rule_type = LENGTH, max_length = 40 }]`},
		{"Replace", `replace_field = name, pattern = "_", replacement = " "`},
		{"Split", `split_field = name, separator = " ", output_fields = [first, last]`},
		{"Copy", `fields { ref = id }`},
		{"FieldMapper", `field_mapper { ref = ref, last = surname, qty = qty }`},
	} {
		transform, err := registry.Build(block.name, func(options any) error {
			node, err := hocon.Parse(block.name, []byte(block.options), nil)
			if err == nil {
				_, err = hocon.Decode(node, options)
			}
			return err
		}, transforms.Env{})
		if err != nil {
			t.Fatal(err)
		}
		links = append(links, chain.Link{Name: block.name, Transform: transform})
	}
	return chain.New(links), row.Row{
		Schema: row.NewSchema(row.Field{Name: "content", Type: stringType}),
		Values: []row.Value{row.StringValue(`{"id":1001,"user":{"name":"Ann Lee"},"items":[{"sku":"a","qty":2}]}`)},
	}
}

func TestACleanRowAllocatesNextToNothing(t *testing.T) {
	runner, in := orderChain(t)
	var out []row.Row
	allocations := testing.AllocsPerRun(1000, func() { out, _ = runner.Run(t.Context(), in, out[:0]) })
	want := []row.Value{row.IntValue(1001), row.StringValue("Lee"), row.IntValue(2)}
	if len(out) != 1 || !slices.Equal(out[0].Values, want) {
		t.Errorf("got %v, want one row of %v", out, want)
	}
	if allocations >= 1 {
		t.Errorf("a row takes %v allocations", allocations)
	}
}

func BenchmarkEveryBuiltIn(b *testing.B) {
	runner, in := orderChain(b)
	var out []row.Row
	b.ReportAllocs()
	for b.Loop() {
		out, _ = runner.Run(b.Context(), in, out[:0])
	}
}
