package builtin

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/transforms"
	"github.com/spillway/spillway/transforms/transformtest"
)

func defining(sqlType string) string {
	return fmt.Sprintf("columns = [{ column = id, type = %q }]", sqlType)
}

func TestASinkTypeIsATypeAndNothingMore(t *testing.T) {
	for _, sound := range []string{
		"INT", "decimal(10, 2) unsigned zerofill", "double precision", "character varying(20)[]",
		"timestamp(3) with time zone", "nvarchar(max)",
		"enum('new','on hold')", "varchar(9) CHARACTER SET ascii COLLATE ascii_bin", `text COLLATE "C"`, "public.citext",
		"interval day to second(3)",
	} {
		if got := start(t, defineSinkTypeSpec, defining(sound), mistakeFields).Output().Field(0).SinkType; got != sound {
			t.Errorf("got %q, want %q", got, sound)
		}
	}
	mistakes := []mistake{
		{"columns = []", "at least one"}, {"columns = [{ column = x, type = int }]", `no field "x"`},
		{"columns = [{ column = id, type = int }, { column = id, type = text }]", "twice"},
	}
	for _, unsound := range []string{
		"", "int); DROP TABLE t; --", "int, extra int", "int -- x", "int /* x */", "int # x", "int\n", "int default 1",
		"int references t", "int primary key",
		"check(0)", "unique", "int as (1)", "char(1", "enum('a''), b int')", `enum('a\')`, "enum('?')", "int collate \"a\"\"",
		strings.Repeat("a", 5000),
	} {
		mistakes = append(mistakes, mistake{defining(unsound), "a type and nothing more"})
	}
	testMistakes(t, defineSinkTypeSpec, mistakes)
}

func TestNoSinkTypeLeavesItsColumn(t *testing.T) {
	pieces := []string{
		"int",
		"enum",
		"(",
		")",
		"(1)",
		"('a')",
		"'",
		`"`,
		",",
		" ",
		";",
		"--",
		"/*",
		"#",
		`\`,
		" unsigned",
		" collate ",
		"[]",
		"`",
	}
	enclosed := regexp.MustCompile(`\((?:[\w ,]|'[^'\\]*')*\)|"\w+"`)
	plain := regexp.MustCompile(`^[\w \[\]]+$`)
	rapid.Check(t, func(t *rapid.T) {
		text := "int" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 4).Draw(t, "pieces"), "")
		_, err := transformtest.Start(defineSinkTypeSpec, defining(text), mistakeFields, transforms.Env{})
		if err == nil && !plain.MatchString(enclosed.ReplaceAllString(text, "")) {
			t.Fatalf("%q is taken", text)
		}
	})
}
