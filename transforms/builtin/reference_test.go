package builtin

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/transforms"
	"github.com/spillway/spillway/transforms/transformtest"
)

var update = flag.Bool("update", false, "rewrite the generated parts of docs/")

// declaration is a Spec, whatever its options.
type declaration struct {
	name, summary string
	options       reflect.Type
	examples      []transforms.Example
}

func declarations() (all []declaration) {
	for _, plugin := range specs {
		spec := reflect.ValueOf(plugin)
		examples, _ := reflect.TypeAssert[[]transforms.Example](spec.FieldByName("Examples"))
		all = append(
			all,
			declaration{
				spec.FieldByName("Name").String(),
				spec.FieldByName("Summary").String(),
				spec.FieldByName("New").Type().In(0),
				examples,
			},
		)
	}
	return all
}

func TestEveryTransformHasExamplesThatHold(t *testing.T) {
	registry := transforms.NewRegistry()
	if err := Register(registry); err != nil {
		t.Fatal(err)
	}
	for _, d := range declarations() {
		if d.name == wasmSpec.Name && len(d.examples) > 0 {
			continue // TestWasmExamples runs these, once it has built their module
		}
		t.Run(d.name, func(t *testing.T) {
			build := func(block transforms.Block, env transforms.Env) (transforms.Transform, error) {
				return registry.Build(d.name, block.Decode, env)
			}
			transformtest.Examples(t, transforms.Spec[transforms.Block]{Name: d.name, New: build, Examples: d.examples})
		})
	}
}

// generated is a part of a page that this test writes. It is named after a transform, or index.
var generated = regexp.MustCompile(`(?s)<!-- generated: (\w+) -->\n.*?<!-- end -->`)

func TestTheReferenceIsCurrent(t *testing.T) {
	paths, _ := filepath.Glob("../../docs/*.md")
	pages := map[string]string{}
	homes := map[string][]string{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(content)
		for _, part := range generated.FindAllStringSubmatch(pages[path], -1) {
			homes[part[1]] = append(homes[part[1]], filepath.Base(path))
		}
	}
	parts := map[string]string{"index": "| Transform | Does |\n|---|---|\n"}
	for _, d := range declarations() {
		if len(homes[d.name]) != 1 {
			t.Fatalf("one page needs the lines <!-- generated: %s --> and <!-- end -->; they are in %v", d.name, homes[d.name])
		}
		link := strings.TrimPrefix(homes[d.name][0], "transforms.md") + "#" + strings.ToLower(d.name)
		parts["index"] += fmt.Sprintf("| [%s](%s) | %s |\n", d.name, link, strings.TrimSuffix(d.summary, "."))
		parts[d.name] = d.summary + "\n\n| Option | Default | Meaning |\n|---|---|---|\n" +
			optionRows(t, d.options, "", map[reflect.Type]bool{}) + examplesOf(d)
	}
	for path, page := range pages {
		current := generated.ReplaceAllStringFunc(page, func(part string) string {
			name := generated.FindStringSubmatch(part)[1]
			return fmt.Sprintf("<!-- generated: %s -->\n%s<!-- end -->", name, parts[name])
		})
		switch {
		case current == page:
		case !*update:
			t.Errorf("%s is stale; run go test ./transforms/builtin -run Reference -update", path)
		default:
			if err := os.WriteFile(path, []byte(current), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// optionRows lists a struct's options, each followed by those of its entries. A struct that comes again is left out.
func optionRows(t *testing.T, options reflect.Type, prefix string, seen map[reflect.Type]bool) (rows string) {
	if options.Kind() != reflect.Struct || seen[options] {
		return ""
	}
	seen[options] = true
	for field := range options.Fields() {
		keys, isOption := field.Tag.Lookup("key")
		if !isOption {
			if field.Anonymous {
				rows += optionRows(t, field.Type, prefix, seen)
			}
			continue
		}
		if field.Tag.Get("help") == "" {
			t.Errorf("the option %s of %s has no help", keys, options)
		}
		rows += fmt.Sprintf("| %s`%s` | %s | %s |\n", prefix, strings.ReplaceAll(keys, ",", "`, `"), defaultOf(field),
			meaningOf(field.Tag))
		if field.Type.Kind() == reflect.Slice {
			rows += optionRows(t, field.Type.Elem(), prefix+"↳ ", seen)
		}
	}
	return rows
}

func defaultOf(field reflect.StructField) string {
	switch {
	case field.Tag.Get("required") == "true":
		return "required"
	case field.Type.Kind() == reflect.Bool:
		return cmp.Or(field.Tag.Get("default"), "false")
	}
	return field.Tag.Get("default")
}

// code is what a help text has of the job file's own words.
var code = regexp.MustCompile(
	`\w+ = (?:\[[^]]*\]|\S+)|"[^"]*"|\b[a-zA-Z]+(?:_[a-zA-Z]+)+\b|\b[a-z]+\.[a-z]+\b|\b[A-Z]{3,}(?: VIEW)?\b|\$\w+`,
)

var acronyms = []string{"HTTP", "ISO", "JSON", "SQL", "ASCII", "WASI"}

func meaningOf(tag reflect.StructTag) string {
	meaning := tag.Get("help")
	choices := strings.Split(tag.Get("enum"), ",")
	if choices[0] != "" &&
		!slices.Contains(
			strings.FieldsFunc(meaning, func(r rune) bool { return strings.ContainsRune(" ,;:", r) }), choices[0],
		) {
		meaning += ": " + strings.Join(choices[:len(choices)-1], ", ") + " or " + choices[len(choices)-1]
	}
	if most := tag.Get("max"); most != "" {
		meaning += "; at most " + most
	}
	meaning = code.ReplaceAllStringFunc(strings.ReplaceAll(meaning, "|", `\|`), func(word string) string {
		if slices.Contains(acronyms, word) {
			return word
		}
		return "`" + word + "`"
	})
	return strings.ToUpper(meaning[:1]) + meaning[1:]
}

// examplesOf shows the first example, and the first of the others in which a row is rejected.
func examplesOf(d declaration) string {
	var shown []string
	for i, example := range d.examples {
		if i == 0 || example.Rejection != "" && len(shown) == 1 {
			shown = append(shown, exampleOf(d.name, example))
		}
	}
	return "\n```hocon\n" + strings.Join(shown, "\n") + "```\n"
}

func exampleOf(name string, e transforms.Example) string {
	text := fmt.Sprintf("# %s\n%s { %s }\n", e.Summary, name, e.Options)
	text = strings.Replace(text, "{  }", "{}", 1)
	if strings.Contains(e.Options, "\n") {
		text = fmt.Sprintf("# %s\n%s {\n  %s\n}\n", e.Summary, name,
			strings.NewReplacer("\n\t\t", "\n  ", "\t", "  ").Replace(e.Options))
	}
	line := func(label string, parts ...string) {
		text += fmt.Sprintf("#   %-6s %s\n", label, strings.TrimSpace(strings.Join(parts, " ")))
	}
	if e.Fields != "" {
		line("fields", e.Fields)
	}
	for _, earlier := range e.Earlier {
		line("after", earlier)
	}
	line("in", e.Table, e.Input)
	for _, output := range e.Output {
		line("out", cmp.Or(e.OutputTable, e.Table), output)
	}
	if len(e.Output) == 0 {
		line("out", cmp.Or(e.Rejection, "nothing"))
	}
	return text
}
