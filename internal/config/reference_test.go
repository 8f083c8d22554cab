package config

import (
	"cmp"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the generated parts of docs/")

// generatedKeys is a part of a page that lists the options of some structs, each perhaps after the name of its block.
var generatedKeys = regexp.MustCompile(`(?s)<!-- generated keys: ([\w. ]+) -->\n.*?<!-- end -->`)

func TestTheReferenceIsCurrent(t *testing.T) {
	structs := declaredStructs(t)
	for _, path := range []string{"job-file.md", "formats.md", "table-options.md", "from-kafka-connect.md"} {
		path = filepath.Join("../../docs", path)
		page, err := os.ReadFile(path)
		if err != nil || !generatedKeys.Match(page) {
			t.Fatalf("%s has no generated part: %v", path, err)
		}
		current := generatedKeys.ReplaceAllStringFunc(string(page), func(part string) string {
			names := generatedKeys.FindStringSubmatch(part)[1]
			return fmt.Sprintf("<!-- generated keys: %s -->\n%s<!-- end -->", names, keyTable(t, structs, strings.Fields(names)))
		})
		switch {
		case current == string(page):
		case !*update:
			t.Errorf("%s is stale; run go test ./internal/config -run Reference -update", path)
		default:
			if err := os.WriteFile(path, []byte(current), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func declaredStructs(t *testing.T) map[string]*ast.StructType {
	structs := map[string]*ast.StructType{}
	paths, _ := filepath.Glob("*.go")
	paths = append(paths, "../db/drivers/options.go")
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.TypeSpec); ok {
				structs[spec.Name.Name], _ = spec.Type.(*ast.StructType)
			}
		}
	}
	return structs
}

// keyTable takes an option's meaning from its comment, which may end by telling a default that its tag cannot.
func keyTable(t *testing.T, structs map[string]*ast.StructType, names []string) string {
	table := "| Key | Default | Meaning |\n|---|---|---|\n"
	var idle []string
	for _, name := range names {
		block := name[:strings.LastIndex(name, ".")+1]
		for _, field := range structs[name[len(block):]].Fields.List {
			if field.Tag == nil {
				continue
			}
			tag := reflect.StructTag(strings.Trim(field.Tag.Value, "`"))
			kind := fmt.Sprint(field.Type)
			keys := "`" + block + strings.ReplaceAll(tag.Get("key"), ",", "`, `"+block) + "`"
			meaning, told, _ := strings.Cut(strings.TrimSuffix(strings.Join(strings.Fields(field.Doc.Text()), " "), "."),
				". Default: ")
			switch {
			case slices.Contains(names, tag.Get("key")+"."+kind):
			case meaning == "":
				t.Errorf("the option %s of %s has no comment", keys, name)
			case strings.HasPrefix(meaning, "No effect"):
				idle = append(idle, keys)
			default:
				fallback := cmp.Or(told, defaultOf(tag, kind))
				table += fmt.Sprintf("| %s | %s | %s%s |\n", keys, fallback, meaning, otherChoices(tag, fallback+meaning))
			}
		}
	}
	if idle != nil {
		table += "\nAccepted without effect: " + strings.Join(idle, ", ") + ".\n"
	}
	return table
}

func defaultOf(tag reflect.StructTag, kind string) string {
	switch {
	case tag.Get("required") == "true":
		return "required"
	case kind == "bool":
		return "`" + cmp.Or(tag.Get("default"), "false") + "`"
	case tag.Get("default") != "":
		return "`" + tag.Get("default") + "`"
	}
	return ""
}

// otherChoices lists an option's values, unless its row has them all.
func otherChoices(tag reflect.StructTag, said string) string {
	choices := strings.Split(tag.Get("enum"), ",")
	if choices[0] == "" ||
		!slices.ContainsFunc(choices, func(choice string) bool { return !strings.Contains(said, "`"+choice+"`") }) {
		return ""
	}
	return ". One of `" + strings.Join(choices, "`, `") + "`"
}
