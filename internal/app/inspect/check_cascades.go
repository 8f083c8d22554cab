package inspect

import (
	"context"
	"slices"

	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline"
)

// connectorSample is how many of a topic's messages are asked for their connector.
const connectorSample = 4

// checkCascades fails as a run would at its first event from MySQL, if the topics hold any.
func (c *checker) checkCascades(ctx context.Context) error {
	refusal := c.sink.HiddenCascadeError()
	if refusal == nil {
		return nil
	}
	reader := pipeline.New(c.job.Pipeline())
	for _, topic := range c.topics {
		excerpt, err := Sample(ctx, c.job.Source, topic, connectorSample)
		if err != nil {
			return err
		}
		feed := c.job.Source.FeedOf(topic)
		hidesCascades := func(d format.Decoded) bool { return c.job.Source.Feeds[feed].Format.HidesCascades(d.Origin) }
		for _, record := range excerpt.Records {
			decoded, err := reader.Decode(ctx, feed, record)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(decoded, hidesCascades) {
				return refusal
			}
		}
	}
	return nil
}
