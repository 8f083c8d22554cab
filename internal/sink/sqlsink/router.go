package sqlsink

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/db/drivers"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

// maxRoutes bounds the caches when messages name ever new tables.
const maxRoutes = 4096

// address is all that a row's target depends on.
type address struct {
	sink                 int
	topic, table, fields string
}

// destination is a target, or why there is none.
type destination struct {
	target    *target
	rejection *row.Rejection
}

// router finds the targets of one Writer's rows.
type router struct {
	sink    *Sink
	routes  map[address]destination
	targets map[targetID]*target
	// sources has the source table of each target that takes only one, and claims wait for Prepare to find more.
	sources map[row.TableName]string
	claims  []sourceClaim

	lastAddress address
	last        destination
	values      []string
}

// targetID lets feeds that go to the same table in the same way share a target, and so statements.
type targetID struct {
	sink   int
	table  row.TableName
	query  string
	manner Manner
}

func (r *router) route(topic string, out *chain.Output) destination {
	owner := r.sink.options.Sinks[out.Sink]
	at := address{sink: out.Sink, topic: topic, table: out.Table}
	r.values = r.values[:0]
	for _, name := range owner.RouteFields {
		position, _ := out.Schema.Find(name)
		if out.At(position).IsMissing() {
			return destination{rejection: row.Reject(row.NoRoute, name, name+" has no value, and it chooses the table")}
		}
		r.values = append(r.values, out.At(position).Text())
	}
	at.fields = strings.Join(r.values, "\x00")
	if at == r.lastAddress && r.last != (destination{}) {
		return r.last
	}
	found, known := r.routes[at]
	if !known {
		if len(r.routes) >= maxRoutes {
			clear(r.routes)
		}
		// The names may point into a message, which the cache must not keep alive.
		at.table = strings.Clone(at.table)
		at.fields = strings.Clone(at.fields)
		found = r.resolve(owner, at, out.Schema)
		if found.target != nil {
			rejection, final := r.checkSource(found.target, at)
			if !final {
				return found
			}
			if rejection != nil {
				found = destination{rejection: rejection}
			}
		}
		r.routes[at] = found
	}
	r.lastAddress = at
	r.last = found
	return found
}

func (r *router) resolve(owner *Settings, at address, shape *row.Schema) destination {
	settings, err := owner.Resolve(r.sink.options.Source, at.topic, row.Row{Table: at.table, Schema: shape}, r.values)
	if err != nil {
		return destination{rejection: noRoute(owner, err.Error(), at)}
	}
	if settings.Unlisted && r.sink.isOffLimits(settings.Table, settings.OneSource) {
		const why = "is one of Spillway's own tables or a system table, or has a name that is not allowed"
		return destination{rejection: noRoute(owner, why, at)}
	}
	id := targetID{sink: at.sink, table: settings.Table, query: settings.Query, manner: settings.Manner()}
	if r.targets[id] == nil {
		r.targets[id] = r.sink.newTarget(owner, settings)
	}
	return destination{target: r.targets[id]}
}

func noRoute(owner *Settings, predicate string, at address) *row.Rejection {
	chosen := row.ReadableTable(at.table)
	if at.fields != "" {
		chosen = at.fields
	}
	return &row.Rejection{
		Code:    row.NoRoute,
		Fields:  owner.RouteFields,
		Message: "the row's table " + predicate,
		Detail:  "got " + db.Storable(chosen, 100),
	}
}

var (
	// plainName is a name that every server takes, and can look up without an error.
	plainName = regexp.MustCompile(
		`^[^\x00-\x1F\x7F\x{FFFD}\x{10000}-\x{10FFFF}]*[^\x00-\x20\x7F\x{FFFD}\x{10000}-\x{10FFFF}]$`,
	)
	ownTable = regexp.MustCompile(`(?i)^spillway_`)
)

const (
	maxNameBytes = 63
	// maxSourceNameChars is MySQL's. PostgreSQL cuts such a name short, which only a table of one source can allow.
	maxSourceNameChars = 64
)

// isOffLimits keeps a message from choosing one of our own tables or the server's.
func (s *Sink) isOffLimits(name row.TableName, hasOneSource bool) bool {
	isPlain := func(name string) bool { return len(name) <= maxNameBytes && plainName.MatchString(name) }
	isSources := hasOneSource && utf8.RuneCountInString(name.Name) <= maxSourceNameChars &&
		plainName.MatchString(name.Name)
	return !isPlain(name.Name) && !isSources || name.Schema != "" && !isPlain(name.Schema) ||
		ownTable.MatchString(name.Name) || drivers.IsSystemTable(name) ||
		slices.ContainsFunc(s.options.ErrorTables, func(table string) bool { return strings.EqualFold(table, name.Name) })
}
