package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

// Target is where a sink puts the rows of one source table.
type Target struct {
	// Query wins over Table when it is set.
	Table row.TableName
	Query string
	// Keys are the columns that an upsert or a delete matches on. With OwnKey they are the table's primary key.
	Keys   []string
	OwnKey bool
	// Feed is the position of the feed that the rows come from.
	Feed int
	// Shapes are those of the rows; with schema = auto, what is known at start.
	Shapes []*row.Schema
	// Unlisted is a table that only a message, or a topic found by a pattern, has named.
	Unlisted bool
	// OneSource is a table that is named after its source table, and must not take the rows of a namesake.
	OneSource bool

	// flows are those that a known target is for.
	flows []chain.Flow
}

// route is a sink's table or query, with the placeholders still in it.
type route struct {
	tableOptions
	// parts is the table's name, split before it is filled in so that the dots of a topic's name stay in it.
	parts            []string
	query            string
	database, schema string
	keys             []string
	listed           []row.TableName
	flows            []chain.Flow
	// links are the job's chain, and inputs the streams of it that make the flows.
	links  []chain.Link
	inputs []int
	// own is the sink's connection, and home the job's.
	own, home db.Settings
}

// origin is all that a placeholder may stand for.
type origin struct {
	declaredTable
	// shape is nil for a row that is being routed.
	shape  *row.Schema
	fields map[string]string
}

func originOf(feed *Feed, topic, table string) origin {
	return feed.origin(row.ParseTablePath(table, topic))
}

func (f *Feed) origin(table row.TablePath) origin {
	o := origin{declaredTable: f.declared}
	o.TablePath = table
	return o
}

func (o origin) fill(text string) string {
	qualified := func(parts ...string) string {
		return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ".")
	}
	return hocon.Expand(text, func(name string, fallback *string) (string, bool) {
		var value string
		switch name {
		case "field":
			return o.fields[*cmp.Or(fallback, new(""))], true
		case "database_name":
			value = o.Database
		case "schema_name":
			value = o.Schema
		case "table_name":
			value = o.Name
		case "schema_full_name":
			value = qualified(o.Database, o.Schema)
		case "table_full_name":
			value = qualified(o.Database, o.Schema, o.Name)
		case "primary_key":
			value = strings.Join(o.primaryKey, ",")
		case "unique_key":
			value = strings.Join(o.uniqueKey, ",")
		case "field_names":
			if o.shape != nil {
				value = strings.Join(o.shape.Names(), ",")
			}
		default:
			return "", false
		}
		if value == "" && fallback != nil {
			value = *fallback
		}
		return value, true
	})
}

// namesOrigin reports whether the route depends on which table a row comes from.
func (r *route) namesOrigin() bool {
	text := cmp.Or(r.query, strings.Join(r.parts, ".")+r.database+r.schema)
	return strings.Contains(text, "${table_") || strings.Contains(text, "${database_") || strings.Contains(text, "${schema_")
}

// isOpenEnded reports whether rows may go to tables that the job file does not name.
func (r *route) isOpenEnded() bool {
	return r.listed == nil && r.namesOrigin() && slices.ContainsFunc(r.flows, isUnknown)
}

func isUnknown(flow chain.Flow) bool { return !flow.Known() }

func isDiverted(flow chain.Flow) bool { return flow.Diverted }

func (f Feed) hasUnknownTables() bool {
	return f.Table == "" && (f.Pattern != nil || f.Format.HasChanges())
}

// keysOf follows SeaTunnel: the keys given, else the declared ones. Change events cannot do without
// any, and auto declares none, so there the table's own key stands in.
func (r *route) keysOf(feed *Feed) (keys []string, ownKey bool) {
	for _, key := range r.keys {
		keys = append(keys, strings.FieldsFunc(origin{declaredTable: feed.declared}.fill(key), func(r rune) bool { return r == ',' })...)
	}
	if len(keys) == 0 {
		keys = feed.declared.primaryKey
		if keys == nil {
			keys = feed.declared.uniqueKey
		}
	}
	return keys, len(keys) == 0 && (feed.Format.HasChanges() || feed.Format.Shape().Open() && slices.Contains(r.keys, "${primary_key}"))
}

func (r *route) target(source *Source, feed int, table row.TableName, flows []chain.Flow) Target {
	table.Name = r.Prefix + table.Name + r.Suffix
	switch r.Case {
	case "UPPERCASE":
		table.Name = strings.ToUpper(table.Name)
	case "LOWERCASE":
		table.Name = strings.ToLower(table.Name)
	}
	target := Target{Table: table, Feed: feed, Shapes: chain.ShapesOf(flows), flows: flows}
	if !slices.ContainsFunc(flows, isDiverted) {
		target.Keys, target.OwnKey = r.keysOf(&source.Feeds[feed])
	}
	from := &source.Feeds[feed]
	namedAfterEvent := from.Table == "" && from.Format.HasChanges() && strings.Contains(r.parts[len(r.parts)-1], "${table_name")
	target.OneSource = namedAfterEvent && !r.MergeNamesakes && (target.OwnKey || target.Keys != nil)
	return target
}

func (r *route) tableOf(o origin) (row.TableName, error) {
	var parts []string
	for i, part := range r.parts {
		name := o.fill(part)
		if absentQualifier := name == "" && part != "" && i < len(r.parts)-1; !absentQualifier {
			parts = append(parts, name)
		}
	}
	// A transform's own table is one apart, even where the sink has one table for all others.
	if last := len(r.parts) - 1; !strings.Contains(r.parts[last], "${table_") && slices.ContainsFunc(ofTable(r.flows, o.TablePath), isDiverted) {
		parts[len(parts)-1] = o.Name
	}
	return r.place(parts, o)
}

func (r *route) place(parts []string, o origin) (row.TableName, error) {
	table, err := r.own.Qualify(parts, o.fill(r.database), o.fill(r.schema))
	return r.home.NameFor(r.own, table), err
}

var errNotListed = errors.New("is not among the sink's tables")

// Resolve returns the target of a row from its topic and its values of RouteFields. The error
// says what is wrong with the name of a table that it has none for.
func (s *Jdbc) Resolve(source *Source, topic string, of row.Row, values []string) (Target, error) {
	r := &s.route
	feed := source.FeedOf(topic)
	o := originOf(&source.Feeds[feed], topic, of.Table)
	flows := ofFeed(r.flows, feed)
	if r.query != "" {
		return s.queryFor(feed, o.TablePath)
	}
	// A table that is known at start has flows of its own.
	if own := ofTable(flows, o.TablePath); len(own) > 0 {
		flows = own
	} else {
		flows = slices.DeleteFunc(flows, isDiverted)
	}
	o.fields = map[string]string{}
	for i, name := range s.RouteFields {
		o.fields[name] = values[i]
	}
	name, err := r.tableOf(o)
	if err != nil {
		return Target{}, err
	}
	if r.listed != nil {
		found := r.findListed(name)
		if found < 0 {
			return Target{}, errNotListed
		}
		return r.target(source, feed, r.listed[found], flows), nil
	}
	target := r.target(source, feed, name, flows)
	target.Unlisted = r.namesOrigin() && slices.ContainsFunc(flows, isUnknown)
	// Where the shape depends on the table, only the row can say what table to create.
	if slices.ContainsFunc(flows, func(flow chain.Flow) bool { return flow.Maybe }) {
		if of.Schema != format.BareKey {
			target.Shapes = []*row.Schema{of.Schema}
		} else if shapes := r.shapesFrom(source, topic, o.TablePath); len(shapes) > 0 {
			target.Shapes = shapes
		}
	}
	return target, nil
}

// shapesFrom returns the shapes that a topic's rows will have in a table, for a bare key that comes before any of them.
func (r *route) shapesFrom(source *Source, topic string, table row.TablePath) []*row.Schema {
	feed := source.FeedOf(topic)
	streams, err := chain.Plan(r.links, []chain.Flow{{Feed: feed, Table: row.TablePath{Name: topic}, Shape: source.Feeds[feed].Format.Shape()}})
	if err != nil { // the topic's first row will report it
		return nil
	}
	return chain.ShapesOf(ofTable(chain.Merged(streams, r.inputs), table))
}

func (s *Jdbc) queryFor(feed int, table row.TablePath) (Target, error) {
	for _, table := range []row.TablePath{table, {}} {
		for _, target := range s.Targets {
			if target.Feed == feed && len(ofTable(target.flows, table)) > 0 {
				return target, nil
			}
		}
	}
	// A transform of the user's own may have changed the table.
	if found := slices.IndexFunc(s.Targets, func(t Target) bool { return t.Feed == feed }); found >= 0 {
		return s.Targets[found], nil
	}
	return Target{}, errNotListed
}

func (r *route) findListed(name row.TableName) int {
	if found := slices.Index(r.listed, name); found >= 0 {
		return found
	}
	return slices.IndexFunc(r.listed, func(t row.TableName) bool { return t.Schema == name.Schema && strings.EqualFold(t.Name, name.Name) })
}
