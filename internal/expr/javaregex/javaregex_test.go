package javaregex

import (
	"strings"
	"testing"
)

func TestWholeMatchesAsInJava(t *testing.T) {
	for _, c := range []struct{ pattern, matches, misses string }{
		{`a|ab`, "ab", "abc"},
		{`.`, "\v", "\r"},
		{`(?s).`, "\r", ""},
		{`(?s:.).`, "\ra", "\r\r"},
		{`((?s).).(?s)(?-s:.)`, "\raa", "\ra\r"},
		{`(?iu)é`, "É", "e"},
		{`\s\S`, "\va", "\v\v"},
		{`[\S\n]+`, "a\n", "a\v"},
		{`[\s-x]+`, "- x", "a"},
		{`\h\v\R`, "\u00a0\n\r\n", "\n\n\n"},
		{`\u00e9\uD83D\uDE00\x41\x{42}\0103\e\cA`, "é😀ABC\x1b\x01", ""},
		{`[\u4e00-\u9fa5]+`, "漢字", "kanji"},
		{`\Qa.[\E+\é`, "a.[[é", "ab[é"},
		{`[\Qa-c\E]`, "-", "b"},
		{`[a-c[x-z]]`, "y", "y]"},
		{`[^a[b]]`, "c", "b"},
		{`[[a]-c]`, "-", "b"},
		{`[[:alpha:]]`, ":", "b"},
		{`[]a]`, "]", "b"},
		{`\p{Alpha}\P{Digit}[\p{Punct}]`, "aé$", "éé$"},
		{`\p{IsHan}\p{Lu}\pL[\P{L}]`, "漢Éa1", "漢Éaa"},
		{`(?<word>\w+?){2,}`, "ab", "a"},
	} {
		expression, err := CompileWhole(c.pattern)
		if err != nil {
			t.Errorf("%s %v", c.pattern, err)
		} else if !expression.MatchString(c.matches) || expression.MatchString(c.misses) {
			t.Errorf("%s, run as %s, must match %q and not %q", c.pattern, expression, c.matches, c.misses)
		}
	}
}

func TestWhatGoCannotRunIsRefused(t *testing.T) {
	for pattern, says := range map[string]string{
		`a(?!b)`:      "lookahead",
		`(?<=a)b`:     "lookbehind",
		`(a)\12`:      "backreference",
		`\k<a>`:       "backreference",
		`a{2}+`:       "possessive",
		`(?>a)`:       "atomic",
		`(?iU)a`:      "the flag U",
		`(?x)a b`:     "the flag x",
		`[a-z&&[^b]]`: "intersection",
		`[a[^b]]`:     "negated class",
		`\p{InGreek}`: `\p{InGreek}`,
		`a\Z`:         `\Z`,
		`a)(b`:        "without its (",
		`(a`:          "without its )",
		`[a`:          "without its ]",
		`a\`:          "ends with a backslash",
		`a{1001}`:     "invalid repeat count",
	} {
		if _, err := CompileWhole(pattern); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", pattern, err, says)
		}
	}
}

func TestTemplate(t *testing.T) {
	expression, err := Compile(`(a)(?<second>b)(c)?`)
	if err != nil {
		t.Fatal(err)
	}
	for replacement, want := range map[string]string{
		`$2$1x`: "bax", `$10`: "a0", `$01`: "a", `[$0$3]`: "[ab]", `${second}é`: "bé", `\$1\\\n`: `$1\n`,
	} {
		template, err := Template(expression, replacement)
		if got := expression.ReplaceAllString("ab", template); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", replacement, got, err, want)
		}
	}
	for replacement, says := range map[string]string{
		`$4`: "group 4", `${third}`: `named "third"`, `${second`: "without its }", `5$`: "names no group", `a\`: "backslash",
	} {
		if _, err := Template(expression, replacement); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", replacement, err, says)
		}
	}
}
