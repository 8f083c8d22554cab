package javaregex

import (
	"regexp"
	"testing"
)

// FuzzCompile checks that no pattern or replacement panics, and that what matches whole also matches in part.
func FuzzCompile(f *testing.F) {
	f.Add(`(?i)(?<word>\p{Alpha}+)\h*[a-z&&[^e]]\Q.\E$`, `${word}\$$1`, "Tea x.")
	f.Add(`[\x{41}-\u005A\0101]{2,3}?|\R`, `$0`, "AB")
	f.Fuzz(func(t *testing.T, pattern, replacement, text string) {
		part, err := Compile(pattern)
		if err != nil {
			return
		}
		if whole, err := CompileWhole(pattern); err == nil && whole.MatchString(text) && !part.MatchString(text) {
			t.Errorf("%q matches all of %q but no part of it", pattern, text)
		}
		if template, err := Template(part,
			replacement); err == nil && !regexp.MustCompile(`[$\\]`).MatchString(replacement) &&
			template != replacement {
			t.Errorf("the plain replacement %q became %q", replacement, template)
		}
	})
}
