package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/usage"
	"github.com/spillway/spillway/row"
)

// sampledTopic is what init has learnt of one of a pattern's topics.
type sampledTopic struct {
	name string
	encoding
	// findings has no values, which would fill the memory for many topics. It is nil for an empty topic.
	*findings
	// whyLeftOut is empty if the job is to read the topic.
	whyLeftOut string
	// looksFlattened is plain JSON with keys, which nothing tells from Debezium's flattened rows.
	looksFlattened bool
}

func (t *sampledTopic) isRead() bool { return t.findings != nil && t.whyLeftOut == "" }

// isPlain reports whether the job reads the topic, and its rows name no table.
func (t *sampledTopic) isPlain() bool { return t.isRead() && !t.hasChanges() }

// sources returns the source tables of a topic of changes.
func (t *sampledTopic) sources() (paths []row.TablePath) {
	if t.IsFlattened {
		parts := strings.Split(t.name, ".")
		return []row.TablePath{row.ParseTablePath(strings.Join(parts[max(len(parts)-2, 0):], "."), "")}
	}
	for _, table := range t.tables {
		paths = append(paths, row.ParseTablePath(table, ""))
	}
	return paths
}

// sampleTopics samples every topic that the pattern matches, but for the job's own letters.
func (d *draft) sampleTopics(ctx context.Context, j *config.Job) ([]*sampledTopic, error) {
	sampler, err := inspect.NewSampler(j.Source.Config)
	if err != nil {
		return nil, err
	}
	defer sampler.Close()
	subscription := j.Source.Subscription
	subscription.Excluded = nil
	names, err := sampler.Topics(ctx, subscription)
	if err != nil {
		return nil, err
	}
	var topics []*sampledTopic
	for _, name := range names {
		sampled, err := sampler.Sample(ctx, name, inspect.ShareOf(d.Sample, names))
		if err != nil {
			return nil, err
		}
		topic, err := d.sampleTopic(ctx, name, sampled)
		switch {
		case err != nil:
			return nil, fmt.Errorf("topic %s: %w", name, err)
		case name != d.LetterTopic():
			topics = append(topics, topic)
		case len(sampled.Records) > 0 && topic.whyLeftOut != holdsLetters:
			return nil, usage.Errorf("the job's dead letters would go to %s, which has other messages; choose a --name", name)
		}
	}
	return topics, nil
}

const (
	holdsLetters    = "it holds dead letters"
	holdsHeartbeats = "it holds Debezium's heartbeats"
)

func (d *draft) sampleTopic(ctx context.Context, name string, sampled *inspect.Excerpt) (*sampledTopic, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	t := &sampledTopic{name: name}
	if strings.HasPrefix(name, "__debezium-heartbeat.") {
		t.whyLeftOut = holdsHeartbeats
	}
	if t.whyLeftOut != "" || len(sampled.Records) == 0 {
		return t, nil
	}
	var err error
	t.encoding, t.findings, err = d.recognize(ctx, sampled)
	if errors.Is(err, errNoFormat) {
		t.whyLeftOut = errNoFormat.Error()
		return t, nil
	}
	if err != nil {
		return nil, err
	}
	t.whyLeftOut = cmp.Or(t.whyNoRows(), t.settlePlainJSON(d.PrimaryKeys != nil))
	for _, f := range slices.Concat(t.fields, t.keyOnly) {
		f.values = nil
	}
	return t, nil
}

// whyNoRows knows the topics that lie among those of a database's tables, and are none of them.
func (t *sampledTopic) whyNoRows() string {
	hasOnly := func(names ...string) bool {
		names = append(names, "ts_ms", "ts_us", "ts_ns")
		return !slices.ContainsFunc(t.fields, func(f *field) bool { return !slices.Contains(names, f.name) })
	}
	isNoBoundary := func(status row.Value) bool { return status.Text() != "BEGIN" && status.Text() != "END" }
	switch {
	case t.rows == 0 && t.problem != nil:
		return "no sampled message can be read as " + string(t.Encoding) + ": " + t.problem.Message
	case t.Encoding.HasChanges():
		return ""
	case t.has("error_id") && t.has("error_stage") && t.has("source_topic"):
		return holdsLetters
	case t.has("ts_ms") && hasOnly():
		return holdsHeartbeats
	case t.has("status") && t.has("id") && hasOnly("status", "id", "event_count", "data_collections") &&
		!slices.ContainsFunc(find(t.fields, "status").values, isNoBoundary):
		return "it holds the boundaries of Debezium's transactions"
	case (t.has("ddl") || t.has("tableChanges")) && (t.has("source") || t.has("databaseName")):
		return "it holds Debezium's schema changes, which the job looks up when it needs them"
	case t.has("op") && t.has("source") && hasOnly("op", "source", "message", "transaction"):
		return "it holds Debezium's messages that change no row"
	default:
		return ""
	}
}

// settlePlainJSON returns why a topic of JSON with no schema is left out, if it is. A job makes a table from such
// messages only if it reads them as flattened rows, which needs a key.
func (t *sampledTopic) settlePlainJSON(hasGivenKey bool) string {
	switch {
	case t.Encoding != format.JSON || t.IsFlattened:
		return ""
	case t.recordKey() == nil && !hasGivenKey:
		return "its messages have no schema, and no key with named fields; " + ownJob(t.name)
	case t.keyOnly != nil && !hasGivenKey:
		return "its messages have no schema, and lack fields of their keys; " + ownJob(t.name)
	default:
		t.IsFlattened = true
		t.looksFlattened = true
		return ""
	}
}

func ownJob(topic string) string { return "`spillway init --topic " + topic + "` writes a job for it" }
