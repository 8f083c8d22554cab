package hocon

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"
)

// render writes a tree on one line, with strings alone in quotes.
func render(n *Node) string {
	parts := make([]string, len(n.Children))
	for i, child := range n.Children {
		parts[i] = render(child)
		if n.Kind == Object {
			parts[i] = child.Key + "=" + parts[i]
		}
	}
	switch n.Kind {
	case Object:
		return "{" + strings.Join(parts, " ") + "}"
	case List:
		return "[" + strings.Join(parts, " ") + "]"
	case String:
		return strconv.Quote(n.Text)
	default:
		return n.Text
	}
}

func mustParse(t *testing.T, text string) *Node {
	t.Helper()
	root, err := Parse("job.conf", []byte(text), map[string]string{"ids": `[1, "b,c"]`})
	if err != nil {
		t.Fatal(err)
	}
	return root
}

var readable = []struct{ name, text, want string }{
	{"empty", "", `{}`},
	{"scalars", "a = 1, b: -1.5e+3\nc = true\nd = null\ne = x\nf = 10s", `{a=1 b=-1.5e+3 c=true d=null e="x" f="10s"}`},
	{"order", "z = 1, a = 2, z = 3", `{z=3 a=2}`},
	{"dots", "start_mode = timestamp\nstart_mode.timestamp = 5", `{start_mode="timestamp" start_mode.timestamp=5}`},
	{"arrows", `a->b = 1, a -> "c" = 2, "d->e" = 3`, `{a={b=1 c=2} d->e=3}`},
	{"key with spaces", "first name = 1", `{first name=1}`},
	{"comments", "# one\na = 1 // two\nb = x # three\nc = 2#four\nd = \"#//\"#five", `{a=1 b="x" c=2 d="#//"}`},
	{"comment in another encoding", "# \xd6\xd0\xce\xc4\na = 1", `{a=1}`},
	{"brace on the next line", "a =\n{ b = 1 }\nc\n{ d =\n 2 }", `{a={b=1} c={d=2}}`},
	{"escapes", `a = "\t\"\\\u00e9\ud83d\ude00"`, `{a="\t\"\\é😀"}`},
	{"triple quotes", "a = \"\"\"x\\d\n\"y\"\"\"\"", `{a="x\\d\n\"y\""}`},
	{"curly quotes inside quotes", `a = "“x”"`, `{a="“x”"}`},
	{"concatenation", `a = one  "two" 3  , b = array<string>`, `{a="one  two 3" b="array<string>"}`},
	{
		"lists",
		"a = [1, 2,]\nb = [\n{x = 1}\n{x = 2}\n]\nc = [1] [2]\nc += 3\nd += 4",
		`{a=[1 2] b=[{x=1} {x=2}] c=[1 2 3] d=[4]}`,
	},
	{"merging", "a { x = 1, y { p = 1 } }\na { y { q = 2 }, x = 3 }", `{a={x=3 y={p=1 q=2}}}`},
	{"null stops a merge", "a { x = 1 }\na = null\na { y = 2 }", `{a={y=2}}`},
	{"spaces of all sorts", "\ufeffa\u00a0=\t1\u200b\r\nb\u3000= 2\rc = \"\"\"x\r\ny\"\"\"", `{a=1 b=2 c="x\ny"}`},
	{
		"plugin blocks", "transform { Copy { a = 1 }, Filter {}, Copy { b = 2 }, X { plugin_name = Split } }",
		`{transform=[{plugin_name="Copy" a=1} {plugin_name="Filter"} {plugin_name="Copy" b=2} {plugin_name="Split"}]}`,
	},
	{"repeated section", "sink { A {} }\nsink->A { x = 1 }", `{sink=[{plugin_name="A"} {plugin_name="A" x=1}]}`},
	{"inner sink merges", "env { sink { a = 1 }, sink { b = 2 } }", `{env={sink={a=1 b=2}}}`},
	{
		"JSON",
		`{"sink": [{"a": {"x": 1}, "plugin_name": "A", "a": {"y": null}}]}`,
		`{sink=[{plugin_name="A" a={x=1 y=null}}]}`,
	},
	{"JSON with one plugin", `{"sink": {"plugin_name": "A", "x": 1}}`, `{sink=[{plugin_name="A" x=1}]}`},
	{"forward reference", "a = ${b}\nb = 5", `{a=5 b=5}`},
	{"neighbour", "e { j.n = x, t = ${e->j.n}.dlq, u = ${e.j.n} }", `{e={j.n="x" t="x.dlq" u="x"}}`},
	{"shared block", "db { u = 1 }\nsink { A = ${db} { t = 2 } }", `{db={u=1} sink=[{plugin_name="A" u=1 t=2}]}`},
	{"block over a reference", "b { x = 1 }\na = ${b}\na { y = ${a->x} }", `{b={x=1} a={x=1 y=1}}`},
	{"self reference", "a = x\na = ${a}y", `{a="xy"}`},
	{"optional", "a = 1\na = ${?UNSET}\nb = ${?UNSET}\nc = [${?UNSET}]\nd = x${?UNSET}", `{a=1 c=[] d="x"}`},
	{"file before environment", "BOTH = file\na = ${BOTH}", `{BOTH="file" a="file"}`},
	{"environment before -i", "a = ${BOTH}\nb = ${ENV_ONLY}\nc = ${given}", `{a="env" b="${given}" c="cli"}`},
	{"own name from the environment", "BOTH = ${BOTH}", `{BOTH="env"}`},
	{
		"in quotes",
		`a = "${BOTH}/${ENV_ONLY}/${given:d}/${empty: d }/${empty}/${unset:}"`,
		`{a="cli/${ENV_ONLY}/cli/d/${empty}/"}`,
	},
	{"default with a URL", `a = "${u:jdbc:mysql://h/db}", b = ${u:5}`, `{a="jdbc:mysql://h/db" b="5"}`},
	{
		"placeholders",
		`a = "${table_name:t}_${field:kind}", b = ${table_name}_x`,
		`{a="${table_name:t}_${field:kind}" b="${table_name}_x"}`,
	},
}

func TestParse(t *testing.T) {
	t.Setenv("BOTH", "env")
	t.Setenv("ENV_ONLY", "${given}")
	vars := map[string]string{"BOTH": "cli", "given": "cli", "empty": ""}
	for _, c := range readable {
		t.Run(c.name, func(t *testing.T) {
			root, err := Parse("job.conf", []byte(c.text), vars)
			if err != nil {
				t.Fatal(err)
			}
			if got := render(root); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestUTF16(t *testing.T) {
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		for _, mark := range []string{"", "\ufeff"} {
			var text []byte
			for _, unit := range utf16.Encode([]rune(mark + "a = \"中😀\"\r\n")) {
				text = order.AppendUint16(text, unit)
			}
			if mark == "" {
				_, err := Parse("job.conf", text, nil)
				if err == nil || !strings.Contains(err.Error(), "no byte order mark") {
					t.Errorf("%v with no mark: got %v", order, err)
				}
			} else if got := render(mustParse(t, string(text))); got != `{a="中😀"}` {
				t.Errorf("%v with mark %q: got %s", order, mark, got)
			}
		}
	}
}

var syntaxErrors = []struct{ text, want string }{
	{"a {\n b = 1\n", "job.conf:1: a: this { is never closed"},
	{"a = 1\n}", "job.conf:2: this } closes nothing"},
	{"{ a = 1 } b = 2", "more after the closing }"},
	{"a { b = [1, 2 }", "a.b: this [ is never closed"},
	{"a = [1,,2]", "expected a value"},
	{"\r\n\r\na = \"x\r\n", "job.conf:3: a: a quote is not closed"},
	{`a = """x`, "triple quotes are never closed"},
	{`a = "\d+"`, `write \\ for a backslash`},
	{"a = “x”", "curly quotes"},
	{"a = \"x”", "curly quotes"},
	{"a = 'x y'", "single quotes cannot enclose a text"},
	{
		"s { url = jdbc:mysql://h/db }",
		"s.url: an unquoted value cannot have : in it; put the whole value in double quotes",
	},
	{"a = localhost:9092", "double quotes"},
	{"a = x//y", "would cut this value short"},
	{"a = x#y", "would cut this value short"},
	{"password = 123#4", "would cut this value short"},
	{"a = decimal(10,2)\nb = 1", "job.conf:1: expected = or { after a key"},
	{"a = 1 b = 2", "a comma before the next key"},
	{"a { } b { }", "more after the closing bracket"},
	{"a =\nb = 1", "job.conf:1: a: has no value"},
	{"a = x { b = 1 }", "cannot be joined"},
	{"a = 1\na += 2", "+= adds to a list"},
	{"= 1", "expected a key"},
	{"a = \"\xff\"", "not UTF-8"},
	{"ab\x00", "not a text file"},
	{"\na = ${UNSET}", "job.conf:2: a: the variable UNSET is not set"},
	{"a = ${b}\nb = ${a}", "depends on itself"},
	{"a = ${b", "never closed"},
	{"a = ${}", "needs a name"},
	{"source = 5", "must hold plugin blocks"},
	{"source {\n topic = t }", "job.conf:2: source: expected a plugin's block"},
	{`{"sink": [{"url": "x"}]}`, "plugin_name"},
	{`include url("http://example.invalid/a.conf")`, "only a local file"},
	{"a = " + strings.Repeat("[", 100), "nested more than 64 deep"},
	{strings.Repeat("a->", 100) + "a = 1", "nested more than 64 deep"},
	{"a = x\n" + strings.Repeat("a = ${a}${a}\n", 60), "variables expand to more than"},
	{"a = [1]\n" + strings.Repeat("a = [${a}, ${a}]\n", 60), "variables expand to more than"},
	{"a = x\n" + strings.Repeat("a = ${a}\n", 2000), "depend on one another"},
}

func TestParseErrors(t *testing.T) {
	for _, c := range syntaxErrors {
		_, err := Parse("job.conf", []byte(c.text), nil)
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %q", c.text, err, c.want)
		}
	}
	if _, err := Parse("job.conf", []byte(strings.Repeat(" ", maxBytes+1)), nil); err == nil {
		t.Error("an oversized file was read")
	}
}

func TestMessagesKeepPasswords(t *testing.T) {
	for _, text := range []string{
		`password = "hunter2`, `password = hunter2!`, `password = “hunter2”`, `password hunter2`, `password = "\hunter2"`,
		`password = a,hunter2`, `password = a,hunter2=b`, `password = a,b=c,hunter2=d`, `password = a${hunter2}`,
		`password "hunter2" n = 1`, `password"hunter2" = 1`, `passwordhunter2 = 1`, `password { hunter2 = @ }`,
		`url = jdbc:mysql://u:hunter2@h/db`, `"jdbc:mysql://u:hunter2@h/db" = 1`, `n = "1 password = hunter2"`,
	} {
		root, err := Parse("job.conf", []byte(text), nil)
		var warnings []*Error
		if err == nil {
			warnings, err = Decode(root, &struct {
				N int `key:"n"`
			}{})
		}
		if said := fmt.Sprint(warnings, err); strings.Contains(said, "hunter2") || !strings.Contains(said, "job.conf:1") {
			t.Errorf("%s: said %s", text, said)
		}
	}
}

func TestInclude(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{
		"sub/db.conf": "user = etl\ninclude \"more\"", "sub/more.json": `{"owner": ${user}}`, "kafka.conf": "Kafka { x = 1 }",
		"bad.conf": "\n\na = @", "a.conf": `include "b.conf"`, "b.conf": `include "sub/../a.conf"`, "empty.conf": "",
	} {
		path := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct{ text, want string }{
		{"db { user = x, include \"sub/db.conf\"\n n = 1 }", `{db={user="etl" owner="etl" n=1}}`},
		{"source { include " +
			"required(file(\"kafka.conf\"))\n Kafka {} }", `{source=[{plugin_name="Kafka" x=1} {plugin_name="Kafka"}]}`},
		{"include = 1, include_fields = [a]", `{include=1 include_fields=["a"]}`},
		{`include "nowhere.conf"`, "nowhere.conf does not exist"},
		{`include required("nowhere.conf")`, "cannot include"},
		{`include "sub"`, "not a regular file"},
		{`include "bad.conf"`, "bad.conf:3: a:"},
		{`include "a.conf"`, "a.conf includes itself"},
		{strings.Repeat("include \"empty.conf\"\n", 300), "at most 256 files"},
	} {
		root, err := Parse(filepath.Join(folder, "job.conf"), []byte(c.text), nil)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(render(root), root.Warnings)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%.40q: got %s, want %s", c.text, got, c.want)
		}
	}
}

func TestParseVariables(t *testing.T) {
	got, err := ParseVariables([]string{`a=1,b="x,y", c=[1,2]`, "d=p=q", "a=", `e=it"s`})
	want := map[string]string{"a": "", "b": "x,y", "c": "[1,2]", "d": "p=q", "e": `it"s`}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, argument := range []string{"password=a,hunter2", "=hunter2", "table_name=hunter2", "field=hunter2"} {
		if _, err := ParseVariables([]string{argument}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", argument, err)
		}
	}
}

func TestFindingNodes(t *testing.T) {
	root := mustParse(
		t,
		"a { b = nested, c { d.e = 1 } }\na.b = literal\nrules = [\n{ x = 1 }\n{ x = 2,\n y = null }]\nsink { Jdbc "+
			"{ u = 1 } }",
	)
	for key, want := range map[string]string{"a.b": "literal", "a->b": "nested", "a.c.d.e": "1"} {
		if got := root.Get("missing", key); got == nil || got.Text != want {
			t.Errorf("Get(%s) = %v, want %s", key, got, want)
		}
	}
	for path, want := range map[string]string{
		"rules[1].y": "job.conf:6 rules[1].y", "rules[0].z": "job.conf:4 rules[0]", "sink[0].u": "job.conf:7 sink.Jdbc.u",
		"no": "job.conf:1 ",
	} {
		if found := root.Locate(path); found.String()+" "+found.Path != want {
			t.Errorf("Locate(%s) = %s %s, want %s", path, found, found.Path, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range readable {
		f.Add([]byte(c.text))
	}
	for _, c := range syntaxErrors {
		if len(c.text) < 100 {
			f.Add([]byte(c.text))
		}
	}
	file := filepath.Join(f.TempDir(), "job.conf")
	f.Fuzz(func(t *testing.T, text []byte) {
		if normal, _ := normalize(text); strings.Contains(normal, "include") {
			return // An include could name any file of the machine; TestInclude covers them.
		}
		root, err := Parse(file, text, map[string]string{"given": "[a,b]"})
		if err == nil {
			_, err = Decode(root, &settings{})
		}
		if mistake, ok := errors.AsType[*Error](err); err != nil && (!ok || mistake.File != file || mistake.Message == "") {
			t.Fatalf("an error without a place or a message: %#v", err)
		}
	})
}
