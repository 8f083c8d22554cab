package kafkaconnect

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/expr/javaregex"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/row"
)

// step is a transform's options, which have the names that Connect gives them, and what it does.
type step interface {
	// prepare checks the options, and works out what depends only on them.
	prepare() *badOption
	apply(r *Record, s side) (keep bool, _ *row.Rejection)
}

type badOption struct{ key, message string }

// kind is one of the transforms.
type kind struct {
	create func() step
	// hasSides is set if the name ends in $Key or $Value.
	hasSides bool
	// readsDefaults is set if it takes replace.null.with.default.
	readsDefaults bool
	conceals      bool
}

var kinds = map[string]kind{
	"Cast":                  {create: newStep[cast], hasSides: true, readsDefaults: true},
	"DropHeaders":           {create: newStep[dropHeaders]},
	"ExtractField":          {create: newStep[extractField], hasSides: true, readsDefaults: true, conceals: true},
	"ExtractNewRecordState": {create: newStep[unwrap]},
	"Filter":                {create: newStep[filter]},
	"Flatten":               {create: newStep[flatten], hasSides: true},
	"HeaderFrom":            {create: newStep[headerFrom], hasSides: true, readsDefaults: true},
	"HoistField":            {create: newStep[hoistField], hasSides: true},
	"InsertField":           {create: newStep[insertField], hasSides: true, readsDefaults: true},
	"InsertHeader":          {create: newStep[insertHeader]},
	"MaskField":             {create: newStep[maskField], hasSides: true, readsDefaults: true, conceals: true},
	"RegexRouter":           {create: newStep[regexRouter]},
	"ReplaceField":          {create: newStep[replaceField], hasSides: true, readsDefaults: true},
	"TimestampConverter":    {create: newStep[timestampConverter], hasSides: true, readsDefaults: true},
	"TimestampRouter":       {create: newStep[timestampRouter]},
	"ValueToKey":            {create: newStep[valueToKey], readsDefaults: true},
}

func newStep[T any, P interface {
	*T
	step
}]() step {
	return P(new(T))
}

// Transform is one of Connect's single message transforms, with its predicate. It is immutable.
type Transform struct {
	name          string
	side          side
	step          step
	fillsDefaults bool
	conceals      bool
	when          *predicate
}

type commonOptions struct {
	Type string     `key:"type" required:"true" help:"the transform's class without its package"`
	When *predicate `key:"when"`
}

type defaultsOption struct {
	Fills bool `key:"replace.null.with.default" default:"true"`
}

// IsTransform reports whether a name, such as Cast$Value, is that of a transform.
func IsTransform(name string) bool {
	base, suffix, hasSide := strings.Cut(name, "$")
	k, known := kinds[base]
	return known && hasSide == k.hasSides && (!hasSide || side(suffix) == keySide || side(suffix) == valueSide)
}

// ReadTransform reads a transform's block. It also returns the keys that the transform does not have.
func ReadTransform(report *hocon.Report, block *hocon.Node) (t Transform, unknown []*hocon.Error) {
	var common commonOptions
	if !report.Decode(block, &common, func(...*hocon.Error) {}) {
		return t, nil
	}
	if !IsTransform(common.Type) {
		names := slices.Sorted(maps.Keys(kinds))
		report.Fail(hocon.At(block, "type").Errorf("is not one of Connect's transforms").
			Suggest("use one of %s, with $Key or $Value where Connect has that", strings.Join(names, ", ")))
		return t, nil
	}
	base, suffix, _ := strings.Cut(common.Type, "$")
	k := kinds[base]
	t = Transform{name: common.Type, side: valueSide, step: k.create(), when: common.When}
	if k.hasSides {
		t.side = side(suffix)
	}
	var defaults defaultsOption
	options := []any{&common, t.step}
	if k.readsDefaults {
		options = append(options, &defaults)
	}
	unknown, err := hocon.DecodeAll(block, options...)
	if err != nil {
		report.Fail(hocon.MistakesIn(err, block)...)
		return t, unknown
	}
	if bad := t.step.prepare(); bad != nil {
		report.Fail(hocon.At(block, bad.key).Errorf("%s", bad.message))
	}
	t.when = common.When
	if problem := t.when.prepare(); problem != "" {
		report.Fail(hocon.At(block, "when").Errorf("%s", problem))
	}
	t.fillsDefaults = defaults.Fills
	t.conceals = k.conceals
	if replacing, replaces := t.step.(*replaceField); replaces {
		t.conceals = len(replacing.Include)+len(replacing.Exclude) > 0
	}
	return t, unknown
}

// Conceals reports whether the transform masks or drops a field of the value.
func (t *Transform) Conceals() bool { return t.conceals && t.side == valueSide }

// Apply reports whether the record goes on.
func (t *Transform) Apply(r *Record) (keep bool, _ *row.Rejection) {
	if !t.when.holds(r) {
		return true, nil
	}
	if d := t.side.of(r); t.fillsDefaults && !d.IsNull() {
		for i := range d.Members {
			fillDefault(&d.Members[i])
		}
	}
	keep, rejection := t.step.apply(r, t.side)
	if rejection == nil {
		return keep, nil
	}
	named := *rejection
	named.Message = t.name + ": " + named.Message
	return false, &named
}

// predicate chooses the records that a transform applies to. A nil one holds for all.
type predicate struct {
	Topic       string `key:"topic_matches"`
	Header      string `key:"has_header"`
	IsTombstone bool   `key:"is_tombstone"`
	Negate      bool   `key:"negate"`

	pattern *regexp.Regexp
}

func (p *predicate) prepare() (problem string) {
	if p == nil {
		return ""
	}
	tests := slices.DeleteFunc([]bool{p.Topic != "", p.Header != "", p.IsTombstone}, func(set bool) bool { return !set })
	if len(tests) != 1 {
		return "needs exactly one of topic_matches, has_header and is_tombstone = true"
	}
	var err error
	if p.pattern, err = javaregex.CompileWhole(p.Topic); err != nil {
		return "its pattern " + err.Error()
	}
	return ""
}

func (p *predicate) holds(r *Record) bool {
	switch {
	case p == nil:
		return true
	case p.IsTombstone:
		return r.Value.IsNull() != p.Negate
	case p.Header != "":
		return (r.header(p.Header) != nil) != p.Negate
	default:
		return p.pattern.MatchString(r.Topic) != p.Negate
	}
}

// plain is embedded by the steps whose options need no checking.
type plain struct{}

func (plain) prepare() *badOption { return nil }

type filter struct{ plain }

func (filter) apply(*Record, side) (bool, *row.Rejection) { return false, nil }
