package config

import (
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/db/drivers"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/row"
)

type jdbcOptions struct {
	// Your own [SQL statement](sql-sink.md#your-own-query), with `?` or `:name` parameters. The sink then ignores
	// `table`, the keys and the save modes.
	Query string `key:"query"`
	// What to do with a row that repeats a unique key. `reject` rejects it, and `skip` filters it. Default: `reject`.
	OnDuplicate string `key:"on_duplicate" enum:"reject,skip"`
	// The largest number of source rows in one transaction. If several sinks set it, the smallest value applies. Default:
	// 5000, and up to 12000 for many tables or a distant database.
	BatchSize int `key:"batch_size" min:"1" max:"10000000"`
	// The longest time to gather rows for one transaction. If several sinks set it, the smallest value applies.
	BatchInterval time.Duration `key:"batch_interval_ms" unit:"ms" min:"0"`
	// `ALL_OR_NOTHING` runs a whole BATCH job as [one transaction](sql-sink.md#all-or-nothing). Default: `EACH_BATCH`.
	Commit string `key:"commit" enum:"EACH_BATCH,ALL_OR_NOTHING"`

	// The columns by which an [upsert or a delete](sql-sink.md#upserts-and-deletes) finds its row. Default: the key of
	// the declared schema.
	PrimaryKeys []string `key:"primary_keys"`
	// With `false`, the sink writes an insert as a plain `INSERT`, and an update as a plain `UPDATE`.
	Upsert bool `key:"enable_upsert" default:"true"`
	// With `true`, the sink writes both inserts and updates as a plain `INSERT`.
	InsertOnly bool `key:"support_upsert_by_insert_only"`
	// With `true`, the sink writes both inserts and updates as a plain `UPDATE`. It filters a row whose key is not in the
	// table.
	UpdateOnly bool `key:"update_only"`
	// No effect.
	UpdateKeys bool `key:"is_primary_key_updated"`
	// With `true`, a tombstone deletes the row that has its key. With `false`, it is filtered. Default: [depends on the
	// job](formats.md#tombstones).
	Tombstones *bool `key:"delete_on_tombstone"`
	// A column that grows with each change of a row. The sink filters a change that is [older than the stored
	// row](sql-sink.md#versions), or older than its delete.
	VersionField string `key:"version_field"`
	// With `version_field`: how long the sink remembers a delete, so that a late change cannot bring the row back.
	RememberDeletes time.Duration `key:"remember_deletes" default:"7d" min:"1s"`
	// What to do when a source table is [truncated](sql-sink.md#truncates). `APPLY` deletes the target's rows, and `SKIP`
	// keeps them. Default: `APPLY`.
	OnTruncate string `key:"on_truncate" enum:"APPLY,SKIP"`
	// `ENFORCE` keeps all [foreign keys](sql-sink.md#foreign-keys) on, and `IGNORE` turns all of them off. Default: only
	// the keys between copied tables are off.
	ForeignKeys sqlsink.ForeignKeys `key:"foreign_keys" enum:"ENFORCE,IGNORE"`

	// `SOFT_DELETE` keeps a deleted row and marks it. `HISTORY` adds a row for every change. See [write
	// modes](mirror.md#write-modes).
	WriteMode sqlsink.WriteMode `key:"write_mode" enum:"MIRROR,SOFT_DELETE,HISTORY" default:"MIRROR"`
	// With `EVOLVE`, the job [adds and widens columns](mirror.md#when-the-source-changes) to fit the source's values.
	// With `FREEZE`, it alters no table. Default: `EVOLVE` if `unknown_fields` is `add_column`.
	Evolution sqlsink.Evolution `key:"schema_evolution" enum:"EVOLVE,FREEZE"`
	// The largest number of tables that the job creates from its messages.
	MaxTables int `key:"max_tables" default:"1000" min:"1"`
	// The largest number of columns that the job gives to one table. Default: 1000, or 190 if the messages declare no
	// types.
	MaxColumns int `key:"max_columns" min:"1"`
	// Whether to create or recreate a table when the job [first uses it](sql-sink.md#save-modes).
	SchemaMode sqlsink.SchemaMode `key:"schema_save_mode" enum:"CREATE_SCHEMA_WHEN_NOT_EXIST,RECREATE_SCHEMA,ERROR_WHEN_SCHEMA_NOT_EXIST,IGNORE" default:"CREATE_SCHEMA_WHEN_NOT_EXIST"`
	// What to do with a table's existing rows when the job first uses it. Default: `APPEND_DATA`.
	DataMode sqlsink.DataMode `key:"data_save_mode" enum:"APPEND_DATA,DROP_DATA,ERROR_WHEN_DATA_EXISTS,CUSTOM_PROCESSING"`
	// The statement that `data_save_mode = CUSTOM_PROCESSING` runs.
	CustomSQL string `key:"custom_sql"`

	pluginOptions
	drivers.Options
	tableOptions
}

func (l *loader) readJdbc(sink *Sink, block *hocon.Node, shapesAreKnown bool) {
	var options jdbcOptions
	sound := l.Decode(block, &options, l.onUnknownPluginKeys)
	jdbc := &sqlsink.Settings{
		SkipDuplicates:    options.OnDuplicate == "skip",
		NoUpsert:          !options.Upsert || options.UpdateOnly,
		UpdateOnly:        options.UpdateOnly,
		InsertOnly:        options.InsertOnly,
		DeleteOnTombstone: options.deletesOnTombstone(),
		SaysTombstones:    options.Tombstones != nil,
		VersionField:      options.VersionField,
		NoIndexes:         !options.CreateIndex,
		RememberDeletes:   options.RememberDeletes,
		SkipTruncates:     options.OnTruncate == "SKIP",
		ForeignKeys:       options.ForeignKeys,
		Evolution:         options.Evolution,
		MaxTables:         options.MaxTables,
		MaxColumns:        options.MaxColumns,
	}
	sink.Jdbc = jdbc
	if !sound {
		return
	}
	l.boundBatches(options.BatchSize, options.BatchInterval)
	l.job.AllOrNothing = l.job.AllOrNothing || options.Commit == "ALL_OR_NOTHING"
	options.Query = strings.TrimSpace(options.Query)
	switch {
	case options.Query != "":
		jdbc.QueryAt = hocon.At(block, "query").String()
		l.checkQueryOptions(block, options)
	case options.Table == "" && !options.Generate:
		l.Fail(block.Missing("table").Suggest(`add table = "...", or a query`))
		return
	default:
		jdbc.SchemaMode = options.SchemaMode
		jdbc.DataMode = options.DataMode
		jdbc.CustomSQL = options.CustomSQL
	}
	database, ok := options.Read(l.Report, block, l.job.Coercer.Zone)
	if ok && shapesAreKnown && l.Succeeds(func() { l.readRoute(sink, block, options, database) }) && options.Query == "" {
		l.checkWriting(sink, block)
	}
}

func (l *loader) checkQueryOptions(block *hocon.Node, options jdbcOptions) {
	const why = "because the sink has a query, which decides what is written"
	if len(options.PrimaryKeys) > 0 {
		l.Warn(hocon.At(block, "primary_keys").Errorf("is ignored, %s", why))
	}
	if options.WriteMode != sqlsink.Mirror {
		l.Fail(hocon.At(block, "write_mode").Errorf("cannot apply, %s", why).Suggest("use table in place of query"))
	}
	if options.deletesOnTombstone() || options.VersionField != "" || len(options.Tables) > 0 || options.UpdateOnly {
		l.Fail(
			hocon.At(block, "version_field", "tables", "delete_on_tombstone", "update_only").
				Errorf("cannot apply, %s", why).
				Suggest("use table in place of query"),
		)
	}
}

func (l *loader) checkWriting(sink *Sink, block *hocon.Node) {
	jdbc := sink.Jdbc
	for feed := range l.job.Source.Feeds {
		flows := slices.DeleteFunc(chain.OfFeed(sink.Flows, feed), chain.Flow.IsDiverted)
		if len(flows) == 0 {
			continue
		}
		f := &l.job.Source.Feeds[feed]
		l.checkKeysOfFeed(jdbc, block, flows)
		if jdbc.DeleteOnTombstone && jdbc.IgnoresTombstones(f) {
			l.Warn(
				hocon.At(block, "delete_on_tombstone").
					Errorf("is ignored: a tombstone names no table, and the delete event before it does the work"),
			)
		}
		for _, shape := range chain.ShapesOf(flows) {
			l.requireFields(hocon.At(block, "version_field"), shape, jdbc.VersionField)
			l.requireFields(hocon.At(block, "table"), shape, jdbc.RouteFields...)
		}
		if jdbc.SchemaMode == sqlsink.Recreate && slices.ContainsFunc(sink.Shapes[feed], (*row.Schema).Open) {
			l.Fail(hocon.At(block, "schema_save_mode").Errorf("cannot make a table without a declared schema").
				Suggest("declare the source's fields, or use data_save_mode = DROP_DATA"))
		}
	}
	if jdbc.Route.WriteMode == sqlsink.History && jdbc.VersionField != "" {
		l.Fail(hocon.At(block, "version_field").Errorf("cannot apply, because a history keeps every change").
			Suggest("remove it"))
	}
	if jdbc.DataMode == sqlsink.RunCustomSQL && strings.TrimSpace(jdbc.CustomSQL) == "" {
		l.Fail(block.Missing("custom_sql").Suggest("data_save_mode = CUSTOM_PROCESSING runs it"))
	}
	if jdbc.Destroys() && jdbc.Route.IsOpenEnded() {
		l.Fail(
			hocon.At(block, "data_save_mode", "schema_save_mode").
				Errorf("destroys data, and messages or topics choose the tables, so it could hit any table").
				Suggest("list the tables in tables = [...]"),
		)
	}
}

// checkKeysOfFeed takes one feed's flows. Under table_options, each table that is known may have a key of its own.
func (l *loader) checkKeysOfFeed(jdbc *sqlsink.Settings, block *hocon.Node, flows []chain.Flow) {
	feed := &l.job.Source.Feeds[flows[0].Feed]
	if len(jdbc.Route.Options) == 0 || slices.ContainsFunc(flows, chain.Flow.IsUnknown) {
		keys, _ := jdbc.Route.KeysOf(feed)
		l.checkKeyed(jdbc, block, feed, jdbc.MayBeKeyed(feed))
		for _, shape := range chain.ShapesOf(flows) {
			l.requireFields(hocon.At(block, "primary_keys"), shape, keys...)
		}
		return
	}
	for _, flow := range flows {
		route := jdbc.Route.For(flow.Table)
		keys, _ := route.KeysOf(feed)
		l.checkKeyed(jdbc, block, feed, route.IsKeyed(feed))
		node := hocon.At(block, "table_options")
		if slices.Equal(route.Keys, jdbc.Route.Keys) {
			node = hocon.At(block, "primary_keys")
		}
		l.requireFields(node, flow.Shape, keys...)
	}
}

func (l *loader) checkKeyed(jdbc *sqlsink.Settings, block *hocon.Node, feed *pipeline.Feed, keyed bool) {
	if jdbc.DeleteOnTombstone && !jdbc.IgnoresTombstones(feed) && !keyed {
		l.Fail(hocon.At(block, "delete_on_tombstone").Errorf("needs a key to delete by").Suggest("add primary_keys"))
	}
	if jdbc.UpdateOnly && (!keyed || jdbc.InsertOnly || jdbc.Route.WriteMode == sqlsink.History) {
		l.Fail(hocon.At(block, "update_only").Errorf("needs a key, and a sink that does not only insert").
			Suggest("add primary_keys"))
	}
	if jdbc.VersionField != "" && (!keyed || jdbc.InsertOnly) {
		l.Fail(hocon.At(block, "version_field").Errorf("applies only to an upsert").Suggest("add primary_keys"))
	}
}

// requireFields fails for a name that a declared shape lacks in every case.
func (l *loader) requireFields(node *hocon.Node, shape *row.Schema, names ...string) {
	for _, name := range names {
		_, err := shape.Find(name)
		if name != "" && err != nil &&
			!slices.ContainsFunc(shape.Names(), func(field string) bool { return strings.EqualFold(field, name) }) {
			l.Fail(node.Errorf("%v", err).SuggestNearest(name, shape.Names()))
		}
	}
}

func (o jdbcOptions) deletesOnTombstone() bool { return o.Tombstones != nil && *o.Tombstones }
