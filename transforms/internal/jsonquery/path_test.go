package jsonquery

import (
	"errors"
	"strings"
	"testing"

	"github.com/spillway/spillway/row"
)

const order = "\uFEFF" + ` {
	"z": 1, "z": 1.10, "user-id": "u\u0031", "@type": "order", "1st": true, "a.b": null, "o'k": 2, "least": 2,
	"user": {"name": "Ann", "age": 30},
	"items": [
		{"id": 9007199254740992, "sku": "AB-1", "qty": 1, "tags": ["x", "y"]},
		{"id": 9007199254740993, "sku": "c]d", "qty": 2.0, "gift": null},
		{"id": 3, "sku": "ab-3", "qty": 3}
	]
} `

func selectFrom(t *testing.T, text string, path *Path) (string, error) {
	t.Helper()
	var document Document
	if err := document.Load(text); err != nil {
		t.Fatal(err)
	}
	value, err := path.Select(&document)
	return string(value.AppendJSON(nil)), err
}

func TestSelect(t *testing.T) {
	const missing = ""
	for text, want := range map[string]string{
		`$.z`:                    `1.10`,
		`user.name`:              `"Ann"`,
		`['user']["name"]`:       `"Ann"`,
		`$.['user'].name`:        `"Ann"`,
		`$.user`:                 `{"name":"Ann","age":30}`,
		`$.user-id`:              `"u1"`,
		`$.@type`:                `"order"`,
		`$.1st`:                  `true`,
		`$.o'k`:                  `2`,
		`$['a.b']`:               `null`,
		`$.items.[1].id`:         `9007199254740993`,
		`$.items[ -1 ].id`:       `3`,
		`$.items.length()`:       `3`,
		`$.user.size()`:          `2`,
		`$.z.length()`:           `null`,
		`$.user.*`:               `["Ann",30]`,
		`$..qty`:                 `[1,2.0,3]`,
		`$.items[:2].qty`:        `[1,2.0]`,
		`$.items[::-1].qty`:      `[3,2.0,1]`,
		`$.items[::0]`:           `[]`,
		`$.items[*].nope`:        `[]`,
		`$.nope`:                 missing,
		`$.nope[*]`:              missing,
		`$.items[3]`:             missing,
		`$.items[-4]`:            missing,
		`$.user[0]`:              missing,
		`$.user.name.initial`:    missing,
		`$.user[?(@.age>1)].age`: `[30]`,

		`$.items[?(@.id == 9007199254740993)].qty`:       `[2.0]`,
		`$.items[?(@.qty == 2)].qty`:                     `[2.0]`,
		`$.items[?(@.qty == '2')].qty`:                   `[]`,
		`$.items[?(@.qty >= $.least && @.qty != 3)].qty`: `[2.0]`,
		`$.items[?(@.sku == 'c]d' || @.qty<1.5)].qty`:    `[1,2.0]`,
		`$.items[?(@.gift == null)].qty`:                 `[2.0]`,
		`$.items[?(!@.tags)].qty`:                        `[2.0,3]`,
		`$.items[?(@.tags.length() == 2)].qty`:           `[1]`,
		`$.items[?(@.sku =~ /ab-\d/i)].qty`:              `[1,3]`,
		`$.items[?(@.sku =~ /ab/)].qty`:                  `[]`,
		`$.items[?(@.qty in [1, 3])].qty`:                `[1,3]`,
		`$.items[?(@.sku nin ['AB-1', 'c]d'])].qty`:      `[3]`,
		`$.items[?search(@.sku, 'b')].qty`:               `[3]`,
	} {
		path, err := Compile(text)
		if err != nil {
			t.Errorf("%s %v", text, err)
			continue
		}
		got, err := selectFrom(t, order, path)
		if errors.Is(err, ErrNotFound) {
			got = missing
		}
		if got != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	for text, says := range map[string]string{
		` `:                        "is empty",
		`$.`:                       "ends too soon",
		`$.a[0`:                    "ends too soon",
		`$.a b`:                    `from " b"`,
		`$[1 2]`:                   "is not a valid JSON path",
		`$.a.sum()`:                "calls sum()",
		`$.a.length().b`:           `from ".b"`,
		`$..a.length()`:            "selects several values",
		`$['a','b']`:               "ends with several names",
		`$[?(@.a subsetof ['x'])]`: `from "subsetof`,
		`$[?(@.* == 1)]`:           "is not a valid JSON path",
		`$[?(@.a =~ /(?=x)/)]`:     "has a pattern that uses a lookahead",
		`$[?(matches(@.a, 7))]`:    `from "matches`,
	} {
		if _, err := Compile(text); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", text, err, says)
		}
	}
}

func TestANestedRowAnswersToPositions(t *testing.T) {
	path, err := Compile(`$[1][0]`)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := selectFrom(t, `{"b":[7],"a":[8]}`, path.InRow([]row.Field{{Name: "a"}, {Name: "b"}})); got != "7" {
		t.Errorf("in a row: got %s, %v", got, err)
	}
	if got, err := selectFrom(t, `[[1],[2]]`, path); got != "2" {
		t.Errorf("afterwards in an array: got %s, %v", got, err)
	}
}

func FuzzSelectGivesValidJSON(f *testing.F) {
	f.Add(`$.items[?(@.qty in [1, 3] && @.sku =~ /a.*/i)].id`, order)
	f.Add(`$..[?(count(@.*) > $.least)][-1:]`, order)
	f.Fuzz(func(t *testing.T, text, json string) {
		var document Document
		path, err := Compile(text)
		if err != nil || document.Load(json) != nil {
			return
		}
		value, _ := path.Select(&document)
		if _, err := row.ParseJSON(string(value.AppendJSON(nil))); err != nil && !strings.Contains(err.Error(), "nesting") {
			t.Errorf("got %s: %v", value, err)
		}
	})
}
