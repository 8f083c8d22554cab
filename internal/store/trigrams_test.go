package store

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAPartOfATextHasNoTrigramsOfItsOwn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		part := rapid.String().Draw(t, "part")
		whole := trigramsOf(rapid.String().Draw(t, "before") + part + rapid.String().Draw(t, "after"))
		for _, spelling := range []string{part, strings.ToLower(part), strings.ToUpper(part)} {
			for i, bits := range trigramsOf(spelling) {
				if whole[i]&bits != bits {
					t.Fatalf("a search for %q would pass over a letter that has %q", spelling, part)
				}
			}
		}
	})
}

func TestStoredTrigramsKeepTheirMeaning(t *testing.T) {
	want := trigrams{0, 805830656, 32, 9007199254740992, 512, 268435456, 0, 274911461376}
	if got := *trigramsOf("MÜLLER", "张三"); got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}
