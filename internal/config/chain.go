package config

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// transformOptions are those that every transform has. The rest of a block is the plugin's own.
type transformOptions struct {
	pluginOptions
	perTableOptions
}

// readChain builds the transforms and connects the sinks. It reports whether it has found the shapes
// of the rows that reach them, for which the source must be sound. The section may be nil.
func (l *loader) readChain(
	sourceBlocks []*hocon.Node, section *hocon.Node, sinkBlocks []*hocon.Node, sourceIsSound bool,
) bool {
	sources := stepsOf(sourceBlocks...)
	sinks := stepsOf(sinkBlocks...)
	var steps []*step
	if section != nil {
		steps = stepsOf(section.Children...)
	}
	var links []variant
	// outputs are the streams that each step makes.
	outputs := map[*step][]int{}
	add := func(s *step, v variant) {
		links = append(links, v)
		l.job.Chain = append(l.job.Chain, v.Link)
		l.job.Lifecycle = &chain.Lifecycle{}
		outputs[s] = append(outputs[s], len(links))
	}
	for _, s := range sources {
		if len(sources) == 1 {
			outputs[s] = []int{0}
		} else {
			add(s, l.gate(s.block))
		}
	}
	inputsOf := func(s *step) (streams []int) {
		for _, upstream := range s.upstream {
			streams = append(streams, outputs[upstream]...)
		}
		return streams
	}
	sound := l.Succeeds(func() {
		if len(sources) > 0 && len(sinks) > 0 {
			steps = l.wire(sources, steps, sinks)
		}
		for i, s := range steps {
			for _, v := range l.links(l.unshade(s.block)) {
				v.Inputs = inputsOf(s)
				v.Position = i + 1
				add(s, v)
				if _, keeps := chain.StateOf(v.Link); keeps {
					l.stateful = s.block
				}
			}
		}
	})
	if !sound || !sourceIsSound {
		return false
	}
	streams, err := chain.Plan(l.job.Chain, l.job.Source.Flows())
	if link, ok := errors.AsType[*chain.LinkError](err); ok {
		l.blame(links[link.Index].block, link.Err)
		return false
	}
	for _, v := range links {
		l.warnOfUnmatched(v, chain.Merged(streams, v.Inputs))
		if l.concealing == "" && v.Conceals(chain.Merged(streams, v.Inputs)) {
			l.concealing = v.Name
		}
	}
	for i, s := range sinks {
		sink := &l.job.Sinks[i]
		sink.Inputs = inputsOf(s)
		sink.Flows = chain.Merged(streams, sink.Inputs)
		for feed := range l.job.Source.Feeds {
			sink.Shapes = append(sink.Shapes, chain.ShapesOf(chain.OfFeed(sink.Flows, feed)))
		}
	}
	return true
}

func (l *loader) links(block *hocon.Node) []variant {
	written := block.Get(hocon.PluginName).Text
	known := l.registry.Names()
	name, ok := hocon.Choose(written, known)
	if !ok {
		choices := "the transforms are " + strings.Join(known, ", ")
		if name, lacking := hocon.Choose(written, slices.Collect(maps.Keys(unsupportedTransforms))); lacking {
			l.Fail(block.Errorf("this transform is not supported").Suggest("%s", unsupportedTransforms[name]))
		} else {
			l.Fail(block.Errorf("unknown transform").Suggest("%s", choices).SuggestNearest(written, known))
		}
		return nil
	}
	return withDiversions(l.variants(name, block))
}

// build makes a transform of a block, whose other keys are those of common.
func (l *loader) build(name string, block *hocon.Node, common any) (chain.Link, error) {
	decode := func(own any) error {
		unknown, err := hocon.DecodeAll(block, common, own)
		l.Warn(unknown...)
		return err
	}
	env := transforms.Env{Coercer: l.job.Coercer, Logger: slog.Default().With("transform", name)}
	transform, err := l.registry.Build(name, decode, env)
	return chain.Link{Name: name, Transform: transform}, err
}

// blame points a transform's error at the line that caused it.
func (l *loader) blame(block *hocon.Node, err error) {
	if field, ok := errors.AsType[*row.UnknownFieldError](err); ok {
		node := mention(block.Without(hocon.PluginName), field.Name)
		if node == nil {
			node = block
		}
		mistake := node.Errorf("%v", field)
		if slices.ContainsFunc(l.job.Source.Feeds, func(f pipeline.Feed) bool { return f.Format.Name == format.Raw }) {
			mistake.Suggestion = "the source has no schema; add schema = auto to read the fields of a JSON message"
		}
		l.Fail(mistake.SuggestNearest(field.Name, field.Known))
		return
	}
	if option, ok := errors.AsType[*transforms.OptionError](err); ok {
		node := block.Locate(option.Key)
		mistake := node.Errorf("%s", option.Message)
		if node == block {
			mistake.Key += "." + option.Key
		}
		l.Fail(mistake)
		return
	}
	l.Fail(hocon.MistakesIn(err, block)...)
}

// mention returns the first node under an option that has a field's name as its value or its key.
func mention(node *hocon.Node, name string) *hocon.Node {
	for _, child := range node.Children {
		if child.Text == name || child.Key == name {
			return child
		}
		if found := mention(child, name); found != nil {
			return found
		}
	}
	return nil
}

// checkState refuses a job that has nowhere to commit its transforms' state.
func (l *loader) checkState() {
	switch {
	case l.stateful == nil:
	case l.job.AllOrNothing:
		l.Fail(hocon.NotSupported(l.stateful, "a transform that keeps state, under commit = ALL_OR_NOTHING,"))
	case l.job.Bookkeeping.InMemory():
		l.Fail(
			l.stateful.Errorf("keeps state, and a job with no SQL sink has nowhere to store it").Suggest("add env.bookkeeping"),
		)
	}
}
