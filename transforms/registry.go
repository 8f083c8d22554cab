package transforms

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spillway/spillway/row"
)

// Env is what a job gives to each of its transforms.
type Env struct {
	// Coercer converts values by the job's time zone, date format and epoch unit.
	Coercer row.Coercer
	// Logger is never nil when a Spec's New sees it.
	Logger *slog.Logger
}

// Spec declares a transform whose options are the struct C.
//
// The tags of C's fields say how they are read from the job file:
//
//	key:"name,alias"  the option's name, then its other spellings
//	default:"text"    its value when it is not set; a pointer without a default stays nil
//	required:"true"   it must be set
//	enum:"A,B"        the values allowed, in any case; the listed spelling is stored
//	min:"0" max:"9"   the bounds of a number or a duration
//	help:"text"       what it means
//	split:"false"     a list does not take "a,b" for two items
//	entries:"true"    a slice of key and value structs is read from an object, in order
type Spec[C any] struct {
	// Name is the name of the transform's block in a job file, where case does not matter.
	Name string
	// Summary says in one sentence what the transform does.
	Summary string
	// New checks the options and makes the transform. It blames one of them with an *OptionError.
	New func(options C, env Env) (Transform, error)
	// Examples show the transform at work. Package transformtest runs them.
	Examples []Example
}

// Example is one row's way through a transform.
type Example struct {
	// Summary says what the example shows.
	Summary string
	// Options is the inside of the transform's block in a job file.
	Options string
	// Fields declares the input, as in "id = int, name = string". Empty means schema = auto.
	Fields string
	// Earlier are rows that go first, for a Stateful transform to remember.
	Earlier []string
	// Table is the one that the rows come from, and OutputTable the one that they leave with, if it is another.
	Table, OutputTable string
	// Input is the row, as a JSON object.
	Input string
	// Output has a JSON object for each row that comes out, without its absent fields.
	Output []string
	// Rejection is the code and message with which the row is rejected, as in "RULE_ERROR: qty is required".
	Rejection string
}

// OptionError blames one option of a transform, so that the user is shown its line.
type OptionError struct {
	// Key is the option's path in the transform's block, such as pattern or columns[0].path.
	Key string
	// Message says what is wrong with it.
	Message string
}

func (e *OptionError) Error() string { return e.Key + ": " + e.Message }

// Registry holds the transforms that a job file may name. Once it is filled, it is safe for concurrent use.
type Registry struct {
	plugins []plugin
}

type plugin struct {
	name  string
	build func(decode func(options any) error, env Env) (Transform, error)
}

// NewRegistry returns an empty registry. Package builtin adds Spillway's own transforms to one.
func NewRegistry() *Registry { return &Registry{} }

// Register adds the transform to a registry. Its name must not be taken, in any case.
func (s Spec[C]) Register(registry *Registry) error {
	if s.Name == "" {
		return errors.New("a transform needs a Name")
	}
	if s.New == nil {
		return fmt.Errorf("transform %s needs a New function", s.Name)
	}
	if taken, found := registry.find(s.Name); found {
		return fmt.Errorf("transform %s is already registered", taken.name)
	}
	build := func(decode func(options any) error, env Env) (Transform, error) {
		var options C
		if err := decode(&options); err != nil {
			return nil, err
		}
		return s.New(options, env)
	}
	registry.plugins = append(registry.plugins, plugin{name: s.Name, build: build})
	return nil
}

// Plugin is a Spec, whatever its options.
type Plugin interface{ Register(*Registry) error }

// Names returns the names of the transforms, sorted and spelt as they were registered.
func (r *Registry) Names() []string {
	names := make([]string, len(r.plugins))
	for i, p := range r.plugins {
		names[i] = p.name
	}
	slices.Sort(names)
	return names
}

// Build makes the transform of that name, in any case. It calls decode with a pointer to a new options
// struct, and returns the errors of decode and of the Spec's New as they are.
func (r *Registry) Build(name string, decode func(options any) error, env Env) (Transform, error) {
	p, found := r.find(name)
	if !found {
		return nil, fmt.Errorf("there is no transform %q; the transforms are %s", name, strings.Join(r.Names(), ", "))
	}
	if env.Logger == nil {
		env.Logger = slog.New(slog.DiscardHandler)
	}
	transform, err := p.build(decode, env)
	if err != nil {
		return nil, err
	}
	if transform == nil {
		return nil, fmt.Errorf("transform %s: New returned neither a transform nor an error", p.name)
	}
	return transform, nil
}

func (r *Registry) find(name string) (plugin, bool) {
	for _, p := range r.plugins {
		if strings.EqualFold(p.name, name) {
			return p, true
		}
	}
	return plugin{}, false
}
