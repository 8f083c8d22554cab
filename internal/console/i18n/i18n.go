// Package i18n translates the console. As with gettext, the key of each text is its English.
//
// A text has {0}, {1} and so on for its arguments. A translation writes {0:t} where the argument is itself translated.
package i18n

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/text/language"
)

// Language is a BCP 47 tag. Each but English has a folder of JSON files.
type Language string

// These are the console's languages.
const (
	English Language = "en"
	Chinese Language = "zh-CN"
)

// All lists the languages, with the default first.
var All = []Language{English, Chinese}

var matcher = language.NewMatcher([]language.Tag{language.English, language.SimplifiedChinese})

// Choose takes Accept-Language values, the most important first.
func Choose(wishes ...string) Language {
	_, index := language.MatchStrings(matcher, wishes...)
	return All[index]
}

//go:embed zh-CN
var files embed.FS

// catalog has one language's translations.
type catalog struct {
	texts map[string]string
	// patterns are the texts that have arguments, with the most exact first.
	patterns []pattern
}

type pattern struct {
	english string
	matches *regexp.Regexp
}

var catalogs = sync.OnceValue(func() map[Language]catalog {
	all := map[Language]catalog{}
	for _, l := range All {
		all[l] = readCatalog(l)
	}
	return all
})

var placeholder = regexp.MustCompile(`\{(\d)(:t)?}`)

// readCatalog panics, as the files are part of the program and a test reads them.
func readCatalog(l Language) catalog {
	c := catalog{texts: map[string]string{}}
	names, _ := fs.Glob(files, string(l)+"/*.json") // the pattern is valid
	for _, name := range names {
		content, err := files.ReadFile(name)
		if err := cmp.Or(err, json.Unmarshal(content, &c.texts)); err != nil {
			panic(fmt.Sprintf("%s: %v", name, err))
		}
	}
	for english, translated := range c.texts {
		if placeholder.MatchString(english) {
			c.patterns = append(c.patterns, newPattern(english, translated))
		}
	}
	slices.SortFunc(c.patterns, func(a, b pattern) int {
		return cmp.Or(len(b.english)-len(a.english), strings.Compare(a.english, b.english))
	})
	return c
}

// telltaleWords is how many words of its own a text needs before its arguments may be whole phrases. Otherwise
// "{0} of {1}" would match any sentence with "of" in it.
const telltaleWords = 4

// newPattern relies on the English having its arguments in order.
func newPattern(english, translated string) pattern {
	parts := placeholder.Split(english, -1)
	isTelltale := len(strings.Fields(strings.Join(parts, " "))) >= telltaleWords
	expression := `(?s)^` + regexp.QuoteMeta(parts[0])
	for i, part := range parts[1:] {
		argument := `(\S+)`
		if isTelltale || strings.Contains(translated, fmt.Sprintf("{%d:t}", i)) {
			argument = `(.+?)`
		}
		expression += argument + regexp.QuoteMeta(part)
	}
	return pattern{english, regexp.MustCompile(expression + `$`)}
}

// Texts returns all the translations, for the browser's scripts.
func (l Language) Texts() map[string]string { return catalogs()[l].texts }

// Text translates one of the console's own texts, and fills in its arguments.
func (l Language) Text(english string, arguments ...string) string {
	return l.Fill(cmp.Or(l.Texts()[english], english), arguments...)
}

// Fill puts arguments into a text that is already translated. A place that has no argument stays.
func (l Language) Fill(text string, arguments ...string) string {
	return placeholder.ReplaceAllStringFunc(text, func(place string) string {
		parts := placeholder.FindStringSubmatch(place)
		switch i, _ := strconv.Atoi(parts[1]); {
		case i >= len(arguments):
			return place
		case parts[2] != "":
			return l.Message(arguments[i])
		default:
			return arguments[i]
		}
	})
}

// longestMessage keeps the search for a pattern quick.
const longestMessage = 4000

// Message translates English that already has its arguments in it, such as a hint or the stored reason for a pause.
// Each clause that the catalog does not know stays as it is.
func (l Language) Message(english string) string {
	if l == English || english == "" || len(english) > longestMessage {
		return english
	}
	if translated, ok := l.Texts()[english]; ok {
		return translated
	}
	clauses := strings.Count(english, "; ")
	for _, p := range catalogs()[l].patterns {
		// An argument must not swallow a clause that has a translation of its own.
		if strings.Count(p.english, "; ") < clauses && !strings.Contains(l.Texts()[p.english], ":t}") {
			continue
		}
		if found := p.matches.FindStringSubmatch(english); found != nil {
			return l.Text(p.english, found[1:]...)
		}
	}
	if first, rest, ok := strings.Cut(english, "; "); ok {
		return l.Message(first) + l.Text("; ") + l.Message(rest)
	}
	// A clause may have been made into a sentence.
	if clause := strings.ToLower(english[:1]) + english[1:]; english[0] >= 'A' && english[0] <= 'Z' {
		if translated := l.Message(clause); translated != clause {
			return translated
		}
	}
	return english
}
