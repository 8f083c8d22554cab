package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/db/drivers"
	"github.com/spillway/spillway/internal/expr/javaregex"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/row"
)

// tableBlockOptions are those of one block of table_options.
type tableBlockOptions struct {
	// A regular expression for the whole of a source table's [name](table-options.md#which-tables-a-block-matches).
	Match string `key:"match" required:"true" help:"the source table, such as orders"`
	// Writes these tables. If no earlier block excludes any, all other tables are filtered.
	Include *bool `key:"include"`
	// Filters their rows and truncates.
	Exclude *bool `key:"exclude"`
	// The target's name, which may have placeholders. A name with no dot stays in the sink's schema.
	Table string `key:"table"`
	// The target's schema, or on MySQL its database. It may have placeholders.
	Schema string `key:"schema"`
	// As in the sink. `[]` goes back to the source's key.
	PrimaryKeys []string `key:"primary_keys"`
	// As in the sink.
	WriteMode sqlsink.WriteMode `key:"write_mode" enum:"MIRROR,SOFT_DELETE,HISTORY"`
	// Lets several source tables share the target.
	MergeNamesakes *bool `key:"merge_namesakes"`
	// Fields that are left out, and get no column.
	IgnoreFields []string `key:"ignore_fields"`
	// Fields whose values, except null, are written as the text `***`.
	MaskFields []string `key:"mask_fields"`
}

// readTableOptions gives a sink's route its blocks, and takes the tables that they exclude out of its flows.
func (l *loader) readTableOptions(sink *Sink, block *hocon.Node, options jdbcOptions) {
	r := &sink.Jdbc.Route
	if len(options.TableOptions) == 0 || !l.Succeeds(func() { l.refuseTableOptions(r, block, options) }) {
		return
	}
	sound := l.Succeeds(func() {
		for _, entry := range options.TableOptions {
			r.Options = append(r.Options, l.readTableBlock(r, entry))
		}
	})
	if !sound {
		return
	}
	for i, entry := range options.TableOptions {
		l.checkMatches(r.Flows, &r.Options[i], entry)
		l.checkHiddenFields(sink.Jdbc, &r.Options[i], entry)
	}
	isExcluded := func(flow chain.Flow) bool { return flow.Known() && r.Excludes(flow.Table) }
	r.Flows = slices.DeleteFunc(slices.Clone(r.Flows), isExcluded)
	sink.Flows = r.Flows
	for feed := range sink.Shapes {
		sink.Shapes[feed] = chain.ShapesOf(chain.OfFeed(sink.Flows, feed))
	}
}

func (l *loader) refuseTableOptions(r *sqlsink.Route, block *hocon.Node, options jdbcOptions) {
	switch node := hocon.At(block, "table_options"); {
	case options.Query != "":
		l.Fail(node.Errorf("cannot apply, because the sink has a query, which decides what is written").
			Suggest("use table in place of query"))
	case len(options.Tables) > 0:
		l.Fail(node.Errorf("cannot be used together with tables").
			Suggest("choose the tables with a block that has include = true"))
	case slices.ContainsFunc(r.Flows, chain.Flow.IsDiverted):
		l.Fail(node.Errorf("cannot apply to the table of ROUTE_TO_TABLE").
			Suggest("give that table a sink of its own, with a TableFilter before each sink"))
	}
}

// readTableBlock fails for an unknown key, since a misspelt mask_fields would let the values through.
func (l *loader) readTableBlock(r *sqlsink.Route, entry *hocon.Node) sqlsink.TableOption {
	var own tableBlockOptions
	if !l.Decode(entry, &own, l.Fail) {
		return sqlsink.TableOption{}
	}
	option := sqlsink.TableOption{
		Include:        own.Include != nil && *own.Include || own.Exclude != nil && !*own.Exclude,
		Exclude:        own.Exclude != nil && *own.Exclude || own.Include != nil && !*own.Include,
		SchemaName:     wholeNames.Replace(own.Schema),
		Keys:           own.PrimaryKeys,
		WriteMode:      own.WriteMode,
		MergeNamesakes: own.MergeNamesakes,
		Hidden:         pipeline.HiddenFields{Ignored: own.IgnoreFields, Masked: own.MaskFields},
	}
	match := hocon.At(entry, "match")
	var err error
	option.Match, err = javaregex.CompileWhole(own.Match)
	switch {
	case !l.IsFilledIn(match, own.Match):
	case own.Match == "":
		l.Fail(match.Errorf("must not be empty").Suggest(`".*" matches every table`))
	case err != nil:
		l.Fail(match.Errorf("%v", err).Suggest(`it is a regular expression, in which ".*" is any text`))
	}
	if option.Include && option.Exclude {
		l.Fail(hocon.At(entry, "exclude").Errorf("contradicts include").Suggest("keep one of the two"))
	}
	if own.Table != "" {
		option.Parts = drivers.SplitName(wholeNames.Replace(own.Table))
	}
	l.checkPlacement(r, &option, entry, own)
	l.checkHiddenNames(entry, own)
	return option
}

func (l *loader) checkPlacement(
	r *sqlsink.Route, option *sqlsink.TableOption, entry *hocon.Node, own tableBlockOptions,
) {
	sound := l.Succeeds(func() {
		l.checkPlaceholders(hocon.At(entry, "table"), own.Table)
		l.checkPlaceholders(hocon.At(entry, "schema"), own.Schema)
	})
	if own.Schema != "" && r.Own.Abilities().IsFile {
		l.Fail(hocon.At(entry, "schema").Errorf("cannot apply, because this database has no schemas").
			Suggest(`put a prefix in table, as in "sales_${table_name}"`))
	}
	if !sound || own.Table == "" || hocon.HasVariable(strings.Join(option.Parts[:len(option.Parts)-1], "")) {
		return
	}
	if _, err := r.Own.Qualify(option.Parts, "", ""); err != nil {
		l.Fail(drivers.NameMistake(hocon.At(entry, "table"), err))
	}
}

func (l *loader) checkPlaceholders(node *hocon.Node, text string) {
	if strings.Contains(text, "${field:") {
		l.Fail(node.Errorf("cannot be chosen by a field").Suggest("use a sink of its own, with tables = [...]"))
		return
	}
	l.IsFilledIn(node, pipeline.Placeholders{}.Fill(text))
}

// checkHiddenNames also has the job count as one that conceals fields.
func (l *loader) checkHiddenNames(entry *hocon.Node, own tableBlockOptions) {
	l.IsFilledIn(hocon.At(entry, "mask_fields"), strings.Join(own.MaskFields, ","))
	l.IsFilledIn(hocon.At(entry, "ignore_fields"), strings.Join(own.IgnoreFields, ","))
	if len(own.MaskFields)+len(own.IgnoreFields) > 0 {
		l.concealing = cmp.Or(l.concealing, "table_options")
	}
}

// checkMatches points at a block that matches no table, or names a field that none of its tables has. That can be told
// only where the job file names the tables, or declares their fields.
func (l *loader) checkMatches(flows []chain.Flow, option *sqlsink.TableOption, entry *hocon.Node) {
	var tables, fields []string
	isMatched := false
	isOpen := false
	for _, flow := range flows {
		tables = append(tables, flow.Table.String())
		if flow.IsUnknown() || option.Matches(flow.Table) {
			isMatched = true
			isOpen = isOpen || flow.Shape.Open()
			fields = append(fields, flow.Shape.Names()...)
		}
	}
	if !isMatched {
		report := l.Warn
		if !option.Hidden.IsEmpty() { // a misspelt table would get the values
			report = l.Fail
		}
		slices.Sort(tables)
		report(hocon.At(entry, "match").Errorf("matches no table that reaches this sink").
			Suggest("the tables here are %s", strings.Join(slices.Compact(tables), ", ")))
	}
	if isMatched && !isOpen {
		shape := shapeOfNames(fields)
		l.requireFields(hocon.At(entry, "mask_fields"), shape, option.Hidden.Masked...)
		l.requireFields(hocon.At(entry, "ignore_fields"), shape, option.Hidden.Ignored...)
	}
}

func shapeOfNames(names []string) *row.Schema {
	var fields []row.Field
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		fields = append(fields, row.Field{Name: name})
	}
	return row.NewSchema(fields...)
}

// checkHiddenFields refuses a block that hides what rows are matched or compared on, as far as the job file tells.
// The sink looks again at each table that it meets.
func (l *loader) checkHiddenFields(jdbc *sqlsink.Settings, option *sqlsink.TableOption, entry *hocon.Node) {
	r := &jdbc.Route
	at := func(field string) *hocon.Node {
		if option.Hidden.Masks(field) {
			return hocon.At(entry, "mask_fields")
		}
		return hocon.At(entry, "ignore_fields")
	}
	if field := jdbc.VersionField; option.Hidden.Hides(field) {
		l.Fail(at(field).Errorf("lists %s, which is the version_field", field).Suggest("keep that field"))
	}
	if option.WriteMode == sqlsink.History && jdbc.VersionField != "" {
		l.Fail(hocon.At(entry, "write_mode").Errorf("HISTORY keeps every change, so the sink's version_field cannot apply").
			Suggest("give these tables a sink of their own"))
	}
	mayGetOtherKey := option.Keys == nil &&
		slices.ContainsFunc(r.Options, func(other sqlsink.TableOption) bool { return other.Keys != nil })
	for _, flow := range r.Flows {
		var own *sqlsink.Route
		switch {
		case flow.Known() && option.Matches(flow.Table) && !r.Excludes(flow.Table):
			own = r.For(flow.Table)
		case flow.IsUnknown() && !mayGetOtherKey:
			own = r.With(option)
		default:
			continue
		}
		keys, _ := own.KeysOf(&l.job.Source.Feeds[flow.Feed])
		for _, key := range keys {
			if option.Hidden.Hides(key) {
				l.Fail(at(key).Errorf("lists %s, which is in the key that rows are matched on", key).
					Suggest("keep that field, or name another key in primary_keys"))
			}
		}
	}
}
