package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

type tableOptions struct {
	// `t`, `db.t`, or on PostgreSQL `schema.t`, with backticks around a name that has a dot.
	Table string `key:"table"`
	// The tables that a placeholder in `table` may lead to. `${field:name}` needs it. Default: any.
	Tables []string `key:"tables"`
	// Makes `table` default to `${table_name}`.
	Generate bool `key:"generate_sink_sql"`
	// Lets `${table_name}` lead source tables of one name, such as shards, to one table.
	MergeNamesakes bool `key:"merge_namesakes"`
	// Goes before the table's name.
	Prefix string `key:"tablePrefix"`
	// Goes after it.
	Suffix string `key:"tableSuffix"`
	// Changes the case of the table's name, and of created columns. Default: `ORIGINAL`.
	Case string `key:"field_ide" enum:"ORIGINAL,UPPERCASE,LOWERCASE"`
	// With `schema = auto`, the columns with which a missing table is [created](sql-sink.md#save-modes), such as `{ id = bigint }`.
	Columns *hocon.Node `key:"columns"`
}

var wholeNames = strings.NewReplacer(
	"${table_full_name}", "${database_name}.${schema_name}.${table_name}", "${schema_full_name}", "${database_name}.${schema_name}",
)

// readRoute works out a sink's route, and the targets that are known at start.
func (l *loader) readRoute(sink *Sink, block *hocon.Node, options jdbcOptions, own db.Settings) {
	jdbc := sink.Jdbc
	node := at(block, "table", "generate_sink_sql")
	jdbc.route = route{
		tableOptions: options.tableOptions, parts: splitQualified(wholeNames.Replace(cmp.Or(options.Table, "${table_name}"))),
		query: options.Query, database: options.Database, schema: options.Schema, keys: options.PrimaryKeys, own: own, flows: sink.flows,
		links: l.job.Chain, inputs: sink.Inputs,
	}
	r := &jdbc.route
	l.readColumns(sink, block)
	if r.query != "" {
		node = at(block, "query")
	} else if !l.isFilledIn(node, origin{}.fill(options.Table)) {
		return
	}
	if !l.isFilledIn(at(block, "database"), origin{}.fill(r.database)) || !l.isFilledIn(at(block, "schema"), origin{}.fill(r.schema)) ||
		!l.joinHome(block, r) {
		return
	}
	hocon.Expand(cmp.Or(r.query, options.Table), func(name string, field *string) (string, bool) {
		if name == "field" {
			jdbc.RouteFields = append(jdbc.RouteFields, *cmp.Or(field, new("")))
		}
		return "", false
	})
	switch {
	case r.query != "" && (jdbc.RouteFields != nil || r.isOpenEnded()):
		l.fail(node.Errorf("would be made of names that messages or a pattern choose").Suggest("route with table in place of query"))
	case slices.ContainsFunc(r.flows, isDiverted) && (r.query != "" || len(r.Tables) > 0 || jdbc.VersionField != ""):
		l.fail(at(block, "query", "tables", "version_field").Errorf("cannot apply to the table of ROUTE_TO_TABLE").
			Suggest("give that table a sink of its own, with a TableFilter before each sink"))
	case slices.Contains(jdbc.RouteFields, ""):
		l.fail(node.Errorf("names no field").Suggest("write ${field:kind}"))
	case jdbc.RouteFields != nil && len(r.Tables) == 0:
		l.fail(block.Missing("tables").Suggest("list the tables that rows may be routed to"))
	case len(r.Tables) > 0:
		l.readListedTargets(jdbc, at(block, "tables"))
	default:
		l.readKnownTargets(jdbc, node)
	}
}

// joinHome makes the first sink's connection the job's, and holds the others to the same server.
func (l *loader) joinHome(block *hocon.Node, r *route) bool {
	first := l.firstOrigin(r.flows)
	qualifiers := r.parts[:len(r.parts)-1]
	if r.query != "" {
		qualifiers = nil
	}
	if !l.settle(block, &r.own, first.fill(r.database), first.fill(r.schema), first.fill(strings.Join(qualifiers, "."))) {
		return false
	}
	if l.job.Database.Engine == "" {
		l.job.Database = r.own
	}
	r.home = l.job.Database
	switch {
	case !r.home.SameServer(r.own):
		l.fail(at(block, "url", "base-url").Errorf("differs from the first sink's server or user, so the two cannot share a transaction").
			Suggest("write a job for each"))
	case r.query != "" && r.home.DefaultSchema() != r.own.DefaultSchema():
		l.fail(at(block, "url", "base-url").Errorf("differs from the first sink's, whose connection runs the query").
			Suggest("use the same URL, and qualify the table in the query"))
	default:
		return true
	}
	return false
}

func (l *loader) firstOrigin(flows []chain.Flow) origin {
	if len(flows) == 0 {
		return origin{}
	}
	return l.job.Source.Feeds[flows[0].Feed].origin(flows[0].Table)
}

func (l *loader) readListedTargets(jdbc *Jdbc, node *hocon.Node) {
	r := &jdbc.route
	source := &l.job.Source
	r.listed = []row.TableName{}
	var feeds []int
	for _, written := range r.Tables {
		for feed := range source.Feeds {
			parts := splitQualified(written)
			// A bare name is in the database that the route gives.
			if len(parts) == 1 && !hocon.HasVariable(strings.Join(r.parts[:len(r.parts)-1], "")) {
				parts = append(slices.Clone(r.parts[:len(r.parts)-1]), parts...)
			}
			name, err := r.place(parts, l.firstOrigin(ofFeed(r.flows, feed)))
			if err != nil {
				l.fail(nameMistake(node, err))
				return
			}
			r.listed = append(r.listed, name)
			feeds = append(feeds, feed)
		}
	}
	for i, listed := range r.listed {
		// The flows of a table that is known to go elsewhere say nothing about this one.
		flows := slices.DeleteFunc(ofFeed(r.flows, feeds[i]), func(flow chain.Flow) bool {
			if !flow.Known() || !r.namesOrigin() || jdbc.RouteFields != nil {
				return false
			}
			name, err := r.tableOf(source.Feeds[flow.Feed].origin(flow.Table))
			return err != nil || r.findListed(name) < 0 || r.listed[r.findListed(name)] != listed
		})
		if len(flows) > 0 {
			jdbc.Targets = append(jdbc.Targets, r.target(source, feeds[i], listed, flows))
		}
	}
}

func (l *loader) readKnownTargets(jdbc *Jdbc, node *hocon.Node) {
	r := &jdbc.route
	for _, flow := range r.flows {
		if r.namesOrigin() && !flow.Known() {
			continue
		}
		o := l.job.Source.Feeds[flow.Feed].origin(flow.Table)
		target := Target{Feed: flow.Feed}
		if r.query == "" {
			name, err := r.tableOf(o)
			if err != nil {
				l.fail(nameMistake(node, err))
				return
			}
			target = r.target(&l.job.Source, flow.Feed, name, []chain.Flow{flow})
			target.flows = nil
		} else {
			o.shape = chain.ShapesOf(ofTable(ofFeed(r.flows, flow.Feed), flow.Table))[0]
			if o.shape.Open() && strings.Contains(r.query, "${field_names") {
				l.fail(node.Errorf("${field_names} is not known with schema = auto").Suggest("declare the schema, or list the fields"))
				return
			}
			target.Query = o.fill(r.query)
		}
		found := slices.IndexFunc(jdbc.Targets, func(t Target) bool {
			return t.Feed == target.Feed && t.Table == target.Table && t.Query == target.Query
		})
		if found < 0 {
			found = len(jdbc.Targets)
			jdbc.Targets = append(jdbc.Targets, target)
		}
		known := &jdbc.Targets[found]
		known.flows = append(known.flows, flow)
		known.Shapes = chain.ShapesOf(known.flows)
	}
}
