package transforms_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/transforms"
)

func noOptions(any) error { return nil }

func registryOf(t *testing.T, specs ...transforms.Spec[wordsOptions]) *transforms.Registry {
	t.Helper()
	registry := transforms.NewRegistry()
	for _, spec := range specs {
		if err := spec.Register(registry); err != nil {
			t.Fatal(err)
		}
	}
	return registry
}

func TestBuildGivesEachTransformItsOwnOptions(t *testing.T) {
	registry := registryOf(t, wordsSpec)
	first, err := registry.Build("WORDS", func(options any) error {
		options.(*wordsOptions).Field = "tags"
		return nil
	}, transforms.Env{})
	if err != nil || first != (words{Field: "tags"}) {
		t.Errorf("got %v, %v", first, err)
	}
	if second, err := registry.Build("words", noOptions, transforms.Env{}); err != nil || second != (words{}) {
		t.Errorf("the next one: got %v, %v", second, err)
	}
}

func TestBuildErrors(t *testing.T) {
	blame := &transforms.OptionError{Key: "field", Message: "is wrong"}
	registry := registryOf(
		t,
		wordsSpec,
		transforms.Spec[wordsOptions]{
			Name: "Refuses",
			New: func(options wordsOptions, env transforms.Env) (transforms.Transform, error) {
				env.Logger.Info("there is a logger even though Build was given none")
				return words(options), blame
			},
		},
		transforms.Spec[wordsOptions]{Name: "Empty", New: func(wordsOptions, transforms.Env) (transforms.Transform, error) {
			return nil, nil
		}},
	)

	if got, err := registry.Build("Refuses", noOptions, transforms.Env{}); got != nil || !errors.Is(err, blame) {
		t.Errorf("New's error: got %v, %v", got, err)
	}
	if _, err := registry.Build("Words", func(any) error { return blame }, transforms.Env{}); !errors.Is(err, blame) {
		t.Errorf("decode's error: got %v", err)
	}
	for name, says := range map[string]string{"Word": "Empty, Refuses, Words", "Empty": "neither a transform " +
		"nor an error"} {
		if _, err := registry.Build(name, noOptions, transforms.Env{}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", name, err, says)
		}
	}
}

func TestRegisterRefusesBadSpecs(t *testing.T) {
	registry := registryOf(t, wordsSpec)
	for _, spec := range []transforms.Spec[wordsOptions]{{New: wordsSpec.New}, {Name: "Other"},
		{Name: "words", New: wordsSpec.New}} {
		if spec.Register(registry) == nil {
			t.Errorf("%q was registered", spec.Name)
		}
	}
	if got := registry.Names(); !slices.Equal(got, []string{"Words"}) {
		t.Errorf("got the names %v", got)
	}
}
