// Package kafka makes clients of a job's cluster.
package kafka

import (
	"errors"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/certs"
	"github.com/spillway/spillway/internal/retry"
)

// ClientID is that of a job which sets none.
const ClientID = "spillway"

// Config says how to reach a cluster, and as which consumer.
type Config struct {
	Brokers []string
	Group   string
	// DiscoveryInterval is how often new topics and partitions are looked for.
	DiscoveryInterval time.Duration
	// ClientOptions are the parts of kafka.config that every client needs, such as its id and security.
	ClientOptions []kgo.Opt
	// ConsumerOptions are the parts that tune the group consumer. They go after Spillway's defaults.
	ConsumerOptions []kgo.Opt
	// InstanceID is group.instance.id.
	InstanceID string
}

// Options returns what every client of a source's cluster needs.
func Options(source Config) []kgo.Opt {
	return append([]kgo.Opt{
		kgo.SeedBrokers(source.Brokers...),
		kgo.ClientID(ClientID),
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.DisableClientMetrics(),
	}, source.ClientOptions...)
}

// NewAdmin returns a client for single requests. It gives up soon, so that its caller can report an outage.
func NewAdmin(source Config) (*kgo.Client, error) {
	return kgo.NewClient(append(Options(source), kgo.RetryTimeout(2*time.Second), boundBatches)...)
}

// refusals come from a cluster that is up, and are not cured by waiting.
var refusals = []error{
	kerr.TopicAuthorizationFailed,
	kerr.GroupAuthorizationFailed,
	kerr.ClusterAuthorizationFailed,
	kerr.SaslAuthenticationFailed,
	kerr.UnsupportedSaslMechanism,
	kerr.IllegalSaslState,
	kerr.InvalidSessionTimeout,
	kerr.InconsistentGroupProtocol,
	kerr.InvalidGroupID,
	kerr.FencedInstanceID,
	kerr.GroupMaxSizeReached,
	kerr.InvalidReplicationFactor,
	kerr.InvalidPartitions,
	kerr.InvalidTopicException,
	kerr.InvalidConfig,
	kerr.PolicyViolation,
}

// Final marks an error as permanent if the cluster refuses the job's settings.
func Final(err error) error {
	if certs.Refused(err) {
		return retry.Permanent(err)
	}
	for _, refusal := range refusals {
		if errors.Is(err, refusal) {
			return retry.Permanent(err)
		}
	}
	return err
}

// Server names the cluster in a sentence about an outage.
func (c Config) Server() string { return "Kafka at " + strings.Join(c.Brokers, ",") }
