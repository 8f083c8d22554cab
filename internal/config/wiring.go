package config

import (
	"maps"
	"slices"

	"github.com/spillway/spillway/internal/hocon"
)

// pluginOptions are those that a source, a transform and a sink all have.
type pluginOptions struct {
	Plugin string   `key:"plugin_name"`
	Inputs []string `key:"plugin_input,source_table_name"`
	Output string   `key:"plugin_output,result_table_name"`
	// env.parallelism is the only one that counts.
	Parallelism *hocon.Node `key:"parallelism"`
}

// step is a plugin's place in the job's graph.
type step struct {
	block *hocon.Node
	pluginOptions
	upstream []*step
	isRead   bool
}

func (s *step) inputNode() *hocon.Node { return hocon.At(s.block, "plugin_input", "source_table_name") }

func (s *step) outputNode() *hocon.Node {
	return hocon.At(s.block, "plugin_output", "result_table_name")
}

func stepsOf(blocks ...*hocon.Node) []*step {
	steps := make([]*step, len(blocks))
	for i, block := range blocks {
		steps[i] = &step{block: block}
		// The block's own section reports what is wrong with these.
		_, _ = hocon.Decode(block, &steps[i].pluginOptions)
	}
	return steps
}

func (s *step) read(upstream *step) {
	if !slices.Contains(s.upstream, upstream) {
		s.upstream = append(s.upstream, upstream)
		upstream.isRead = true
	}
}

// streams returns the positions of the step's inputs among the ordered steps.
func (s *step) streams(ordered []*step) []int {
	positions := make([]int, len(s.upstream))
	for i, upstream := range s.upstream {
		positions[i] = slices.Index(ordered, upstream)
	}
	return positions
}

// wire connects the plugins. It returns the transforms with each after those that it reads, or as they are listed if it
// fails.
func (l *loader) wire(sources, transforms, sinks []*step) []*step {
	steps := slices.Concat(sources, transforms)
	outputs := map[string]*step{}
	// As in SeaTunnel, a wrong name is harmless in a job that can be wired in only one way.
	isSimple := len(sources) == 1 && len(transforms) <= 1 && len(sinks) == 1
	connect := func(s, fallback *step) {
		for _, name := range s.Inputs {
			switch upstream := outputs[name]; {
			case isSimple && name == fallback.Output:
				s.read(fallback)
			case upstream != nil && (!isSimple || upstream != s):
				s.read(upstream)
			case isSimple:
				l.Warn(s.inputNode().Errorf("is not the plugin_output of %s, whose rows are read anyway", fallback.block.Path))
			default:
				l.Fail(s.inputNode().Errorf("no plugin has this output").Suggest("name a plugin_output").
					SuggestNearest(name, slices.Sorted(maps.Keys(outputs))))
			}
		}
		if len(s.upstream) == 0 {
			s.read(fallback)
		}
	}
	ordered := transforms
	_ = l.Succeeds(func() {
		for _, s := range steps {
			if outputs[s.Output] != nil && !isSimple {
				l.Fail(s.outputNode().Errorf("another plugin has this output").Suggest("give each output its own name"))
			} else if s.Output != "" {
				outputs[s.Output] = s
			}
		}
	}) && l.Succeeds(func() {
		for i, s := range transforms {
			if i == 0 && len(s.Inputs) == 0 && len(sources) > 1 {
				l.Fail(
					s.block.Missing("plugin_input").
						Suggest("the job has several sources, so set it to the plugin_output that this transform reads"),
				)
			}
			connect(s, steps[len(sources)+i-1])
		}
	}) && l.Succeeds(func() { ordered = l.inOrder(sources, transforms) }) && l.Succeeds(func() {
		ends := slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return s.isRead })
		for _, sink := range sinks {
			if len(sink.Inputs) == 0 && len(ends) > 1 {
				l.Fail(sink.block.Missing("plugin_input").
					Suggest("the transforms have several outputs, so set it to the plugin_output that this sink reads"))
			}
			connect(sink, ends[0])
		}
	}) && l.Succeeds(func() {
		for _, s := range steps {
			if !s.isRead {
				l.Fail(
					s.outputNode().
						Errorf("no sink or transform reads these rows").
						Suggest("name its plugin_output in a plugin_input, or remove it"),
				)
			}
		}
	})
	return ordered
}

func (l *loader) inOrder(sources, transforms []*step) []*step {
	ordered := slices.Clone(sources)
	waiting := slices.Clone(transforms)
	for len(waiting) > 0 {
		ready := slices.IndexFunc(waiting, func(s *step) bool { return !slices.Contains(s.streams(ordered), -1) })
		if ready < 0 {
			l.Fail(waiting[0].inputNode().Errorf("no rows of the source reach this transform").
				Suggest("check that plugin_input and plugin_output do not form a circle"))
			return transforms
		}
		ordered = append(ordered, waiting[ready])
		waiting = slices.Delete(waiting, ready, ready+1)
	}
	return ordered[len(sources):]
}
