package sqlsink

import (
	"slices"
	"time"

	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/row"
)

// Settings is a sink that writes to the job's database.
type Settings struct {
	// Targets are those that are known at start. Resolve may find others.
	Targets []Target
	// RouteFields are the fields whose values Resolve needs.
	RouteFields []string
	// QueryAt is "file:line" of the query, for errors that only the sink can find.
	QueryAt string

	// SkipDuplicates is on_duplicate = skip.
	SkipDuplicates bool
	// With keys, NoUpsert makes an insert an INSERT and an update an UPDATE; InsertOnly makes both an INSERT.
	NoUpsert, InsertOnly bool
	// UpdateOnly, which goes with NoUpsert, makes both an UPDATE.
	UpdateOnly bool
	// SaysTombstones is set if the job file has delete_on_tombstone, whatever its value. See TombstonesOf.
	DeleteOnTombstone, SaysTombstones bool
	VersionField                      string
	// RememberDeletes is for how long a deleted row's version is kept.
	RememberDeletes time.Duration
	// SkipTruncates is on_truncate = SKIP.
	SkipTruncates bool
	ForeignKeys   ForeignKeys
	Evolution     Evolution
	// MaxTables and MaxColumns stop a producer that uses data as names. MaxColumns is 0 for the default.
	MaxTables, MaxColumns int

	SchemaMode SchemaMode
	DataMode   DataMode
	CustomSQL  string

	Route Route
	// Columns is nil unless the sink lists those with which it creates a table.
	Columns   *row.Schema
	NoIndexes bool
}

func (s *Settings) RejectsRepeats(source *pipeline.SourceSettings) bool {
	_, unkeyed := s.Keyed(source)
	return s.QueryAt == "" && !s.SkipDuplicates && (unkeyed || s.NoUpsert || s.InsertOnly)
}

// Keyed reports whether any of the rows that the sink writes by table are matched on a key, and whether any are not.
func (s *Settings) Keyed(source *pipeline.SourceSettings) (some, notAll bool) {
	for i := range source.Feeds {
		for _, r := range s.Route.Variants() {
			keyed := r.IsKeyed(&source.Feeds[i])
			some = some || keyed
			notAll = notAll || !keyed
		}
	}
	return some, notAll
}

// MayBeKeyed reports whether any of a feed's tables may be matched on a key.
func (s *Settings) MayBeKeyed(feed *pipeline.Feed) bool {
	givesKey := func(option TableOption) bool { return option.Keys != nil && s.Route.With(&option).IsKeyed(feed) }
	return s.Route.IsKeyed(feed) || slices.ContainsFunc(s.Route.Options, givesKey)
}

// Destroys reports whether a save mode may remove rows.
func (s *Settings) Destroys() bool {
	return s.SchemaMode == Recreate || s.DataMode == DropData || s.DataMode == RunCustomSQL
}

// SchemaMode is what is done about a table when the job first uses it.
type SchemaMode string

// The values of schema_save_mode that do anything.
const (
	CreateIfMissing SchemaMode = "CREATE_SCHEMA_WHEN_NOT_EXIST"
	Recreate        SchemaMode = "RECREATE_SCHEMA"
)

// DataMode is what is done about a table's rows when the job first uses it.
type DataMode string

// The values of data_save_mode that do anything.
const (
	DropData     DataMode = "DROP_DATA"
	RequireEmpty DataMode = "ERROR_WHEN_DATA_EXISTS"
	RunCustomSQL DataMode = "CUSTOM_PROCESSING"
)

// ForeignKeys is the user's choice of what the keys of a sink's tables do. It is empty if there is none.
type ForeignKeys string

// The values of foreign_keys.
const (
	EnforceKeys ForeignKeys = "ENFORCE"
	IgnoreKeys  ForeignKeys = "IGNORE"
)

// WriteMode is what a table keeps of its source's changes.
type WriteMode string

// The values of write_mode.
const (
	Mirror     WriteMode = "MIRROR"
	SoftDelete WriteMode = "SOFT_DELETE"
	History    WriteMode = "HISTORY"
)

// Evolution is the user's choice of whether tables are altered. It is empty if there is none.
type Evolution string

// The values of schema_evolution.
const (
	Evolve Evolution = "EVOLVE"
	Freeze Evolution = "FREEZE"
)
