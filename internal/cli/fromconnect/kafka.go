package fromconnect

import (
	"maps"
	"regexp"
	"strings"

	"github.com/spillway/spillway/internal/expr/javaregex"
)

var securityKeys = []string{"security.protocol", "ssl.", "sasl."}

// consumerKeys are the beginnings of the consumer's other properties that Spillway has too.
var consumerKeys = []string{
	"auto.offset.reset", "isolation.level", "client.rack", "session.timeout.ms", "heartbeat.interval.ms", "fetch.",
	"max.partition.fetch.bytes", "request.timeout.ms", "connections.max.idle.ms",
}

// observer matches the interceptors that only watch.
var observer = regexp.MustCompile(`Monitoring|Tracing`)

func (t *translation) translateKafka() {
	consumer := t.worker.takeUnder("consumer.")
	maps.Copy(consumer, t.settings.takeUnder("consumer.override."))
	// Connect wants the worker's security repeated for its consumers. Where it is not, none but the worker's can work.
	if !consumer["security.protocol"].isSet && !consumer["bootstrap.servers"].isSet {
		for name, s := range t.worker.fresh().takeUnder("") {
			if hasAnyPrefix(name, securityKeys...) && !consumer[name].isSet {
				consumer[name] = s
			}
		}
	}
	t.translateBrokers(consumer["bootstrap.servers"])
	t.translateTopics()
	if group := consumer["group.id"]; group.isSet {
		t.source.set("consumer.group", t.passOn(group), group.key)
	} else {
		t.source.set("consumer.group", quoted("connect-"+t.name), "name")
	}

	if !consumer["isolation.level"].isSet {
		t.source.comment("The job reads only committed transactions. The connector also wrote the rows of aborted ones.")
	}
	var properties block
	for _, name := range consumer.names() {
		switch s := consumer[name]; {
		case hasAnyPrefix(name, securityKeys...), hasAnyPrefix(name, consumerKeys...):
			properties.set(name, t.passOnSecret(s), s.key)
		case name == "interceptor.classes" && len(observer.FindAllString(s.value, -1)) < len(splitList(s.value)),
			strings.HasSuffix(name, ".deserializer") && className(s.value) != "ByteArrayDeserializer":
			t.refuse(s, "names a Java class that may change records, which Spillway cannot load")
		}
	}
	t.source.nest("kafka.config {", properties, "}")
}

func (t *translation) translateBrokers(brokers setting) {
	if !brokers.isSet {
		brokers = t.worker.take("bootstrap.servers")
	}
	if letters := t.settings.fresh().take("producer.override.bootstrap.servers"); letters.isSet &&
		letters.value != brokers.value && t.settings.values["errors.deadletterqueue.topic.name"] != "" {
		t.refuse(letters, "puts the dead-letter topic in another cluster, and a job's is in that of its source")
	}
	if len(t.options.Brokers) > 0 {
		brokers = setting{"--brokers", strings.Join(t.options.Brokers, ","), true}
	}
	if brokers.value == "" {
		t.refuse(brokers, "is the worker's setting; give its file with --worker, or pass --brokers")
		brokers.value = "unknown"
	}
	// Java's client allows a listener's name before each address.
	brokers.value = listenerName.ReplaceAllString(brokers.value, "")
	t.source.set("bootstrap.servers", t.passOn(brokers), brokers.key)
}

var listenerName = regexp.MustCompile(`\w+://`)

func (t *translation) translateTopics() {
	topics := t.take("topics")
	pattern := t.take("topics.regex")
	switch names := splitList(topics.value); {
	case (len(names) == 0) == (pattern.value == ""):
		t.refuse(topics, "exactly one of this and topics.regex must be set")
		t.source.set("topic", quoted("unknown"), "")
	case reference.MatchString(topics.value):
		t.source.set("topic", t.passOn(topics), topics.key)
	case len(names) == 1:
		t.onlyTopic = names[0]
		t.source.set("topic", quoted(t.onlyTopic), topics.key)
	case len(names) > 1:
		t.source.set("topic", list(names), topics.key)
	default:
		t.source.set("topic", quoted(t.inGoSyntax(pattern)), pattern.key)
		t.source.set("pattern", word("true"), "")
	}
}

// inGoSyntax leaves a pattern as it is if Go can read it. The two differ in nothing that a topic's name can have.
func (t *translation) inGoSyntax(pattern setting) string {
	translated, err := javaregex.Compile(t.literal(pattern))
	if err != nil {
		t.refuse(pattern, "%v", err)
		return "unknown"
	}
	if _, err := regexp.Compile(pattern.value); err == nil && !strings.Contains(pattern.value, "[[") {
		return pattern.value
	}
	return translated.String()
}
