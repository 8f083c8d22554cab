package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink/assertion"
	"github.com/spillway/spillway/internal/sink/consolesink"
	"github.com/spillway/spillway/internal/sink/kafkasink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/row"
)

const defaultBatchSize = 5000

// Sink is one block of the sink section. Exactly one of its plugins is set.
type Sink struct {
	// Inputs are the streams of the chain that it reads.
	Inputs []int
	// Shapes lists, for each feed, the shapes of the rows that arrive; with schema = auto, what is known at start.
	// A feed whose tables are all filtered has none.
	Shapes [][]*row.Schema
	Flows  []chain.Flow

	Jdbc    *sqlsink.Settings
	Kafka   *kafkasink.Settings
	Console *consolesink.Settings
	Assert  *assertion.Rules
}

// Plugin returns the plugin_name of the sink's dead letters.
func (s *Sink) Plugin() string {
	switch {
	case s.Jdbc != nil:
		return "Jdbc"
	case s.Console != nil:
		return "Console"
	case s.Assert != nil:
		return "Assert"
	default:
		return "Kafka"
	}
}

var sinkPlugins = []string{"Jdbc", "Kafka", "Console", "Assert", "JdbcSink"}

// readSinks leaves out what depends on the rows' shapes, unless those are known.
func (l *loader) readSinks(blocks []*hocon.Node, shapesAreKnown bool) {
	for i, block := range blocks {
		sink := &l.job.Sinks[i]
		switch name, _ := hocon.Choose(block.Get(hocon.PluginName).Text, sinkPlugins); name {
		case "Kafka":
			l.readKafkaSink(sink, block, shapesAreKnown)
		case "Console":
			l.readConsole(sink, block)
		case "Assert":
			l.readAssert(sink, block)
		default:
			l.readJdbc(sink, block, shapesAreKnown)
		}
	}
	l.job.BatchesGrow = l.job.BatchSize == 0
	l.job.BatchSize = cmp.Or(l.job.BatchSize, defaultBatchSize)
	if l.job.AllOrNothing {
		l.checkAllOrNothing(blocks)
	}
}

func (l *loader) readConsole(sink *Sink, block *hocon.Node) {
	var options struct {
		consolesink.Settings
		pluginOptions
		Replicas *hocon.Node `key:"multi_table_sink_replica"`
	}
	l.Decode(block, &options, l.onUnknownPluginKeys)
	sink.Console = &options.Settings
	if options.Delay > 0 {
		// Rows are printed inside their transaction, which must not be silent for long.
		l.boundBatches(int(5*time.Second/options.Delay), 0)
	}
}

// boundBatches applies one sink's bounds, where zero is none. The sinks share each transaction, so the tightest win.
func (l *loader) boundBatches(size int, interval time.Duration) {
	if size > 0 {
		l.job.BatchSize = min(cmp.Or(l.job.BatchSize, size), size)
	}
	if interval > 0 {
		l.job.BatchInterval = min(cmp.Or(l.job.BatchInterval, interval), interval)
	}
}

// onUnknownPluginKeys warns of an unknown key, but fails for a protective setting that is in the wrong block and would
// have no effect there.
func (l *loader) onUnknownPluginKeys(unknown ...*hocon.Error) {
	for _, key := range unknown {
		name := strings.SplitN(key.Key, ".", 3)
		switch own := name[len(name)-1]; {
		case resemblesHandler(own):
			l.Fail(key.Suggest("move it inside env { }"))
		case strings.HasPrefix(own, "security."), strings.HasPrefix(own, "sasl."), strings.HasPrefix(own, "ssl."):
			l.Fail(key.Suggest("a Kafka client's properties go inside kafka.config { }"))
		default:
			l.Warn(key)
		}
	}
}

func (l *loader) checkAllOrNothing(blocks []*hocon.Node) {
	hasCommit := func(block *hocon.Node) bool { return block.Get("commit") != nil }
	commit := blocks[slices.IndexFunc(blocks, hasCommit)].Get("commit")
	refuse := func(problem, cure string) { l.Fail(commit.Errorf("ALL_OR_NOTHING %s", problem).Suggest("%s", cure)) }
	if l.job.Streaming {
		refuse("needs a run that ends", "use job.mode = BATCH")
	}
	if l.job.Source.UnknownFields == pipeline.AddUnknown {
		refuse("cannot undo a new column", "use unknown_fields = ignore or reject")
	}
	for _, sink := range l.job.Sinks {
		switch {
		case sink.Jdbc == nil:
			refuse("cannot undo what the "+sink.Plugin()+" sink has sent", "give that sink a job of its own")
		case sink.Jdbc.Route.IsOpenEnded():
			refuse("must know its tables at start", "list them in tables = [...]")
		case sink.Jdbc.Destroys():
			refuse("cannot undo a destructive save mode", "empty the table beforehand")
		}
	}
}
