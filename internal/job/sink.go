package job

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/hocon"
)

type sinkOptions struct {
	Query         string        `key:"query"`
	OnDuplicate   string        `key:"on_duplicate" enum:"reject,skip"`
	BatchSize     int           `key:"batch_size" default:"5000" min:"1" max:"10000000"`
	BatchInterval time.Duration `key:"batch_interval_ms" unit:"ms" min:"0"`
	pluginOptions
	connectionOptions
	tableOptions
	upsertOptions
	unsupportedSink
	unsupportedSaveModes
}

type tableOptions struct {
	Table    string `key:"table"`
	Generate bool   `key:"generate_sink_sql"`
	Prefix   string `key:"tablePrefix"`
	Suffix   string `key:"tableSuffix"`
	Case     string `key:"field_ide" enum:"ORIGINAL,UPPERCASE,LOWERCASE"`
	// CustomSQL runs only under a data_save_mode that is refused.
	CustomSQL string `key:"custom_sql"`
}

type upsertOptions struct {
	PrimaryKeys []string `key:"primary_keys"`
	Enabled     bool     `key:"enable_upsert" default:"true"`
	InsertOnly  bool     `key:"support_upsert_by_insert_only"`
	UpdateKeys  bool     `key:"is_primary_key_updated"`
}

// readSink leaves out what depends on the source, unless that is sound.
func (l *loader) readSink(block *hocon.Node, sourceIsSound bool) {
	var options sinkOptions
	sound := l.decode(block, &options, l.warn)
	l.refuse(options.unsupportedSink)
	hasQuery := strings.TrimSpace(options.Query) != ""
	if !hasQuery {
		l.refuse(options.unsupportedSaveModes)
		l.refuseUpsert(block, options.upsertOptions)
	}
	if !sound {
		return
	}
	sink := &l.job.Sink
	sink.SkipDuplicates = options.OnDuplicate == "skip"
	sink.BatchSize, sink.BatchInterval = options.BatchSize, options.BatchInterval
	sink.Database, sound = l.database(block, options.connectionOptions)

	switch {
	case !hasQuery && options.Table == "" && !options.Generate:
		l.fail(block.Missing("table").Suggest(`add table = "...", or a query`))
		return
	case !sourceIsSound:
		return
	case hasQuery:
		query := at(block, "query")
		sink.Query, sink.QueryAt = l.fillPlaceholders(query, options.Query), query.String()
		if len(options.PrimaryKeys) > 0 {
			l.warn(at(block, "primary_keys").Errorf("is ignored, because the query alone says what is written"))
		}
	default:
		sound = l.succeeds(func() { sink.Table = l.sinkTable(block, options.tableOptions) }) && sound
	}
	connection := options.connectionOptions
	sound = sound && l.succeeds(func() {
		connection.Database = l.fillPlaceholders(at(block, "database"), connection.Database)
		connection.Schema = l.fillPlaceholders(at(block, "schema"), connection.Schema)
	})
	if sound {
		l.place(block, connection, &sink.Database, &sink.Table)
	}
}

// refuseUpsert fails where SeaTunnel would write by key, which it also does for a key of the source's schema.
func (l *loader) refuseUpsert(block *hocon.Node, options upsertOptions) {
	if !options.Enabled || options.InsertOnly {
		return
	}
	const instead = "set enable_upsert = false in the sink to insert, with on_duplicate for repeated keys"
	namesColumn := func(key string) bool { return key != "${primary_key}" && key != "${unique_key}" }
	if slices.ContainsFunc(options.PrimaryKeys, namesColumn) {
		l.fail(notSupported(at(block, "primary_keys"), "an upsert").Suggest(instead))
	} else if len(l.job.Source.Feeds) > 0 && l.job.Source.Feeds[0].declared.keyAt != nil {
		l.fail(notSupported(l.job.Source.Feeds[0].declared.keyAt, "the upsert that a declared key asks for").Suggest(instead))
	}
}

func (l *loader) sinkTable(block *hocon.Node, options tableOptions) TableName {
	node := at(block, "table", "generate_sink_sql")
	written := cmp.Or(options.Table, "${table_name}")
	// The parts are filled in one by one, so that the dots of a topic's name stay in the table's.
	written = strings.NewReplacer(
		"${table_full_name}", "${database_name}.${schema_name}.${table_name}",
		"${schema_full_name}", "${database_name}.${schema_name}",
	).Replace(written)
	var parts []string
	filled := l.succeeds(func() {
		all := splitQualified(written)
		for i, part := range all {
			name := l.fillPlaceholders(node, part)
			if absentQualifier := name == "" && part != "" && i < len(all)-1; !absentQualifier {
				parts = append(parts, name)
			}
		}
	})
	if !filled || !l.isFilledIn(node, strings.Join(parts, ".")) {
		return TableName{}
	}
	table, _ := l.tableName(node, parts)
	table.Name = options.Prefix + table.Name + options.Suffix
	switch options.Case {
	case "UPPERCASE":
		table.Name = strings.ToUpper(table.Name)
	case "LOWERCASE":
		table.Name = strings.ToLower(table.Name)
	}
	return table
}
