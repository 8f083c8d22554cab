package job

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
	block         *hocon.Node
	input, output string
	reader        *step
}

func (s *step) inputNode() *hocon.Node { return at(s.block, "plugin_input", "source_table_name") }

func (s *step) outputNode() *hocon.Node { return at(s.block, "plugin_output", "result_table_name") }

func (l *loader) step(block *hocon.Node) *step {
	var options pluginOptions
	// The block's own section reports what is wrong with these.
	_, _ = hocon.Decode(block, &options)
	found := &step{block: block, output: options.Output}
	if len(options.Inputs) > 1 {
		l.fail(notSupported(found.inputNode(), "more than one input").Suggest("name one"))
	} else if len(options.Inputs) == 1 {
		found.input = options.Inputs[0]
	}
	return found
}

// wire returns the transforms in the order that rows meet them. If they do not form one chain from the
// source to the sink, it fails and returns them as they are listed.
func (l *loader) wire(source *hocon.Node, listed []*hocon.Node, sink *hocon.Node) []*hocon.Node {
	steps := []*step{l.step(source)}
	for _, block := range listed {
		steps = append(steps, l.step(block))
	}
	last := l.step(sink)
	if len(listed) <= 1 {
		l.checkDefaultChain(append(steps, last))
		return listed
	}

	outputs := map[string]*step{}
	connected := l.succeeds(func() {
		for _, s := range steps {
			if outputs[s.output] != nil {
				l.fail(s.outputNode().Errorf("another plugin has this output").Suggest("give each output its own name"))
			} else if s.output != "" {
				outputs[s.output] = s
			}
		}
	}) && l.succeeds(func() {
		for i, s := range steps[1:] {
			l.connect(s, outputs, steps[i])
		}
		if last.input != "" {
			l.connect(last, outputs, nil)
		}
	})
	if !connected {
		return listed
	}

	var ordered []*hocon.Node
	for s := steps[0].reader; s != nil && s != last; s = s.reader {
		ordered = append(ordered, s.block)
	}
	for _, s := range steps[1:] {
		if !slices.Contains(ordered, s.block) {
			l.fail(s.inputNode().Errorf("no rows of the source reach this transform").
				Suggest("check that plugin_input and plugin_output do not form a circle"))
			return listed
		}
	}
	return ordered
}

// connect makes a step the reader of the output that it names, or else of the step listed before it.
func (l *loader) connect(s *step, outputs map[string]*step, previous *step) {
	upstream := previous
	if s.input != "" {
		upstream = outputs[s.input]
	}
	switch {
	case upstream == nil:
		l.fail(s.inputNode().Errorf("no plugin has this output").Suggest("name a plugin_output").
			SuggestNearest(s.input, slices.Sorted(maps.Keys(outputs))))
	case upstream.reader != nil:
		l.fail(branching(s, upstream.reader))
	default:
		upstream.reader = s
	}
}

func branching(s, rival *step) *hocon.Error {
	return notSupported(s.inputNode(), "a second reader of one output").
		Suggest("%s on line %d reads it too; the plugins must form one chain", rival.block.Path, rival.block.Line)
}

// checkDefaultChain looks at a job that can be wired in only one way. As in SeaTunnel, a name that
// matches nothing is then harmless.
func (l *loader) checkDefaultChain(steps []*step) {
	for i, s := range steps[1:] {
		switch previous := steps[i]; s.input {
		case "", previous.output:
		case steps[0].output:
			l.fail(branching(s, previous))
		default:
			l.warn(s.inputNode().Errorf("is not the plugin_output of %s, whose rows are read anyway", previous.block.Path))
		}
	}
}
