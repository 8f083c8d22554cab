package pipeline

import (
	"regexp"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// Feed is topics that are read alike: the whole source, or one entry of its tables_configs.
type Feed struct {
	// Either Topics or Pattern is set. Pattern is anchored at both ends.
	Topics  []string
	Pattern *regexp.Regexp
	Start   offsets.Start
	Format  format.Config
	// Table is schema.table; when it is empty a row's table is its change event's, else its topic.
	Table string
	// SkipMalformed is format_error_handle_way = skip: what cannot be decoded is logged and counted as filtered.
	SkipMalformed bool

	Declaration DeclaredTable
}

// DeclaredTable is what a schema block says about the table that its rows come from.
type DeclaredTable struct {
	row.TablePath
	// Exact spells the table for a topic of any name.
	Exact                 string
	PrimaryKey, UniqueKey []string
	Columns               map[string]ColumnOptions
	Indexes               []db.IndexDef
}

// ColumnOptions are what a schema block says about a field besides its name and type.
type ColumnOptions struct {
	// Length is zero for no limit.
	Length int
	// Scale is nil unless the digits of a time's fraction are declared.
	Scale   *int
	NotNull bool
	Comment string
	// Default is only for Assert to compare: as in SeaTunnel, neither a row nor a table gets it.
	Default string
}

// RowTable returns the table that a feed with a Table gives its rows of a topic.
func (f *Feed) RowTable(topic string) string {
	if f.Table == f.Declaration.Name || f.Table != topic && f.Declaration.Database != "" {
		return f.Table
	}
	return f.Declaration.Exact
}

func (f *Feed) Placeholders(table row.TablePath) Placeholders {
	o := Placeholders{DeclaredTable: f.Declaration}
	o.TablePath = table
	return o
}

func (f Feed) HasUnknownTables() bool {
	return f.Table == "" && (f.Pattern != nil || f.Format.NamesTables())
}
