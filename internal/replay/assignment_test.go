package replay

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/internal/db"
)

func TestAnAssignmentIsReadAsPeopleTypeIt(t *testing.T) {
	for text, want := range map[string]string{
		`country=DE`:         `country "DE"`,
		` country = DE `:     `country "DE"`,
		"country=DE\r":       `country "DE"`,
		`country='DE'`:       `country "DE"`,
		`country = " DE"`:    `country " DE"`,
		`name='O''Brien'`:    `name "O'Brien"`,
		`name=O'Brien`:       `name "O'Brien"`,
		`city='s-Gravenhage`: `city "'s-Gravenhage"`,
		`zip=01234`:          `zip "01234"`,
		`zip='7'`:            `zip "7"`,
		`qty = 7`:            `qty 7`,
		`note=null`:          `note null`,
		`note='NULL'`:        `note "NULL"`,
		`note=`:              `note ""`,
		`url=a?b=c`:          `url "a?b=c"`,
		`"a=b" = 1`:          `a=b 1`,
	} {
		a, err := parseAssignment(text)
		if got := a.field + " " + string(a.value.AppendJSON(nil)); err != nil || got != want {
			t.Errorf("%s: got %s (%v), want %s", text, got, err, want)
		}
	}
}

func TestAnAssignmentWithTwoReadingsIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`country`: "field=value", `=DE`: "field=value", `note=NULL`: "a null or a text", `country=“DE”`: "quotes",
		`country=‘DE’`: "quotes", `a='x', b='y'`: "quotes", `path="C:\x"`: "quotes",
	} {
		if _, err := parseAssignment(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error about %s", text, err, want)
		}
	}
}

func TestAnyTextCanBeSetInQuotes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Filter(db.IsStorable).Draw(t, "text")
		asJSON, _ := json.Marshal(text)
		for _, spelled := range []string{string(asJSON), "'" + strings.ReplaceAll(text, "'", "''") + "'"} {
			if a, err := parseAssignment("note = " + spelled); err != nil || a.value.Text() != text {
				t.Fatalf("%s: got %q (%v)", spelled, a.value.Text(), err)
			}
		}
	})
}
