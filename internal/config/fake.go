package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db/drivers"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/fake"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

func isFakeSource(block *hocon.Node) bool {
	return block != nil && strings.EqualFold(block.Get(hocon.PluginName).Text, pipeline.FakeSource)
}

// withDefaultName gives a FakeSource job a name if it has none. Such a job stores nothing, so any name will do.
func withDefaultName(env *hocon.Node) *hocon.Node {
	if env.Kind != hocon.Object || env.Get("job.name") != nil {
		return env
	}
	named := *env
	named.Children = append(slices.Clone(env.Children),
		&hocon.Node{Position: env.Position, Kind: hocon.String, Key: "job.name", Text: "SeaTunnel_Job"})
	return &named
}

type fakeTableOptions struct {
	Schema *hocon.Node `key:"schema"`
	Rows   []struct {
		Kind   string      `key:"kind" enum:"INSERT,UPDATE_BEFORE,UPDATE_AFTER,DELETE" default:"INSERT"`
		Fields *hocon.Node `key:"fields" required:"true"`
	} `key:"rows"`
	fake.Options
}

var changeNames = []string{
	row.Insert:       "INSERT",
	row.UpdateBefore: "UPDATE_BEFORE",
	row.UpdateAfter:  "UPDATE_AFTER",
	row.Delete:       "DELETE",
}

func (l *loader) readFakeSources(blocks []*hocon.Node, env *hocon.Node) {
	l.job.Source = pipeline.SourceSettings{
		Config:        kafka.Config{Group: "spillway", DiscoveryInterval: defaultDiscoveryInterval},
		Fakes:         []*fake.Table{},
		UnknownFields: pipeline.IgnoreUnknown,
	}
	for _, block := range blocks {
		l.readFakeSource(block, env)
	}
	l.checkFakeSize(blocks[0])
}

func (l *loader) readFakeSource(block, env *hocon.Node) {
	var options struct {
		Tables *hocon.Node `key:"tables_configs"`
		pluginOptions
		fakeTableOptions
	}
	if !l.Decode(block, &options, l.onUnknownPluginKeys) {
		return
	}
	// Each of SeaTunnel's readers makes all of the rows, and it has one unless it is told otherwise.
	var parallel struct {
		Readers int `key:"parallelism,execution.parallelism" default:"1" min:"1" max:"1024"`
	}
	if options.Parallelism != nil {
		l.Decode(block, &parallel, func(...*hocon.Error) {})
	} else {
		_, _ = hocon.Decode(env, &parallel) // its mistakes have been reported
	}
	name := cmp.Or(options.Output, "fake")
	switch list := options.Tables; {
	case list == nil:
		l.readFakeTable(block, block, options.fakeTableOptions, name, parallel.Readers)
	case list.Kind != hocon.List || len(list.Children) == 0:
		l.Fail(list.Errorf("must list at least one block").Suggest("write [{ schema { table = a, fields { id = int } } }]"))
	case options.Schema != nil:
		l.Fail(options.Schema.Errorf("cannot be used together with tables_configs").
			Suggest("move it into an entry of tables_configs"))
	default:
		for _, entry := range list.Children {
			var own fakeTableOptions
			if l.Decode(entry, &own, l.Warn) {
				l.readFakeTable(block, entry, own, name, parallel.Readers)
			}
		}
	}
}

// readFakeTable reads a block that is the source's own, or an entry of its tables_configs.
func (l *loader) readFakeTable(owner, block *hocon.Node, options fakeTableOptions, defaultName string, copies int) {
	source := &l.job.Source
	feed := pipeline.Feed{
		Start:  offsets.Start{Mode: offsets.StartEarliest},
		Format: format.Config{Name: format.JSON, Coercer: l.job.Coercer},
	}
	if options.Schema == nil || options.Schema.Kind != hocon.Object {
		l.Fail(block.Missing("schema").Suggest("write schema { fields { id = int } }"))
		return
	}
	if !l.Succeeds(func() { l.readSchema(&feed, options.Schema) }) {
		return
	}
	if feed.Table == "" {
		feed.Table = defaultName
		feed.Declaration.Name = defaultName
	}
	if slices.ContainsFunc(l.feedsOf[owner], func(other int) bool { return source.Feeds[other].Table == feed.Table }) {
		l.Fail(options.Schema.Errorf("an earlier entry has the same table").Suggest("give each its own schema.table"))
	}
	for _, name := range options.Backwards() {
		l.Fail(hocon.At(block, name+".max").Errorf("is below %s.min", name))
	}

	table := &fake.Table{Topic: feed.Table, Copies: copies, Options: options.Options}
	if !kafka.IsTopicName(table.Topic) || slices.Contains(source.Topics, table.Topic) {
		table.Topic = fmt.Sprintf("fake.table.number.%d", len(source.Feeds)+1)
	}
	for i := range feed.Format.Schema.Len() {
		field := feed.Format.Schema.Field(i)
		declared := feed.Declaration.Columns[field.Name]
		table.Columns = append(table.Columns, fake.Column{
			Field:  field,
			Length: declared.Length,
			Scale:  declared.Scale,
			IsKey:  slices.Contains(feed.Declaration.PrimaryKey, field.Name),
		})
	}
	if block.Get("rows") != nil {
		table.Listed = []fake.Message{}
	}
	for _, listed := range options.Rows {
		change := row.Change(slices.Index(changeNames, listed.Kind))
		table.Listed = append(table.Listed, fake.Message{Change: change, JSON: l.listedRow(listed.Fields, table.Columns)})
	}
	feed.Topics = []string{table.Topic}
	feed.Format.Marked = table.HasChanges()
	source.Fakes = append(source.Fakes, table)
	l.addFeed(owner, feed)
}

// listedRow leaves the values unchecked: one that does not fit is a bad row, for a test of the error handlers.
func (l *loader) listedRow(fields *hocon.Node, columns []fake.Column) []byte {
	switch {
	case fields.Kind == hocon.Object:
		return fields.AppendJSON(nil)
	case fields.Kind != hocon.List:
		l.Fail(fields.Errorf("must list the row's values").Suggest(`write [1, "a"]`))
	case len(fields.Children) > len(columns):
		l.Warn(
			fields.Errorf("has %d values, and the schema only %d fields; the rest are ignored", len(fields.Children),
				len(columns)),
		)
	}
	named := &hocon.Node{Kind: hocon.Object}
	for i, written := range fields.Children[:min(len(fields.Children), len(columns))] {
		value := *written
		kind := columns[i].Type.Kind
		_, isNow := hocon.Choose(value.Text, []string{"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP"})
		value.Key = columns[i].Name
		if isNow && kind >= row.Date && kind <= row.Instant {
			value.Text = fake.TimeValue(kind, time.Now().Truncate(time.Second).In(cmp.Or(l.job.Coercer.Zone, time.UTC))).Text()
		}
		named.Children = append(named.Children, &value)
	}
	return named.AppendJSON(nil)
}

func (l *loader) checkFakeSize(block *hocon.Node) {
	var rows int
	var largest, bytes float64
	for _, table := range l.job.Source.Fakes {
		one, all := table.Size()
		rows += table.Rows()
		largest = max(largest, one)
		bytes += all
	}
	switch {
	case largest > fake.MaxRowBytes:
		l.Fail(
			block.Errorf("may make a row of more than %d KiB", fake.MaxRowBytes>>10).Suggest("lower the lengths and sizes"),
		)
	case rows > fake.MaxRows || bytes > fake.MaxBytes:
		l.Fail(
			block.Errorf("keeps its rows in memory, and may make at most %d rows and %d MiB", fake.MaxRows, fake.MaxBytes>>20).
				Suggest("lower row.num or parallelism"),
		)
	}
}

// keepNothing takes the place of readBookkeeping: each run's bookkeeping, budget and broker end with it.
func (l *loader) keepNothing(env *hocon.Node) {
	j := l.job
	j.Bookkeeping = drivers.InMemory()
	j.SeparateStore = true
	j.Redis = nil
	for _, key := range []string{"bookkeeping", "budget.redis_url", "budget.redis"} {
		if ignored := env.Get(key); ignored != nil {
			l.Warn(ignored.Errorf("is ignored, because a FakeSource job keeps nothing between runs"))
		}
	}
	if j.AllOrNothing {
		l.Fail(hocon.NotSupported(env, "commit = ALL_OR_NOTHING with FakeSource").Suggest("remove commit"))
	}
	if len(l.pausedBy) > 0 {
		l.Fail(
			l.pausedBy[0].Errorf("pauses the job, and a FakeSource job cannot be resumed").Suggest("use FAIL in place of PAUSE"),
		)
	}
	if slices.ContainsFunc(
		j.Handlers[:], func(h dlq.Handler) bool { return h.Topic != nil && h.Table == nil && h.File == nil },
	) {
		l.Fail(
			env.Errorf("FakeSource has no Kafka for a dead-letter topic").
				Suggest("give the error handler a sink { ... }, or use mode = LOG"),
		)
	}
	for stage := range j.Handlers {
		j.Handlers[stage].Topic = nil
	}
}
