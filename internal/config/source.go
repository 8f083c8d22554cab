package config

import (
	"cmp"
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/kafka"
)

const (
	defaultDiscoveryInterval = 10 * time.Second
	minDiscoveryInterval     = 100 * time.Millisecond
	maxDiscoveryInterval     = time.Hour
)

type sourceOptions struct {
	// The brokers, as `"host:port,host:port"`. The default port is 9092.
	Brokers []string `key:"bootstrap.servers" required:"true" help:"such as \"localhost:9092\""`
	// Use this instead of `topic` if topics need different settings. It is a list of blocks. Each has its own `topic`,
	// `pattern`, `start_mode`, `schema`, `format`, and the keys of that format.
	Tables *hocon.Node `key:"tables_configs,table_list"`
	// Topics that the job does not read, although a `pattern` matches them.
	Excluded []string `key:"exclude_topics"`
	// The consumer group. Default: `spillway-<job.name>`.
	Group string `key:"consumer.group,group.id"`
	// How often the job looks for new topics and partitions, in milliseconds. It can be from 100 ms to an hour. Default:
	// 10000.
	DiscoveryInterval time.Duration `key:"partition-discovery.interval-millis" unit:"ms"`
	// [Properties of the Kafka client](#kafkaconfig).
	Client kafkaConfig `key:"kafka.config"`
	pluginOptions
	feedOptions
	decodingOptions

	// No effect: these tune SeaTunnel's reader.
	Reader *hocon.Node `key:"commit_on_checkpoint,poll.timeout,reader_cache_queue_size,ignore_no_leader_partition"`
}

// readKafkaSources takes from the first block all but the feeds.
func (l *loader) readKafkaSources(blocks []*hocon.Node) {
	block := blocks[0]
	var options sourceOptions
	sound := l.Decode(block, &options, l.onUnknownPluginKeys)
	l.Refuse(options.Client.unsupportedKafkaConfig)
	if !sound {
		return
	}
	source := &l.job.Source
	source.Brokers = l.brokers(hocon.At(block, "bootstrap.servers"), options.Brokers)
	source.Group = cmp.Or(options.Group, "spillway-"+l.job.Name)
	l.IsFilledIn(hocon.At(block, "consumer.group", "group.id"), options.Group)
	interval := cmp.Or(max(options.DiscoveryInterval, 0), options.Client.MetadataMaxAge, defaultDiscoveryInterval)
	source.DiscoveryInterval = min(max(interval, minDiscoveryInterval), maxDiscoveryInterval)

	l.readDecoding(block, options.decodingOptions)
	l.readFeeds(block, options)
	for _, further := range blocks[1:] {
		l.readFurtherSource(block, further)
	}
	source.Excluded = options.Excluded
	if len(source.Excluded) > 0 && source.Pattern == nil {
		l.Fail(hocon.At(block, "exclude_topics").Errorf("applies only with pattern = true").Suggest("remove it"))
	}
	l.checkUnknownFields(block)
	l.readKafkaConfig(block, options.Client)
	source.ClientOptions = append(
		source.ClientOptions,
		l.secureKafka(options.Client.kafkaSecurity, hocon.At(block, "bootstrap.servers"), options.Brokers)...)
}

func (l *loader) brokers(node *hocon.Node, written []string) []string {
	var brokers []string
	for _, broker := range written {
		if _, rest, named := strings.Cut(broker, "://"); named {
			broker = rest
		}
		if !l.IsFilledIn(node, broker) {
			return nil
		}
		address, ok := hocon.HostAndPort(strings.TrimSpace(broker), 9092)
		if !ok {
			brokers = nil
			break
		}
		brokers = append(brokers, address)
	}
	if len(brokers) == 0 {
		l.Fail(node.Errorf("must list brokers as host:port").Suggest(`write "one:9092,two:9092"`))
	}
	return brokers
}

func (l *loader) topicList(node *hocon.Node) []string {
	var written, topics []string
	if !l.Decode(node, &written, l.Warn) {
		return nil
	}
	if len(written) == 0 {
		l.Fail(node.Errorf("must name a topic"))
	}
	for _, topic := range written {
		if l.checkTopicName(node, topic) && !slices.Contains(topics, topic) {
			topics = append(topics, topic)
		}
	}
	return topics
}

func (l *loader) checkTopicName(node *hocon.Node, name string) bool {
	if kafka.IsTopicName(name) {
		return true
	}
	if l.IsFilledIn(node, name) {
		mistake := node.Errorf("is not a topic's name").
			Suggest("use up to 249 ASCII letters, digits, dots, dashes and underscores")
		if strings.ContainsAny(name, "*+|[") {
			mistake.Suggestion += "; a source takes a regular expression with pattern = true"
		}
		l.Fail(mistake)
	}
	return false
}

func (l *loader) topicPattern(node *hocon.Node) *regexp.Regexp {
	if !node.IsScalar() || node.Text == "" {
		l.Fail(node.Errorf("must be one regular expression, because pattern is true").Suggest("join several with |"))
		return nil
	}
	if !l.IsFilledIn(node, node.Text) {
		return nil
	}
	// Compile the pattern alone before it is anchored. An unbalanced one such as a)|(b would compile inside the
	// parentheses that anchor it.
	pattern, err := regexp.Compile(node.Text)
	if err == nil {
		pattern, err = regexp.Compile("^(?:" + node.Text + ")$")
	}
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		l.Fail(node.Errorf("is not a regular expression that Go can run: %s", fault.Code).
			Suggest("write .* for any text; look-around and back-references are not available"))
	}
	return pattern
}
