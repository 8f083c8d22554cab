package fromconnect

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/format/kafkaconnect"
	"github.com/spillway/spillway/internal/hocon"
)

// translation is one connector on its way to a job. It goes on after a refusal, to find them all.
type translation struct {
	*connector
	options Options
	// worker is nil if its file was not given.
	worker   *settings
	job      *Job
	problems []string
	// ignored are the keys that Connect did not know either.
	ignored []string

	// These are the parts of the file.
	header, env, source, converters, steps, rules, sink block

	vendor     kafkaconnect.Vendor
	insertMode string
	keyMode    kafkaconnect.KeyMode
	deletes    bool
	// onlyTopic is empty unless the connector reads one topic, whose name is known.
	onlyTopic string
	// needsKey is set if the record's key has a part in the row, routes if a transform may change the topic, and
	// conceals if a field may be masked or dropped.
	needsKey, routes, conceals bool
}

func translate(c *connector, worker *settings, o Options) (*Job, []string) {
	t := &translation{connector: c, options: o, worker: worker.fresh(), job: &Job{Notes: []string{}}}
	if t.chooseVendor() {
		t.translateIdentity()
		t.translateKafka()
		t.translateConnection()
		t.chooseModes()
		t.translateTransforms()
		t.translateConverters()
		t.translateTable()
		t.translateWriting()
		t.translateFields()
		t.translateErrors()
		t.translateTheRest()
		t.check()
		t.job.text = t.document().text(false)
	}
	return t.job, t.problems
}

// refuse never quotes the setting's value, which may be a secret.
func (t *translation) refuse(s setting, format string, args ...any) {
	problem := fmt.Sprintf("%s: %s: %s", t.where(), s.key, fmt.Sprintf(format, args...))
	if !slices.Contains(t.problems, problem) {
		t.problems = append(t.problems, problem)
	}
}

func (t *translation) hasRefused(key string) bool {
	start := fmt.Sprintf("%s: %s: ", t.where(), key)
	return slices.ContainsFunc(t.problems, func(problem string) bool { return strings.HasPrefix(problem, start) })
}

// note tells the user something, both in the file and on the screen.
func (t *translation) note(in *block, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(t.job.Notes, text) {
		in.comment(text)
		t.job.Notes = append(t.job.Notes, text)
	}
}

// literal returns a value that the translation depends on, and which therefore cannot be a reference.
func (t *translation) literal(s setting) string {
	if reference.MatchString(s.value) {
		t.refuse(s, "comes from a config provider, and the job depends on it; write the value itself")
		return ""
	}
	return s.value
}

// choice returns one of some values, in lower case. The first is the default.
func (t *translation) choice(s setting, choices ...string) string {
	chosen := strings.ToLower(t.literal(s))
	if slices.Contains(choices, chosen) {
		return chosen
	}
	if chosen != "" {
		t.refuse(s, "must be one of %s", strings.Join(choices, ", "))
	}
	return choices[0]
}

func (t *translation) isOn(s setting) bool { return t.choice(s, "false", "true") == "true" }

func (t *translation) isOff(s setting) bool { return t.choice(s, "true", "false") == "false" }

// take returns a setting by the name that the connector's vendor gives it. Debezium has renamed some.
func (t *translation) take(confluent string, debezium ...string) setting {
	if t.vendor == kafkaconnect.Debezium && len(debezium) > 0 {
		return t.settings.take(debezium...)
	}
	return t.settings.take(confluent)
}

// takeOf returns a setting that only one vendor's sink reads.
func (t *translation) takeOf(vendor kafkaconnect.Vendor, keys ...string) setting {
	if t.vendor != vendor {
		return setting{key: keys[0]}
	}
	return t.settings.take(keys...)
}

func (t *translation) chooseVendor() bool {
	class := t.take("connector.class")
	has := func(keys ...string) bool { return t.settings.fresh().take(keys...).isSet }
	isAlias := class.value == "JdbcSinkConnector" || class.value == "JdbcSink"
	looksConfluent := has("connection.user", "pk.mode", "auto.create")
	looksDebezium := has("connection.username", "primary.key.mode", "schema.evolution")
	switch {
	case class.value == "io.confluent.connect.jdbc.JdbcSinkConnector", isAlias && looksConfluent && !looksDebezium:
		t.vendor = kafkaconnect.Confluent
	case class.value == "io.debezium.connector.jdbc.JdbcSinkConnector", isAlias && looksDebezium && !looksConfluent:
		t.vendor = kafkaconnect.Debezium
	default:
		t.refuse(class, "must be io.confluent.connect.jdbc.JdbcSinkConnector or io.debezium.connector.jdbc.JdbcSinkConnector")
	}
	return t.vendor != ""
}

func (t *translation) translateIdentity() {
	name := t.take("name")
	name.value = t.name
	if t.literal(name); t.name == "" {
		t.refuse(name, "is required, since the consumer group is named after it")
		t.name = "unnamed"
	}
	t.job.Connector = t.name
	t.header.comment(
		fmt.Sprintf("Does the work of the Kafka Connect connector %s, from %s.", t.name, filepath.Base(t.file)),
	)
	t.header.comment("Stop or delete the connector before you run this job, which goes on from its offsets.")
	if t.isIdle {
		t.note(&t.header, "The connector is paused or stopped. This job will run as soon as you start it.")
	}
	t.env.set("job.name", quoted(t.name), name.key)
	t.env.set("job.mode", word("STREAMING"), "")
}

// harmless are the beginnings of the keys that change no row.
var harmless = []string{
	"tasks.", "batch.size", "max.retries", "retry.backoff.ms", "flush.", "config.action.reload", "errors.log.",
	"errors.retry.", "errors.deadletterqueue.", "producer.override.", "admin.override.", "connector.plugin.version",
	"table.types", "mssql.", "dialect.", "trim.sensitive.log", "hibernate.", "use.reduction.buffer", "openlineage.",
	"date.calendar.system", "custom.metric.tags",
}

func (t *translation) translateTheRest() {
	for _, s := range t.settings.takeUnder("") {
		if !hasAnyPrefix(s.key, harmless...) {
			t.ignored = append(t.ignored, s.key)
		}
	}
	if slices.Sort(t.ignored); len(t.ignored) > 0 {
		t.note(&t.header, "Left out, as this connector does not read them either: %s.", strings.Join(t.ignored, ", "))
	}
}

func (t *translation) document() block {
	connect := slices.Concat(block{{text: "vendor = " + string(t.vendor)}}, t.converters)
	connect.nest("transforms = [", t.steps, "]")
	kafka := append(slices.Clone(t.source), line{text: "format = kafka_connect"})
	kafka.nest("connect {", slices.Concat(connect, t.rules), "}")
	var source, sink block
	source.nest("Kafka {", kafka, "}")
	sink.nest("Jdbc {", t.sink, "}")

	all := slices.Clone(t.header)
	all.nest("env {", t.env, "}")
	all.nest("source {", source, "}")
	all.nest("sink {", sink, "}")
	return all
}

// needsFile matches the mistakes that come from this machine's files, and not from a setting.
var needsFile = regexp.MustCompile(`a file that cannot be read|krb5\.conf|^its keyTab|^cannot be used: `)

// check reads the job as Spillway will, and blames what it refuses on the settings that it was made of.
func (t *translation) check() {
	lines := t.document()
	_, err := config.Parse(t.file, []byte(lines.text(true)), nil, t.options.Transforms)
	refusal, isRefused := errors.AsType[*config.Error](err)
	if !isRefused {
		return
	}
	hadProblems := len(t.problems) > 0
	hidesLogin := slices.ContainsFunc(lines, func(l line) bool { return strings.HasPrefix(l.standIn, "sasl.jaas.config") })
	for _, mistake := range refusal.Mistakes {
		at := lines[min(max(mistake.Line, 1), len(lines))-1]
		said := (&hocon.Error{Message: mistake.Message, Suggestion: mistake.Suggestion}).Error()
		switch {
		case at.standIn != "", hidesLogin && strings.Contains(said, "sasl.jaas.config"):
		case at.origin != "" && (strings.HasSuffix(at.origin, ".location") || needsFile.MatchString(mistake.Message)):
			// The file, or the password that opens it, may be only where the worker runs.
			t.note(&t.header, "%s needs a file that could not be opened here. The job needs it where it runs.", at.origin)
		case t.hasRefused(at.origin):
		case at.origin != "":
			t.refuse(setting{key: at.origin}, "%s", said)
		case !hadProblems: // else it follows from a setting that was refused
			t.refuse(setting{key: "the job's " + mistake.Key}, "%s", said)
		}
	}
}
