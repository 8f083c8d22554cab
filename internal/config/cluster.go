package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/format/registry"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/pipeline"
)

// ClusterFlags name a cluster without a job file. The configs are name=value, as a source's kafka.config
// and schema_registry take them.
type ClusterFlags struct {
	Brokers        []string
	KafkaConfig    []string
	Registry       string
	RegistryConfig []string
}

var secretSetting = regexp.MustCompile(`(?i)^[^=]*(password|secret|token\s*=|jaas|user\.info|keystore\.key)`)

// HoldsSecret reports whether any of the flags has a password, a key or a token in it.
func (f ClusterFlags) HoldsSecret() bool {
	return strings.Contains(f.Registry, "@") ||
		slices.ContainsFunc(slices.Concat(f.KafkaConfig, f.RegistryConfig), secretSetting.MatchString)
}

// Cluster is how to reach Kafka and its schema registry.
type Cluster struct {
	// Source may have no more than its brokers and client options.
	Source pipeline.SourceSettings
	// Registry is nil if there is none.
	Registry *registry.Client
	Warnings []string
}

// Cluster returns that of the job's source.
func (j *Job) Cluster() Cluster {
	return Cluster{Source: j.Source, Registry: j.Source.Feeds[0].Format.Registry}
}

// ParseCluster checks flags as their keys in a job file are checked. The error is an *Error.
func ParseCluster(flags ClusterFlags) (Cluster, error) {
	l := &loader{Report: &hocon.Report{}, job: &Job{}}
	source := &l.job.Source
	servers := &hocon.Node{Path: "--brokers"}
	source.Brokers = l.brokers(servers, flags.Brokers)

	var config kafkaConfig
	properties := l.assignments("--kafka-config", flags.KafkaConfig)
	properties.Key = "kafka.config"
	sound := l.Decode(properties, &config, l.Warn)
	l.Refuse(config.unsupportedKafkaConfig)
	if sound {
		l.readKafkaConfig(&hocon.Node{Kind: hocon.Object, Children: []*hocon.Node{properties}}, config)
		source.ClientOptions = append(source.ClientOptions, l.secureKafka(config.kafkaSecurity, servers, flags.Brokers)...)
	}

	cluster := Cluster{Source: l.job.Source}
	block := l.assignments("--registry-config", flags.RegistryConfig)
	if flags.Registry != "" {
		block.Children = append(block.Children,
			&hocon.Node{Kind: hocon.String, Key: "url", Path: "--registry", Text: flags.Registry})
		cluster.Registry = l.schemaRegistry(block)
	} else if len(block.Children) > 0 {
		l.Fail(block.Errorf("needs --registry"))
	}
	for _, warning := range l.Warnings {
		cluster.Warnings = append(cluster.Warnings, warning.Error())
	}
	if len(l.Mistakes) > 0 {
		return Cluster{}, &Error{Mistakes: l.Mistakes, Warnings: cluster.Warnings}
	}
	return cluster, nil
}

// assignments makes a block of a flag's name=value arguments, of which the last for a name counts.
func (l *loader) assignments(flag string, arguments []string) *hocon.Node {
	block := &hocon.Node{Kind: hocon.Object, Path: flag}
	for _, argument := range arguments {
		name, value, found := strings.Cut(argument, "=")
		name = strings.TrimSpace(name)
		if !found || name == "" {
			l.Fail(block.Errorf("expected name=value"))
			continue
		}
		block = block.Without(name)
		block.Children = append(block.Children,
			&hocon.Node{Kind: hocon.String, Key: name, Path: flag + " " + hocon.SafeName(name), Text: value})
	}
	return block
}
