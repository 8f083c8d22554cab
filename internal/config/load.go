package config

import (
	"strings"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/transforms"
)

// Load reads a job file. The vars are the arguments of -i, and the error is an *Error.
// Transforms log to slog's default logger as it is at this call.
func Load(path string, vars []string, registry *transforms.Registry) (*Job, error) {
	text, err := hocon.ReadFile(path)
	if err != nil {
		return nil, &Error{Mistakes: hocon.MistakesIn(err, &hocon.Node{})}
	}
	return Parse(path, text, vars, registry)
}

// Parse is Load for a text that is already read. The file's name is for messages and includes.
func Parse(file string, text []byte, vars []string, registry *transforms.Registry) (*Job, error) {
	variables, err := hocon.ParseVariables(vars)
	if err != nil {
		return nil, &Error{Mistakes: hocon.MistakesIn(err, &hocon.Node{})}
	}
	root, err := hocon.Parse(file, text, variables)
	if err != nil {
		return nil, &Error{Mistakes: hocon.MistakesIn(err, &hocon.Node{})}
	}
	l := &loader{
		job:      &Job{File: file},
		registry: registry,
		Report:   root.NewReport(),
		feedsOf:  map[*hocon.Node][]int{},
	}
	l.Warn(root.Warnings...)
	l.job.FileVersion = fileVersion(root)
	l.read(root)
	l.job.Files = l.Files()
	for _, warning := range inFileOrder(l.Warnings) {
		l.job.Warnings = append(l.job.Warnings, warning.Error())
	}
	if len(l.Mistakes) > 0 {
		return nil, &Error{Mistakes: inFileOrder(l.Mistakes), Warnings: l.job.Warnings, Files: l.job.Files}
	}
	return l.job, nil
}

// loader builds a Job section by section. It goes on after a mistake, to report as many as it can.
type loader struct {
	*hocon.Report
	job      *Job
	registry *transforms.Registry
	// shaded are the plugin options that are written in base64.
	shaded []string
	// feedsOf has the positions of each source block's feeds.
	feedsOf map[*hocon.Node][]int
	// pausedBy are the options that can pause the job.
	pausedBy []*hocon.Node
	// stateful is a transform that keeps state, if any does.
	stateful *hocon.Node
	// concealing names the first transform or option that may encrypt, mask or drop a field.
	concealing string
}

var sectionNames = []string{"env", "source", "transform", "sink"}

func (l *loader) read(root *hocon.Node) {
	l.checkSections(root)
	env := root.Get("env")
	if env == nil {
		env = &hocon.Node{Position: root.Position, Path: "env", Kind: hocon.Object}
	}
	sources := l.sourceBlocks(root)
	readSources := func() { l.readKafkaSources(sources) }
	if len(sources) > 0 && isFakeSource(sources[0]) {
		env = withDefaultName(env)
		readSources = func() { l.readFakeSources(sources, env) }
	}
	handlers := l.readEnv(env)
	sinks := l.plugins(root, "sink", sinkPlugins)
	l.job.Sinks = make([]Sink, len(sinks))
	sourceIsSound := len(sources) > 0 && l.Succeeds(readSources)
	l.readSinks(sinks, l.readChain(sources, root.Get("transform"), sinks, sourceIsSound))
	l.tellDecoders()
	l.readHandlers(handlers)
	l.job.Source.Excluded = append(l.job.Source.Excluded, l.job.LetterTopics()...)
	l.checkVerifying(env)
	if l.job.Source.IsFake() {
		l.keepNothing(env)
		return
	}
	l.readBookkeeping(env)
	l.checkPausing()
	l.checkState()
}

// checkSections looks at the top-level keys that are neither sections nor the values of variables.
func (l *loader) checkSections(root *hocon.Node) {
	for _, other := range root.Without(sectionNames...).Children {
		switch {
		case other.Referenced:
		case hocon.Nearest(other.Key, sectionNames) == "transform":
			l.Fail(other.Errorf("unknown section").Suggest("did you mean transform?"))
		case strings.HasPrefix(other.Key, "env."), resemblesHandler(other.Key):
			l.Fail(other.Errorf("has no effect at the top of the file").Suggest("move it inside env { }"))
		default:
			l.Warn(other.Errorf("unknown key").SuggestNearest(other.Key, sectionNames))
		}
	}
}

// plugins returns a section's blocks, or none unless each goes by one of the names.
func (l *loader) plugins(root *hocon.Node, section string, names []string) []*hocon.Node {
	listed := root.Get(section)
	if listed == nil || len(listed.Children) == 0 {
		mistake := root.Missing(section).Suggest("add %s { %s { ... } }", section, names[0])
		mistake.Position = root.Locate(section).Position
		l.Fail(mistake)
		return nil
	}
	var blocks []*hocon.Node
	for _, block := range listed.Children {
		if !l.isPlugin(block, section, names) {
			return nil
		}
		blocks = append(blocks, l.unshade(block))
	}
	return blocks
}

// isPlugin takes names of which the last is an alias.
func (l *loader) isPlugin(block *hocon.Node, role string, names []string) bool {
	name := block.Get(hocon.PluginName)
	if _, ok := hocon.Choose(name.Text, names); ok {
		return true
	}
	mistake := hocon.NotSupported(block, "this "+role).Suggest("use %s", strings.Join(names[:len(names)-1], " or "))
	mistake.Position = name.Position
	l.Fail(mistake.SuggestNearest(name.Text, names))
	return false
}
