package console

import (
	"io/fs"
	"regexp"
	"strconv"
	"testing"

	"github.com/spillway/spillway/internal/console/i18n"
)

// translated finds the texts of {{t "..."}}, (t "...") and t("..."), and the nouns of count.
var (
	translated = regexp.MustCompile(`(?:(?:[{(]|:= )t |\bt\()("(?:[^"\\]|\\.)*")`)
	counted    = regexp.MustCompile(`[{(]count [^"})]+"([^"]+)"`)
)

func TestEveryTextOfThePagesHasATranslation(t *testing.T) {
	names, err := fs.Glob(files, "*/*")
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{}
	for _, name := range names {
		content, err := files.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range translated.FindAllSubmatch(content, -1) {
			if text, err := strconv.Unquote(string(found[1])); err == nil {
				texts[text] = name
			}
		}
		for _, found := range counted.FindAllSubmatch(content, -1) {
			texts["{0} "+string(found[1])] = name
			texts["{0} "+string(found[1])+"s"] = name
		}
	}
	if len(texts) == 0 {
		t.Fatal("found no text")
	}
	for text, name := range texts {
		if i18n.Chinese.Texts()[text] == "" {
			t.Errorf("%s: %q has no Chinese", name, text)
		}
	}
}
