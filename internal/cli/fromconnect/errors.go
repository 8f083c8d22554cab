package fromconnect

import (
	"strconv"
	"time"
)

// usualOutage is the default of outage_timeout, which is longer than the connectors' own.
const usualOutage = 5 * time.Minute

func (t *translation) translateErrors() {
	timeout := t.take("errors.retry.timeout")
	switch millis, err := strconv.ParseInt(t.literal(timeout), 10, 64); {
	case timeout.value == "":
	case err != nil:
		t.refuse(timeout, "must be a number of milliseconds")
	case millis < 0:
		t.env.set("outage_timeout", word("forever"), timeout.key)
	case millis > usualOutage.Milliseconds():
		t.env.set("outage_timeout", word(timeout.value+"ms"), timeout.key)
	}

	topic := t.take("errors.deadletterqueue.topic.name")
	if t.choice(t.take("errors.tolerance"), "none", "all") == "none" {
		t.env.comment("A bad row stops the job, as it stopped the connector. " +
			"An error_handler with mode = ROUTE would make a dead letter of it and go on.")
		return
	}
	var handler block
	handler.set("mode", word("ROUTE"), "")
	if topic.value == "" {
		topic.value = plainName(t.name) + ".dlq"
		t.note(&handler, "The connector tolerates errors and has no dead-letter topic, so it loses each bad record. "+
			"The job keeps them as dead letters, on the topic %s.", topic.value)
	} else {
		handler.comment(
			"A letter has a schema of its own, with the message inside it. Readers of this topic must expect that.",
		)
	}
	handler.set("dlq.topic", t.passOn(topic), topic.key)
	if copies := t.take("errors.deadletterqueue.topic.replication.factor"); copies.value != "" {
		handler.set("dlq.replication_factor", t.passOn(copies), copies.key)
	}
	switch {
	case t.conceals && !topic.isSet:
		handler.comment("Fields are masked or dropped, so a letter keeps no copy of its message. " +
			"Replay it before the source topic expires, or set this to true.")
		handler.set("include_original_data", word("false"), "")
	case t.conceals:
		t.note(&handler, "A letter has its message as it came, with the fields that are masked or dropped, and the job "+
			"keeps it in the database too. Set include_original_data = false if that must not be.")
		fallthrough
	default:
		handler.set("include_original_data", word("true"), "")
	}
	t.env.nest("error_handler {", handler, "}")
}
