package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/db/drivers"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/row"
)

type tableOptions struct {
	// The target table: `t`, `db.t`, or on PostgreSQL `schema.t`. It may have [placeholders](#placeholders). If a name
	// has a dot, put it in backticks.
	Table string `key:"table"`
	// The tables that a placeholder in `table` may choose. You must set it if you use `${field:name}`. Default: any
	// table.
	Tables []string `key:"tables"`
	// With `true`, the default of `table` is `${table_name}`.
	Generate bool `key:"generate_sink_sql"`
	// With `true`, source tables with the same name, such as shards, may [share one target](sql-sink.md#routing) through
	// `${table_name}`.
	MergeNamesakes bool `key:"merge_namesakes"`
	// Text to put before the table's name.
	Prefix string `key:"tablePrefix"`
	// Text to put after the table's name.
	Suffix string `key:"tableSuffix"`
	// Changes the case of the table's name, and of the columns that the job creates. `UNQUOTED` gives these names, and
	// the schema's, the case that the server gives to a name without quotes. Default: `ORIGINAL`.
	Case string `key:"field_ide" enum:"ORIGINAL,UPPERCASE,LOWERCASE,UNQUOTED"`
	// With `schema = auto`: the columns for [creating a missing table](sql-sink.md#save-modes), such as `{ id = bigint
	// }`.
	Columns *hocon.Node `key:"columns"`
	// A list of blocks with [different settings for some tables](table-options.md).
	TableOptions []*hocon.Node `key:"table_options" split:"false"`
}

var wholeNames = strings.NewReplacer("${table_full_name}", "${database_name}.${schema_name}.${table_name}",
	"${schema_full_name}", "${database_name}.${schema_name}")

// readRoute works out a sink's route, and the targets that are known at start.
func (l *loader) readRoute(sink *Sink, block *hocon.Node, options jdbcOptions, own db.Settings) {
	jdbc := sink.Jdbc
	node := hocon.At(block, "table", "generate_sink_sql")
	jdbc.Route = sqlsink.Route{
		Prefix:         options.Prefix,
		Suffix:         options.Suffix,
		Case:           options.Case,
		MergeNamesakes: options.MergeNamesakes,
		WriteMode:      options.WriteMode,
		Parts:          drivers.SplitName(wholeNames.Replace(cmp.Or(options.Table, "${table_name}"))),
		Query:          options.Query,
		DatabaseName:   options.Database,
		SchemaName:     options.Schema,
		Keys:           options.PrimaryKeys,
		Own:            own,
		Flows:          sink.Flows,
		Links:          l.job.Chain,
		Inputs:         sink.Inputs,
	}
	r := &jdbc.Route
	l.readColumns(sink, block, options.Columns)
	if r.Query != "" {
		node = hocon.At(block, "query")
	} else if !l.IsFilledIn(node, pipeline.Placeholders{}.Fill(options.Table)) {
		return
	}
	if !l.IsFilledIn(hocon.At(block, "database"), pipeline.Placeholders{}.Fill(r.DatabaseName)) ||
		!l.IsFilledIn(hocon.At(block, "schema"), pipeline.Placeholders{}.Fill(r.SchemaName)) ||
		!l.joinHome(block, r) || !l.Succeeds(func() { l.readTableOptions(sink, block, options) }) {
		return
	}
	hocon.Expand(cmp.Or(r.Query, options.Table), func(name string, field *string) (string, bool) {
		if name == "field" {
			jdbc.RouteFields = append(jdbc.RouteFields, *cmp.Or(field, new("")))
		}
		return "", false
	})
	assumesOwnRows := r.Query != "" || len(options.Tables) > 0 || jdbc.VersionField != ""
	switch {
	case r.Query != "" && (jdbc.RouteFields != nil || r.IsOpenEnded()):
		l.Fail(
			node.Errorf("has a placeholder that messages or a topic pattern would fill, which is not safe in SQL").
				Suggest("put the placeholder in table, and remove query"),
		)
	case slices.ContainsFunc(r.Flows, chain.Flow.IsDiverted) && assumesOwnRows:
		l.Fail(hocon.At(block, "query", "tables", "version_field").Errorf("cannot apply to the table of ROUTE_TO_TABLE").
			Suggest("give that table a sink of its own, with a TableFilter before each sink"))
	case slices.Contains(jdbc.RouteFields, ""):
		l.Fail(node.Errorf("names no field").Suggest("write ${field:kind}"))
	case jdbc.RouteFields != nil && len(options.Tables) == 0:
		l.Fail(block.Missing("tables").Suggest("list the tables that rows may be routed to"))
	case len(options.Tables) > 0:
		l.readListedTargets(jdbc, options.Tables, hocon.At(block, "tables"))
	default:
		l.readKnownTargets(jdbc, node)
	}
}

// joinHome makes the first sink's connection the job's, and holds the others to the same server.
func (l *loader) joinHome(block *hocon.Node, r *sqlsink.Route) bool {
	first := l.firstOrigin(r.Flows)
	qualifiers := r.Parts[:len(r.Parts)-1]
	if r.Query != "" {
		qualifiers = nil
	}
	if !drivers.ChooseDatabase(
		l.Report, block, &r.Own, first.Fill(r.DatabaseName), first.Fill(r.SchemaName),
		first.Fill(strings.Join(qualifiers, ".")),
	) {
		return false
	}
	if !l.job.Database.IsSet() {
		l.job.Database = r.Own
	}
	r.Home = l.job.Database
	switch {
	case !r.Home.SameServer(r.Own):
		l.Fail(
			hocon.At(block, "url", "base-url").
				Errorf("differs from the first sink's server or user, so the two cannot share a transaction").
				Suggest("write a job for each"),
		)
	case r.Query != "" && r.Home.DefaultSchema() != r.Own.DefaultSchema():
		l.Fail(hocon.At(block, "url", "base-url").Errorf("differs from the first sink's, whose connection runs the query").
			Suggest("use the same URL, and qualify the table in the query"))
	default:
		return true
	}
	return false
}

func (l *loader) firstOrigin(flows []chain.Flow) pipeline.Placeholders {
	if len(flows) == 0 {
		return pipeline.Placeholders{}
	}
	return l.job.Source.Feeds[flows[0].Feed].Placeholders(flows[0].Table)
}

func (l *loader) readListedTargets(jdbc *sqlsink.Settings, tables []string, node *hocon.Node) {
	r := &jdbc.Route
	source := &l.job.Source
	r.Listed = []row.TableName{}
	var feeds []int
	for _, written := range tables {
		for feed := range source.Feeds {
			parts := drivers.SplitName(written)
			// A bare name is in the database that the route gives.
			if len(parts) == 1 && !hocon.HasVariable(strings.Join(r.Parts[:len(r.Parts)-1], "")) {
				parts = append(slices.Clone(r.Parts[:len(r.Parts)-1]), parts...)
			}
			name, err := r.Place(parts, l.firstOrigin(chain.OfFeed(r.Flows, feed)))
			if err != nil {
				l.Fail(drivers.NameMistake(node, err))
				return
			}
			r.Listed = append(r.Listed, name)
			feeds = append(feeds, feed)
		}
	}
	for i, listed := range r.Listed {
		// The flows of a table that is known to go elsewhere say nothing about this one.
		flows := slices.DeleteFunc(chain.OfFeed(r.Flows, feeds[i]), func(flow chain.Flow) bool {
			if !flow.Known() || !r.NamesOrigin() || jdbc.RouteFields != nil {
				return false
			}
			name, err := r.TableOf(source.Feeds[flow.Feed].Placeholders(flow.Table))
			return err != nil || r.FindListed(name) < 0 || r.Listed[r.FindListed(name)] != listed
		})
		if len(flows) > 0 {
			jdbc.Targets = append(jdbc.Targets, r.Target(source, feeds[i], listed, flows))
		}
	}
}

func (l *loader) readKnownTargets(jdbc *sqlsink.Settings, node *hocon.Node) {
	for _, flow := range jdbc.Route.Flows {
		if jdbc.Route.NamesOrigin() && !flow.Known() {
			continue
		}
		r := jdbc.Route.For(flow.Table)
		o := l.job.Source.Feeds[flow.Feed].Placeholders(flow.Table)
		target := sqlsink.Target{Feed: flow.Feed}
		if r.Query == "" {
			name, err := r.TableOf(o)
			if err != nil {
				l.Fail(drivers.NameMistake(node, err))
				return
			}
			target = r.Target(&l.job.Source, flow.Feed, name, []chain.Flow{flow})
			target.Flows = nil
		} else {
			o.Shape = chain.ShapesOf(chain.OfTable(chain.OfFeed(r.Flows, flow.Feed), flow.Table))[0]
			if o.Shape.Open() && strings.Contains(r.Query, "${field_names") {
				l.Fail(
					node.Errorf("${field_names} is not known with schema = auto").Suggest("declare the schema, or list the fields"),
				)
				return
			}
			target.Query = o.Fill(r.Query)
		}
		found := slices.IndexFunc(jdbc.Targets, func(t sqlsink.Target) bool {
			return t.Feed == target.Feed && t.Table == target.Table && t.Query == target.Query &&
				(len(r.Options) == 0 || t.Manner() == target.Manner())
		})
		isOtherMode := func(t sqlsink.Target) bool { return t.Table == target.Table && t.WriteMode != target.WriteMode }
		if len(r.Options) > 0 && slices.ContainsFunc(jdbc.Targets, isOtherMode) {
			l.Fail(node.Errorf("sends source tables with different write modes to the same table, %s", target.Table).
				Suggest("give each its own table in table_options"))
		}
		if found < 0 {
			found = len(jdbc.Targets)
			jdbc.Targets = append(jdbc.Targets, target)
		}
		known := &jdbc.Targets[found]
		known.Flows = append(known.Flows, flow)
		known.Shapes = r.Hidden.Shapes(chain.ShapesOf(known.Flows))
	}
}

// readColumns reads what a table is created with when no declared schema says so.
func (l *loader) readColumns(sink *Sink, block, node *hocon.Node) {
	switch {
	case node == nil:
	case sink.Jdbc.Route.Query != "":
		l.Fail(node.Errorf("cannot apply, because a query creates no table").Suggest("remove it"))
	case !sink.Jdbc.HasOpenShape():
		l.Fail(
			node.Errorf("cannot apply, because the table is created from the declared schema").
				Suggest("remove it, or use schema = auto"),
		)
	default:
		sink.Jdbc.Columns = row.NewSchema(l.fields(node)...)
		l.requireFields(hocon.At(block, "primary_keys"), sink.Jdbc.Columns, sink.Jdbc.Route.Keys...)
		l.requireFields(hocon.At(block, "version_field"), sink.Jdbc.Columns, sink.Jdbc.VersionField)
	}
}
