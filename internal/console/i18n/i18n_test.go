package i18n

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"slices"
	"testing"
)

func TestChoose(t *testing.T) {
	for _, c := range []struct {
		cookie, header string
		want           Language
	}{
		{"", "", English},
		{"", "de-DE,de;q=0.9", English},
		{"", "zh-CN,zh;q=0.9,en;q=0.8", Chinese},
		{"", "zh", Chinese},
		{"", "en-US,zh-CN;q=0.5", English},
		{"en", "zh-CN", English},
		{"zh-CN", "en-US", Chinese},
		{"<nonsense>", "zh-Hans-SG", Chinese},
	} {
		if got := Choose(c.cookie, c.header); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestArgumentsStayText(t *testing.T) {
	if got := English.Text("{0} of {1}", "{1}", "$1"); got != "{1} of $1" {
		t.Errorf("got %s", got)
	}
}

func TestMessages(t *testing.T) {
	for english, want := range map[string]string{
		"Sign out":              "退出登录",
		"5 min ago":             "5 分钟前",
		"the end of a sentence": "the end of a sentence",
		"The SINK stage has spent its max_error_records = 5. Every member exits.": "SINK 阶段已用完 max_error_records = 5。所有实例都将退出。",
		"5 min ago; nobody knows it": "5 分钟前；nobody knows it",
	} {
		if got := Chinese.Message(english); got != want {
			t.Errorf("%s: got %s, want %s", english, got, want)
		}
	}
}

func TestTranslationsHaveTheArgumentsOfTheirEnglish(t *testing.T) {
	numbers := func(text string) (found []string) {
		for _, place := range placeholder.FindAllStringSubmatch(text, -1) {
			found = append(found, place[1])
		}
		return found
	}
	for english, translated := range Chinese.Texts() {
		want := numbers(english)
		for i, number := range want {
			if number != string(rune('0'+i)) {
				t.Errorf("the arguments of %q are not in order", english)
			}
		}
		if got := slices.Compact(slices.Sorted(slices.Values(numbers(translated)))); !slices.Equal(got, want) {
			t.Errorf("%q has the arguments %v, and %q has %v", english, want, translated, got)
		}
	}
}

func TestNoTextHasTwoTranslations(t *testing.T) {
	names, err := fs.Glob(files, "*/*.json")
	if err != nil {
		t.Fatal(err)
	}
	seenIn := map[string]string{}
	for _, name := range names {
		var texts map[string]string
		content, err := files.ReadFile(name)
		if err := cmp.Or(err, json.Unmarshal(content, &texts)); err != nil {
			t.Fatal(err)
		}
		for english := range texts {
			if other := seenIn[english]; other != "" {
				t.Errorf("%q is in %s and in %s", english, other, name)
			}
			seenIn[english] = name
		}
	}
}
