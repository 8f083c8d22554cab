package inspect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
)

const (
	// sampledMessages is shared by the topics, but each gets at least minTopicSample.
	sampledMessages = 400
	minTopicSample  = 20
	maxSampledRows  = 10_000
	maxNamedFields  = 50
)

var unmatchedOutcomes = map[pipeline.UnknownFields]string{
	pipeline.RejectUnknown: "rows that have them become UNKNOWN_FIELD letters. Add the columns, " +
		"or list the fields in ignore_fields",
	pipeline.AddUnknown:    "the job will add the columns, if it may alter the table",
	pipeline.IgnoreUnknown: "they are dropped, because unknown_fields is ignore",
}

// checkFields names the fields of a sample that have no column, or whose values are in doubt. It gives notes
// and never fails the check, since one stray message must not keep a job from starting.
func (c *checker) checkFields(ctx context.Context) {
	if !c.OK || !c.job.HasSQL() || c.job.Source.IsFake() {
		return
	}
	if !slices.ContainsFunc(c.job.Sinks, mayMeetUnknownFields) && !slices.ContainsFunc(c.job.Source.Feeds, mayHaveDoubts) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	sampler := &fieldSampler{job: c.job, reader: pipeline.New(c.job.Pipeline()), comparer: c.sink.NewComparer()}
	if sampler.reader.Memory != nil {
		sampler.reader.Memory.AnyKey = true
	}
	_, err := onDatabase(c.job.Database, true, func(ctx context.Context, pool *db.Pool) (string, error) {
		if err := c.recallCreatedTables(ctx, pool); err != nil {
			return "", err
		}
		return "", sampler.readTopics(ctx, pool, c.topics)
	})(ctx)
	for _, found := range sampler.found {
		note := fmt.Sprintf("%s has no column for %s, which sampled messages have; %s",
			found.Table, strings.Join(found.Fields, ", "), unmatchedOutcomes[found.Policy])
		c.Warnings = append(c.Warnings, Printable(note))
	}
	for _, note := range sampler.doubts.notes() {
		c.Warnings = append(c.Warnings, Printable(note))
	}
	if err != nil {
		c.Warnings = append(c.Warnings, Printable("the search for fields that have no column is incomplete: "+err.Error()))
	}
}

// mayMeetUnknownFields is false where the declared fields have been compared with the table already.
func mayMeetUnknownFields(s config.Sink) bool {
	return s.Jdbc != nil && (s.Jdbc.RouteFields != nil || s.Jdbc.HasOpenShape())
}

func mayHaveDoubts(feed pipeline.Feed) bool {
	return feed.Format.HasChanges() || feed.Format.Name == format.ConnectJSON
}

func (c *checker) recallCreatedTables(ctx context.Context, pool *db.Pool) error {
	if !c.job.SeparateStore {
		return c.sink.Recall(ctx, sink.Databases{Rows: pool, Store: pool})
	}
	apart, err := db.Open(c.job.Bookkeeping, 1, false)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer apart.Close()
	return c.sink.Recall(ctx, sink.Databases{Rows: pool, Store: apart})
}

// fieldSampler takes messages through the job's decoder and transforms, and compares the rows with their tables.
type fieldSampler struct {
	job      *config.Job
	reader   *pipeline.Reader
	comparer *sqlsink.Comparer
	// found has an entry for each table and policy.
	found  []sqlsink.Unmatched
	doubts doubts
}

func (s *fieldSampler) readTopics(ctx context.Context, pool *db.Pool, topics []string) error {
	sampler, err := NewSampler(s.job.Source.Config)
	if err != nil {
		return err
	}
	defer sampler.Close()
	for _, topic := range topics {
		excerpt, err := sampler.Sample(ctx, topic, ShareOf(sampledMessages, topics))
		if err != nil {
			return err
		}
		s.doubts.addTopic(topic, excerpt.Records)
		for _, record := range excerpt.Records {
			if err := s.readMessage(ctx, pool, record, max(maxSampledRows/len(excerpt.Records), 1)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *fieldSampler) readMessage(ctx context.Context, pool *db.Pool, record *kgo.Record, maxRows int) error {
	defer s.reader.EndBatch()
	feed := s.job.Source.FeedOf(record.Topic)
	decoded, err := s.reader.Decode(ctx, feed, record)
	if err != nil {
		return err
	}
	for i, source := range decoded[:min(len(decoded), maxRows)] {
		outcome, _, err := s.reader.Finish(ctx, nil,
			pipeline.Source{Decoded: source, Feed: feed, Record: record, Index: int32(i)})
		if err != nil {
			return err
		}
		s.doubts.addOutcome(outcome)
		if err := s.compare(ctx, pool, record.Topic, source.Origin.Connector, outcome.Rows); err != nil {
			return err
		}
	}
	return nil
}

func (s *fieldSampler) compare(ctx context.Context, pool *db.Pool, topic, connector string, rows []chain.Output) error {
	for i := range rows {
		if s.job.Sinks[rows[i].Sink].Jdbc == nil {
			continue
		}
		unmatched, err := s.comparer.FindUnmatched(ctx, pool, topic, &rows[i])
		if err != nil {
			return err
		}
		if len(unmatched.Fields) > 0 {
			s.add(unmatched)
		}
		found, err := s.comparer.FindDoubts(ctx, pool, topic, &rows[i])
		if err != nil {
			return err
		}
		s.doubts.addColumns(found, connector)
	}
	return nil
}

func (s *fieldSampler) add(unmatched sqlsink.Unmatched) {
	i := slices.IndexFunc(s.found, func(known sqlsink.Unmatched) bool {
		return known.Table == unmatched.Table && known.Policy == unmatched.Policy
	})
	if i < 0 {
		i = len(s.found)
		s.found = append(s.found, sqlsink.Unmatched{Table: unmatched.Table, Policy: unmatched.Policy})
	}
	known := &s.found[i]
	for _, name := range unmatched.Fields {
		name = db.CutChars(name, 64)
		if len(known.Fields) < maxNamedFields && !slices.Contains(known.Fields, name) {
			known.Fields = append(known.Fields, name)
		}
	}
}
