package console

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/console/i18n"
)

// sourceTexts has the constant texts of some Go files.
type sourceTexts struct {
	constants map[string]ast.Expr
	calls     []*ast.CallExpr
}

func readSource(t *testing.T, paths ...string) sourceTexts {
	t.Helper()
	s := sourceTexts{constants: map[string]ast.Expr{}}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
				s.constants[spec.Names[0].Name] = spec.Values[0]
			} else if call, ok := node.(*ast.CallExpr); ok {
				s.calls = append(s.calls, call)
			}
		}
	}
	return s
}

// text is empty for what is not a constant text.
func (s sourceTexts) text(expression ast.Expr) (text string) {
	switch e := expression.(type) {
	case *ast.BasicLit:
		text, _ = strconv.Unquote(e.Value)
	case *ast.BinaryExpr:
		text = s.text(e.X) + s.text(e.Y)
	case *ast.Ident:
		text = s.text(s.constants[e.Name])
	}
	return text
}

// givenTo returns the first arguments of the calls of some functions.
func (s sourceTexts) givenTo(functions ...string) (texts []string) {
	for _, call := range s.calls {
		if slices.Contains(functions, types.ExprString(call.Fun)) && s.text(call.Args[0]) != "" {
			texts = append(texts, s.text(call.Args[0]))
		}
	}
	return texts
}

var (
	// englishWords are two in a row. A translation keeps single ones, such as the name of a key.
	englishWords = regexp.MustCompile(`\b[a-z]{2,} [a-z]{2,}\b`)
	flagName     = regexp.MustCompile(`--[a-z]`)
)

func expectChinese(t *testing.T, english, translated string) {
	t.Helper()
	if translated == english || englishWords.MatchString(translated) {
		t.Errorf("%q is not translated whole: %q", english, translated)
	}
	if flagName.MatchString(english) {
		t.Errorf("%q names a flag of the command line", english)
	}
}

func TestEveryHintIsTranslatedWhole(t *testing.T) {
	texts := readSource(t, "../../dlq/hint.go").givenTo("newHint", "withValue")
	if len(texts) < 20 {
		t.Fatalf("found only %d hints", len(texts))
	}
	for _, text := range texts {
		// A value stays as it is, even if it looks like a text of the catalog, or has several clauses or backticks.
		const value = "Table; `pending`"
		hint := dlq.Hint{Sentences: []dlq.Sentence{{Text: text, Values: []string{value, "1", "2"}}}}
		translated := ""
		for _, span := range translateHint(i18n.Chinese, hint) {
			translated += span.Text
		}
		expectChinese(t, hint.String(), translated)
		if strings.Contains(text, "{0}") && !strings.Contains(translated, value) {
			t.Errorf("%q has lost its value", translated)
		}
	}
}

func TestEveryRefusalOfAnActionIsTranslatedWhole(t *testing.T) {
	verb := regexp.MustCompile(`%[sdqv]`)
	source := readSource(t, "../../dlq/action.go", "../../dlq/settle.go", "../../dlq/page.go", "../replay/replay.go",
		"../replay/assignment.go", "../replay/fields.go", "../replay/patch.go", "../replay/payload.go")
	texts := source.givenTo("usage.Errorf")
	obstacles := readSource(t, "../replay/screen.go", "../replay/truncated.go", "../../dlq/message.go")
	for name, value := range obstacles.constants {
		// needsForce ends a row's own error, which stays as it is.
		if text := obstacles.text(value); text != "" && name != "needsForce" {
			texts = append(texts, text)
		}
	}
	if len(texts) < 20 {
		t.Fatalf("found only %d refusals", len(texts))
	}
	for _, text := range texts {
		english := verb.ReplaceAllString(text, "7")
		expectChinese(t, english, i18n.Chinese.Message(english))
	}
}

func TestEverySummaryIsTranslatedWhole(t *testing.T) {
	for _, action := range []string{dlq.ActionReplay, dlq.ActionIgnore, dlq.ActionPurge, dlq.ActionErase, dlq.ActionExport} {
		for choice := range int64(32) {
			r := dlq.Result{Action: action, Cancelled: choice&1 != 0, DryRun: choice&2 != 0 && action == dlq.ActionReplay}
			r.Tally = dlq.Tally{Done: 1200, Selected: 1200 + choice&4, Skipped: choice & 8}
			if action != dlq.ActionExport {
				r.LeftAlone = choice & 16
			}
			expectChinese(t, r.Summary(), i18n.Chinese.Message(r.Summary()))
		}
	}
}
