package pipeline

import (
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/pipeline/fake"
	"github.com/spillway/spillway/row"

	"github.com/spillway/spillway/offsets"
)

// SourceSettings is the Kafka source, or FakeSource.
type SourceSettings struct {
	kafka.Config
	offsets.Subscription
	Feeds []Feed
	// Fakes follows Feeds, and is nil for Kafka.
	Fakes         []*fake.Table
	UnknownFields UnknownFields
	// IgnoredFields are those that the Jdbc sinks drop.
	IgnoredFields []string
}

const FakeSource = "FakeSource"

// IsFake reports whether the source is FakeSource. Its job has neither brokers nor bookkeeping until a run gives it
// some.
func (s *SourceSettings) IsFake() bool { return s.Fakes != nil }

// Plugin returns the plugin_name of the source's dead letters.
func (s *SourceSettings) Plugin() string {
	if s.IsFake() {
		return FakeSource
	}
	return "Kafka"
}

// FeedOf returns the position in Feeds of a topic that the source reads. A feed that lists the topic
// wins over one whose pattern matches it.
func (s *SourceSettings) FeedOf(topic string) int {
	if listing := slices.IndexFunc(s.Feeds, func(f Feed) bool { return slices.Contains(f.Topics, topic) }); listing >= 0 {
		return listing
	}
	return max(0, slices.IndexFunc(s.Feeds, func(f Feed) bool { return f.Pattern != nil && f.Pattern.MatchString(topic) }))
}

// StartOf returns where a topic is first read from.
func (s *SourceSettings) StartOf(topic string) offsets.Start {
	start := s.Feeds[s.FeedOf(topic)].Start
	start.ByPattern = s.Pattern != nil
	return start
}

// Ignores reports whether ignore_fields lists a name, in any case, as columns are matched.
func (s *SourceSettings) Ignores(field string) bool {
	return slices.ContainsFunc(s.IgnoredFields, func(name string) bool { return strings.EqualFold(name, field) })
}

// Flows returns the source's tables.
func (s *SourceSettings) Flows() (flows []chain.Flow) {
	for i, feed := range s.Feeds {
		flow := chain.Flow{Feed: i, Table: feed.Declaration.TablePath, Shape: feed.Format.Shape()}
		if flow.Known() || feed.HasUnknownTables() || len(feed.Topics) == 0 {
			flows = append(flows, flow)
			continue
		}
		for _, topic := range feed.Topics {
			flow.Table = row.TablePath{Name: topic}
			flows = append(flows, flow)
		}
	}
	return flows
}

// UnknownFields is what becomes of a field that has no column, under schema = auto.
type UnknownFields string

// The values of unknown_fields.
const (
	// DefaultUnknown leaves the choice to each table.
	DefaultUnknown UnknownFields = ""
	IgnoreUnknown  UnknownFields = "ignore"
	RejectUnknown  UnknownFields = "reject"
	AddUnknown     UnknownFields = "add_column"
)

// HasChanges reports whether any feed has change events.
func (s *SourceSettings) HasChanges() bool {
	return slices.ContainsFunc(s.Feeds, func(f Feed) bool { return f.Format.HasChanges() })
}
