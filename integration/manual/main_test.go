//go:build integration

package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func pages(t *testing.T) []string {
	paths, err := filepath.Glob("../../docs/*.md")
	must(t, err)
	return append(paths, "../../README.md", "../../README.zh-CN.md")
}

// generated parts come from the transforms' examples, which their own tests run.
var generated = regexp.MustCompile(`(?s)<!-- generated.*?<!-- end -->`)

// blocks returns a page's fenced texts in a language.
func blocks(t *testing.T, page, language string) (texts []string) {
	for _, after := range strings.Split(generated.ReplaceAllString(read(t, page), ""), "```"+language+"\n")[1:] {
		text, _, _ := strings.Cut(after, "```")
		texts = append(texts, text)
	}
	return texts
}

var (
	link    = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	noise   = regexp.MustCompile(`[^a-z0-9_ -]`)
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	t.Parallel()
	for _, page := range pages(t) {
		for _, parts := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if parts[1] != "" {
				target = filepath.Join(filepath.Dir(page), parts[1])
			}
			_, err := os.Stat(target)
			found := err == nil && parts[2] == ""
			if err == nil && !found {
				for _, title := range heading.FindAllStringSubmatch(read(t, target), -1) {
					found = found || strings.ReplaceAll(noise.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == parts[2]
				}
			}
			if !found {
				t.Errorf("%s: %s leads nowhere", page, parts[0])
			}
		}
	}
}

func TestEveryPageIsInTheIndex(t *testing.T) {
	t.Parallel()
	const index = "../../docs/README.md"
	for _, page := range pages(t) {
		if page != index && filepath.Dir(page) == filepath.Dir(index) {
			e2e.Contains(t, "the index", read(t, index), "]("+filepath.Base(page)+")")
		}
	}
}
