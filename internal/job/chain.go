package job

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/chain"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// transformOptions are those that every transform has. The rest of a block is the plugin's own.
type transformOptions struct {
	pluginOptions
	unsupportedTransform
}

// readChain builds the transforms and connects the sinks. It reports whether it has found the shapes
// of the rows that reach them, for which the source must be sound. Either node may be nil.
func (l *loader) readChain(source, section *hocon.Node, sinkBlocks []*hocon.Node, sourceIsSound bool) bool {
	steps, sinks := stepsOf(source), stepsOf(sinkBlocks...)
	if section != nil {
		steps = append(steps, stepsOf(section.Children...)...)
	}
	sound := l.succeeds(func() {
		if source != nil && len(sinks) > 0 {
			steps = l.wire(steps, sinks)
		}
		for _, s := range steps[1:] {
			link := l.link(l.unshade(s.block))
			link.Inputs = s.streams(steps)
			l.job.Chain, l.job.lifecycle = append(l.job.Chain, link), &chain.Lifecycle{}
			if _, keeps := chain.StateOf(link); keeps {
				l.stateful = s.block
			}
		}
	})
	if !sound || !sourceIsSound {
		return false
	}
	for _, feed := range l.job.Source.Feeds {
		streams, err := chain.Shapes(l.job.Chain, feed.Format.Shape())
		if link, ok := errors.AsType[*chain.LinkError](err); ok {
			l.blame(steps[link.Index+1].block, link.Err)
			return false
		}
		for i, s := range sinks {
			sink := &l.job.Sinks[i]
			sink.Inputs = s.streams(steps)
			sink.Shapes = append(sink.Shapes, chain.Merged(streams, sink.Inputs))
		}
	}
	return true
}

func (l *loader) link(block *hocon.Node) chain.Link {
	written := block.Get(hocon.PluginName).Text
	known := l.registry.Names()
	name, ok := hocon.Choose(written, known)
	if !ok {
		choices := "the transforms are " + strings.Join(known, ", ")
		if name, lacking := hocon.Choose(written, slices.Collect(maps.Keys(unsupportedTransforms))); lacking {
			l.fail(notSupported(block, "this transform").Suggest("%s", unsupportedTransforms[name]))
		} else {
			l.fail(block.Errorf("unknown transform").Suggest("%s", choices).SuggestNearest(written, known))
		}
		return chain.Link{}
	}

	var common transformOptions
	decode := func(own any) error {
		unknown, err := hocon.DecodeAll(block, &common, own)
		l.warn(unknown...)
		return err
	}
	env := transforms.Env{Coercer: l.job.Coercer, Logger: slog.Default().With("transform", name)}
	transform, err := l.registry.Build(name, decode, env)
	l.refuse(common.unsupportedTransform)
	if err != nil {
		l.blame(block, err)
	}
	return chain.Link{Name: name, Transform: transform}
}

// blame points a transform's error at the line that caused it.
func (l *loader) blame(block *hocon.Node, err error) {
	if field, ok := errors.AsType[*row.UnknownFieldError](err); ok {
		node := mention(block.Without(hocon.PluginName), field.Name)
		if node == nil {
			node = block
		}
		mistake := node.Errorf("%v", field)
		if slices.ContainsFunc(l.job.Source.Feeds, func(f Feed) bool { return f.Format.Name == format.Raw }) {
			mistake.Suggestion = "the source has no schema; add schema = auto to read the fields of a JSON message"
		}
		l.fail(mistake.SuggestNearest(field.Name, field.Known))
		return
	}
	if option, ok := errors.AsType[*transforms.OptionError](err); ok {
		node := block.Locate(option.Key)
		mistake := node.Errorf("%s", option.Message)
		if node == block {
			mistake.Key += "." + option.Key
		}
		l.fail(mistake)
		return
	}
	l.fail(mistakesIn(err, block)...)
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

// OpenChain opens the job's transforms, unless they are. An error that is no outage is permanent.
func (j *Job) OpenChain(ctx context.Context) error {
	if len(j.Chain) == 0 {
		return nil
	}
	return j.lifecycle.Open(ctx, j.Chain)
}

// CloseChain closes the transforms that have opened.
func (j *Job) CloseChain() error {
	if len(j.Chain) == 0 {
		return nil
	}
	return j.lifecycle.Close(j.Chain)
}

// checkState refuses a job that has nowhere to commit its transforms' state.
func (l *loader) checkState() {
	switch {
	case l.stateful == nil:
	case l.job.AllOrNothing:
		l.fail(notSupported(l.stateful, "a transform that keeps state, under commit = ALL_OR_NOTHING,"))
	case l.job.Bookkeeping.InMemory():
		l.fail(l.stateful.Errorf("keeps state, and a job with no SQL sink has nowhere to store it").Suggest("add env.bookkeeping"))
	}
}
