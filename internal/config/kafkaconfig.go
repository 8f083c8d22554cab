package config

import (
	"cmp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/kafka"
)

// kafkaConfig is the Java client's properties. The bounds are those of franz-go.
type kafkaConfig struct {
	ClientID       string        `key:"client.id"`
	RequestTimeout time.Duration `key:"request.timeout.ms" unit:"ms" min:"100" max:"900000"`
	DialTimeout    time.Duration `key:"socket.connection.setup.timeout.ms" unit:"ms" min:"1"`
	IdleTimeout    time.Duration `key:"connections.max.idle.ms" unit:"ms"`
	MetadataMaxAge time.Duration `key:"metadata.max.age.ms" unit:"ms" min:"0"`

	Rack              string         `key:"client.rack"`
	InstanceID        string         `key:"group.instance.id"`
	SessionTimeout    time.Duration  `key:"session.timeout.ms" unit:"ms" min:"100" max:"2147483647"`
	HeartbeatInterval time.Duration  `key:"heartbeat.interval.ms" unit:"ms" min:"1" max:"2147483647"`
	RebalanceTimeout  time.Duration  `key:"max.poll.interval.ms,rebalance.timeout.ms" unit:"ms" min:"100" max:"2147483647"`
	FetchMaxWait      *time.Duration `key:"fetch.max.wait.ms" unit:"ms" min:"0" max:"2147483647"`
	FetchMinBytes     int32          `key:"fetch.min.bytes" min:"0"`
	FetchMaxBytes     int32          `key:"fetch.max.bytes" min:"1" max:"536870912"`
	PartitionMaxBytes int32          `key:"max.partition.fetch.bytes" min:"1" max:"536870912"`
	OffsetReset       string         `key:"auto.offset.reset" enum:"earliest,latest,none"`
	kafkaSecurity
	unsupportedKafkaConfig

	// Spillway decides these itself.
	Servers      *hocon.Node `key:"bootstrap.servers"`
	Group        *hocon.Node `key:"group.id"`
	AutoCommit   bool        `key:"enable.auto.commit"`
	PollRecords  *hocon.Node `key:"max.poll.records"`
	Assignment   *hocon.Node `key:"partition.assignment.strategy,group.protocol,group.remote.assignor"`
	Interceptors *hocon.Node `key:"interceptor.classes"`
	Deserializer string      `key:"value.deserializer"`

	// These mean nothing outside the Java client.
	Commits  *hocon.Node `key:"auto.commit.interval.ms,default.api.timeout.ms,key.deserializer"`
	Backoffs *hocon.Node `key:"retry.backoff,reconnect.backoff,socket.connection.setup.timeout.max.ms,metadata.recovery"`
	Sockets  *hocon.Node `key:"send.buffer.bytes,receive.buffer.bytes,client.dns.lookup,check.crcs"`
	Topics   *hocon.Node `key:"allow.auto.create.topics,exclude.internal.topics"`
	Metrics  *hocon.Node `key:"metrics,metric.reporters,enable.metrics.push,auto.include.jmx.reporter"`
}

// franz-go's defaults and limits.
const (
	defaultSessionTimeout    = 45 * time.Second
	defaultHeartbeatInterval = 3 * time.Second
	defaultMaxReadBytes      = 100 << 20
	minIdleTimeout           = 100 * time.Millisecond
	maxIdleTimeout           = 15 * time.Minute
	minFetchWait             = 10 * time.Millisecond
)

func (l *loader) readKafkaConfig(source *hocon.Node, config kafkaConfig) {
	property := func(name string) *hocon.Node { return hocon.At(source, "kafka.config."+name, "kafka.config") }
	if config.HeartbeatInterval >= cmp.Or(config.SessionTimeout, defaultSessionTimeout) {
		l.Fail(property("heartbeat.interval.ms").Errorf("must be less than session.timeout.ms").
			Suggest("set it to about a third of that"))
	}
	if config.OffsetReset == "none" {
		l.Fail(hocon.NotSupported(property("auto.offset.reset"), "this value").Suggest("use earliest or latest"))
	}
	if config.InstanceID != "" && l.IsFilledIn(property("group.instance.id"), config.InstanceID) &&
		!kafka.IsTopicName(config.InstanceID) {
		l.Fail(property("group.instance.id").Errorf("must be up to 249 ASCII letters, digits, dots, dashes and underscores"))
	}
	if err := kgo.ValidateOpts(kgo.ClientID(config.ClientID), kgo.Rack(config.Rack)); err != nil {
		l.Fail(hocon.At(source, "kafka.config").Errorf("client.id may have 256 bytes, and client.rack 512"))
	}

	ignore := func(node *hocon.Node, why string) {
		if node != nil {
			l.Warn(node.Errorf("is ignored").Suggest("%s", why))
		}
	}
	ignore(config.Servers, "set bootstrap.servers outside kafka.config")
	ignore(config.Group, "set consumer.group outside kafka.config")
	ignore(config.PollRecords, "use the sink's batch_size to limit a batch")
	ignore(config.Assignment, "members always share partitions by the cooperative-sticky strategy")
	ignore(config.Interceptors, "Java classes cannot be loaded")
	if config.AutoCommit {
		ignore(property("enable.auto.commit"), "offsets are committed once their rows and letters are stored")
	}
	if class := config.Deserializer; class != "" && !strings.HasPrefix(class, "org.apache.kafka.common.serialization.") {
		ignore(property("value.deserializer"), "format and schema say how a message is read")
	}

	l.job.Source.InstanceID = config.InstanceID
	for i := range l.job.Source.Feeds {
		l.job.Source.Feeds[i].Start.LatestWithoutGroupOffset = config.OffsetReset == "latest"
	}
	l.job.Source.ClientOptions = config.clientOptions()
	l.job.Source.ConsumerOptions = config.consumerOptions()
}

// appendIfSet adds the option that a property stands for, unless the property is unset.
func appendIfSet[T comparable, Option kgo.Opt](options []kgo.Opt, option func(T) Option, value T) []kgo.Opt {
	var unset T
	if value == unset {
		return options
	}
	return append(options, option(value))
}

func (c kafkaConfig) clientOptions() []kgo.Opt {
	idle := min(max(c.IdleTimeout, minIdleTimeout), maxIdleTimeout)
	if c.IdleTimeout < 0 {
		idle = maxIdleTimeout
	}
	options := appendIfSet(nil, kgo.ClientID, c.ClientID)
	options = appendIfSet(options, kgo.RequestTimeoutOverhead, c.RequestTimeout)
	options = appendIfSet(options, kgo.DialTimeout, c.DialTimeout)
	if c.IdleTimeout != 0 {
		options = append(options, kgo.ConnIdleTimeout(idle))
	}
	return options
}

func (c kafkaConfig) consumerOptions() []kgo.Opt {
	heartbeat := c.HeartbeatInterval
	if heartbeat == 0 && c.SessionTimeout < 3*defaultHeartbeatInterval {
		heartbeat = c.SessionTimeout / 3
	}
	options := appendIfSet(nil, kgo.Rack, c.Rack)
	options = appendIfSet(options, kgo.SessionTimeout, c.SessionTimeout)
	options = appendIfSet(options, kgo.HeartbeatInterval, heartbeat)
	options = appendIfSet(options, kgo.RebalanceTimeout, c.RebalanceTimeout)
	options = appendIfSet(options, kgo.FetchMinBytes, c.FetchMinBytes)
	options = appendIfSet(options, kgo.FetchMaxBytes, c.FetchMaxBytes)
	options = appendIfSet(options, kgo.FetchMaxPartitionBytes, c.PartitionMaxBytes)
	if c.FetchMaxWait != nil {
		options = append(options, kgo.FetchMaxWait(max(*c.FetchMaxWait, minFetchWait)))
	}
	if c.FetchMaxBytes > defaultMaxReadBytes/2 {
		// A response may overshoot fetch.max.bytes by a batch.
		options = append(options, kgo.BrokerMaxReadBytes(2*c.FetchMaxBytes))
	}
	return options
}
