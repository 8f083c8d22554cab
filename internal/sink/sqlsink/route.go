package sqlsink

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/row"

	"github.com/spillway/spillway/internal/pipeline/chain"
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

	WriteMode WriteMode
	// Hidden are the fields that the pipeline has masked or left out, as it has in Shapes.
	Hidden pipeline.HiddenFields
	// Flows are those that a known target is for.
	Flows []chain.Flow
}

// Manner is all that decides how a target's table is written. Targets of one table that agree in it are as one.
type Manner struct {
	keys, ignored, masked string
	ownKey, oneSource     bool
	mode                  WriteMode
}

// Manner returns the target's.
func (t *Target) Manner() Manner {
	join := func(names []string) string { return strings.Join(names, "\x00") }
	return Manner{
		keys: join(t.Keys), ignored: join(t.Hidden.Ignored), masked: join(t.Hidden.Masked),
		ownKey: t.OwnKey, oneSource: t.OneSource, mode: t.WriteMode,
	}
}

// Route is a sink's table or query, with the placeholders still in it.
type Route struct {
	// Prefix and Suffix go around the table's name, and Case is field_ide.
	Prefix, Suffix, Case string
	// MergeNamesakes lets source tables of one name share a table.
	MergeNamesakes bool
	WriteMode      WriteMode
	// Parts is the table's name, split before it is filled in so that the dots of a topic's name stay in it.
	Parts                    []string
	Query                    string
	DatabaseName, SchemaName string
	Keys                     []string
	Listed                   []row.TableName
	Flows                    []chain.Flow
	// Links are the job's chain, and inputs the streams of it that make the flows.
	Links  []chain.Link
	Inputs []int
	// Own is the sink's connection, and home the job's.
	Own, Home db.Settings

	// Options are the sink's table_options. Hidden and isRenamed are set only in a route that For has applied them to.
	Options   []TableOption
	Hidden    pipeline.HiddenFields
	isRenamed bool
}

// NamesOrigin reports whether the route depends on which table a row comes from.
func (r *Route) NamesOrigin() bool { return len(r.Options) > 0 || r.hasPlaceholders() }

func (r *Route) hasPlaceholders() bool {
	text := cmp.Or(r.Query, strings.Join(r.Parts, ".")+r.DatabaseName+r.SchemaName)
	return strings.Contains(text, "${table_") || strings.Contains(text, "${database_") ||
		strings.Contains(text, "${schema_")
}

// IsOpenEnded reports whether rows may go to tables that the job file does not name.
func (r *Route) IsOpenEnded() bool {
	return r.Listed == nil && r.NamesOrigin() && slices.ContainsFunc(r.Flows, chain.Flow.IsUnknown)
}

// KeysOf follows SeaTunnel: the keys given, else the declared ones. Change events cannot do without
// any, and auto declares none, so there the table's own key stands in.
func (r *Route) KeysOf(feed *pipeline.Feed) (keys []string, ownKey bool) {
	for _, key := range r.Keys {
		keys = append(
			keys,
			strings.FieldsFunc(
				pipeline.Placeholders{DeclaredTable: feed.Declaration}.Fill(key), func(r rune) bool { return r == ',' },
			)...)
	}
	if len(keys) == 0 {
		keys = feed.Declaration.PrimaryKey
		if keys == nil {
			keys = feed.Declaration.UniqueKey
		}
	}
	asksForPrimaryKey := feed.Format.Shape().Open() && slices.Contains(r.Keys, "${primary_key}")
	return keys, len(keys) == 0 && (feed.Format.HasChanges() || asksForPrimaryKey)
}

// IsKeyed reports whether a feed's rows are matched on a key.
func (r *Route) IsKeyed(feed *pipeline.Feed) bool {
	keys, ownKey := r.KeysOf(feed)
	return len(keys) > 0 || ownKey
}

func (r *Route) Target(source *pipeline.SourceSettings, feed int, table row.TableName, flows []chain.Flow) Target {
	table.Name = r.inCase(r.Prefix + table.Name + r.Suffix)
	if r.Case == "UNQUOTED" {
		table.Schema = r.inCase(table.Schema)
	}
	target := Target{Table: table, Feed: feed, Shapes: r.Hidden.Shapes(chain.ShapesOf(flows)), Flows: flows}
	target.Hidden = r.Hidden
	if !slices.ContainsFunc(flows, chain.Flow.IsDiverted) {
		target.WriteMode = r.WriteMode
		target.Keys, target.OwnKey = r.KeysOf(&source.Feeds[feed])
	}
	from := &source.Feeds[feed]
	namedAfterEvent := from.Table == "" && from.Format.HasChanges() &&
		(r.isRenamed || strings.Contains(r.Parts[len(r.Parts)-1], "${table_name"))
	target.OneSource = namedAfterEvent && !r.MergeNamesakes && (target.OwnKey || target.Keys != nil)
	return target
}

// inCase applies field_ide.
func (r *Route) inCase(name string) string {
	switch r.Case {
	case "UPPERCASE":
		return strings.ToUpper(name)
	case "LOWERCASE":
		return strings.ToLower(name)
	case "UNQUOTED":
		// A server that tells names apart by their case is one that lowers those with no quotes.
		if r.Own.Abilities().NamesKeepCase {
			return strings.ToLower(name)
		}
		return name
	default:
		return name
	}
}

func (r *Route) TableOf(o pipeline.Placeholders) (row.TableName, error) {
	var parts []string
	for i, part := range r.Parts {
		name := o.Fill(part)
		if absentQualifier := name == "" && part != "" && i < len(r.Parts)-1; !absentQualifier {
			parts = append(parts, name)
		}
	}
	// Rows that a transform diverts keep their own table's name, even if the sink names one fixed table.
	last := len(r.Parts) - 1
	if !strings.Contains(r.Parts[last], "${table_") &&
		slices.ContainsFunc(chain.OfTable(r.Flows, o.TablePath), chain.Flow.IsDiverted) {
		parts[len(parts)-1] = o.Name
	}
	return r.Place(parts, o)
}

func (r *Route) Place(parts []string, o pipeline.Placeholders) (row.TableName, error) {
	table, err := r.Own.Qualify(parts, o.Fill(r.DatabaseName), o.Fill(r.SchemaName))
	return r.Home.NameFor(r.Own, table), err
}

// shapesFrom returns the shapes that a topic's rows will have in a table, for a bare key that comes before any of them.
func (r *Route) shapesFrom(source *pipeline.SourceSettings, topic string, table row.TablePath) []*row.Schema {
	feed := source.FeedOf(topic)
	streams, err := chain.Plan(r.Links,
		[]chain.Flow{{Feed: feed, Table: row.TablePath{Name: topic}, Shape: source.Feeds[feed].Format.Shape()}})
	if err != nil { // the topic's first row will report it
		return nil
	}
	return chain.ShapesOf(chain.OfTable(chain.Merged(streams, r.Inputs), table))
}

func (r *Route) FindListed(name row.TableName) int {
	if found := slices.Index(r.Listed, name); found >= 0 {
		return found
	}
	return slices.IndexFunc(r.Listed,
		func(t row.TableName) bool { return t.Schema == name.Schema && strings.EqualFold(t.Name, name.Name) })
}

var errNotListed = errors.New("is not among the sink's tables")

// Resolve returns the target of a row from its topic and its values of RouteFields. The error
// says what is wrong with the name of a table that it has none for.
func (s *Settings) Resolve(source *pipeline.SourceSettings, topic string, of row.Row, values []string) (Target, error) {
	feed := source.FeedOf(topic)
	o := pipeline.PlaceholdersOf(&source.Feeds[feed], topic, of.Table)
	r := s.Route.For(o.TablePath)
	flows := chain.OfFeed(r.Flows, feed)
	if r.Query != "" {
		return s.queryFor(feed, o.TablePath)
	}
	// A table that is known at start has flows of its own.
	if own := chain.OfTable(flows, o.TablePath); len(own) > 0 {
		flows = own
	} else {
		flows = slices.DeleteFunc(flows, chain.Flow.IsDiverted)
	}
	o.Fields = map[string]string{}
	for i, name := range s.RouteFields {
		o.Fields[name] = values[i]
	}
	name, err := r.TableOf(o)
	if err != nil {
		return Target{}, err
	}
	if r.Listed != nil {
		found := r.FindListed(name)
		if found < 0 {
			return Target{}, errNotListed
		}
		return r.Target(source, feed, r.Listed[found], flows), nil
	}
	target := r.Target(source, feed, name, flows)
	target.Unlisted = r.NamesOrigin() && slices.ContainsFunc(flows, chain.Flow.IsUnknown)
	// Where the shape depends on the table, only the row can say what table to create.
	if slices.ContainsFunc(flows, func(flow chain.Flow) bool { return flow.Maybe }) {
		if of.Schema != format.BareKey {
			target.Shapes = []*row.Schema{of.Schema}
		} else if shapes := r.shapesFrom(source, topic, o.TablePath); len(shapes) > 0 {
			target.Shapes = r.Hidden.Shapes(shapes)
		}
	}
	return target, nil
}

func (s *Settings) queryFor(feed int, table row.TablePath) (Target, error) {
	for _, table := range []row.TablePath{table, {}} {
		for _, target := range s.Targets {
			if target.Feed == feed && len(chain.OfTable(target.Flows, table)) > 0 {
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
