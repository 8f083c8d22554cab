package fromconnect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/format/kafkaconnect"
	"github.com/spillway/spillway/internal/hocon"
)

const (
	kafkaTransforms = "org.apache.kafka.connect.transforms."
	unwrap          = "ExtractNewRecordState"
	deleteMode      = "delete.tombstone.handling.mode"
)

func transformName(class string) string {
	if class == "io.debezium.transforms."+unwrap || class == "io.debezium.transforms.UnwrapFromEnvelope" {
		return unwrap
	}
	return strings.TrimPrefix(class, kafkaTransforms)
}

// smt is one of a connector's single message transforms.
type smt struct {
	alias, name string
	class       setting
	options     group
}

func (s *smt) isOfKey() bool {
	return s.name == "ValueToKey" || strings.HasSuffix(s.name, "$Key") && s.name != "HeaderFrom$Key"
}

func (t *translation) translateTransforms() {
	aliases := splitList(t.literal(t.take("transforms")))
	options := t.optionsByAlias("transforms", aliases)
	predicates := t.optionsByAlias("predicates", splitList(t.literal(t.take("predicates"))))
	var all []smt
	for _, alias := range aliases {
		s := smt{alias: alias, class: t.take("transforms." + alias + ".type"), options: options[alias]}
		s.name = transformName(t.literal(s.class))
		all = append(all, s)
	}
	usesKey := t.keyMode == kafkaconnect.RecordKey ||
		slices.ContainsFunc(all, func(s smt) bool { return s.name == "HeaderFrom$Key" })
	t.needsKey = usesKey
	keyIsRead := false
	for _, s := range all {
		switch {
		case s.class.value == "":
			t.refuse(s.class, "is required")
		case strings.HasPrefix(s.name, "SetSchemaMetadata$"):
			t.steps.comment(s.alias + " is left out, as no row depends on a schema's name or version.")
		case !kafkaconnect.IsTransform(s.name):
			t.refuse(s.class, "Spillway has no equivalent of %s; remove it, translate, and do its work in the job's "+
				"own transform section", s.class.value)
		case s.isOfKey() && !usesKey:
			t.steps.comment(s.alias + " is left out, as no column comes from the record's key.")
		default:
			if s.name == "ValueToKey" && !s.options["predicate"].isSet && !keyIsRead {
				t.needsKey = false
			}
			keyIsRead = keyIsRead || strings.HasSuffix(s.name, "$Key")
			t.translateTransform(s, predicates)
		}
	}
}

// optionsByAlias deals out the keys under a prefix. Longer aliases go first, as one may begin with another.
func (t *translation) optionsByAlias(prefix string, aliases []string) map[string]group {
	options := map[string]group{}
	for _, alias := range slices.Backward(slices.Sorted(slices.Values(aliases))) {
		if options[alias] == nil {
			options[alias] = t.settings.takeUnder(prefix + "." + alias + ".")
		}
	}
	return options
}

func (t *translation) translateTransform(s smt, predicates map[string]group) {
	var lines block
	lines.set("type", quoted(s.name), s.class.key)
	t.translatePredicate(&lines, s, predicates)
	for _, name := range []string{"type", "predicate", "negate", "plugin.version"} {
		delete(s.options, name)
	}
	switch {
	case s.name == unwrap:
		t.settleDeleteMode(&lines, s)
	case strings.HasPrefix(s.name, "ReplaceField"):
		t.settleOldLists(s)
	}

	// The transform's own reader knows its options, and what is wrong with them.
	path := "transforms." + s.alias
	node := &hocon.Node{Kind: hocon.Object, Path: path}
	node.Children = []*hocon.Node{{Kind: hocon.String, Key: "type", Path: s.class.key, Text: s.name}}
	for _, name := range s.options.names() {
		option := s.options[name]
		node.Children = append(
			node.Children,
			&hocon.Node{Kind: hocon.String, Key: name, Path: option.key, Text: option.value},
		)
	}
	var report hocon.Report
	transform, unknown := kafkaconnect.ReadTransform(&report, node)
	for _, mistake := range report.Mistakes {
		t.refuse(setting{key: mistake.Key}, "%v", &hocon.Error{Message: mistake.Message, Suggestion: mistake.Suggestion})
	}
	for _, name := range s.options.names() {
		option := s.options[name]
		if slices.ContainsFunc(unknown, func(e *hocon.Error) bool { return e.Key == option.key }) {
			t.ignored = append(t.ignored, option.key)
		} else {
			lines.set(name, t.passOn(option), option.key)
		}
	}
	t.conceals = t.conceals || transform.Conceals()
	t.routes = t.routes || strings.HasSuffix(s.name, "Router") || s.options["route.by.field"].value != ""
	if len(report.Mistakes) == 0 {
		t.steps.comment(s.alias)
		t.steps.nest("{", lines, "}")
	}
}

func (t *translation) translatePredicate(lines *block, s smt, predicates map[string]group) {
	chosen := s.options["predicate"]
	if chosen.value == "" {
		return
	}
	options, isDeclared := predicates[chosen.value]
	var test string
	origin := options["type"]
	switch class := strings.TrimPrefix(origin.value, kafkaTransforms+"predicates."); {
	case !isDeclared || !origin.isSet:
		t.refuse(chosen, "is not one of those that predicates lists, or has no type")
		return
	case class == "TopicNameMatches" && options["pattern"].value != "":
		origin = options["pattern"]
		test = "topic_matches = " + quote(t.literal(origin))
	case class == "HasHeaderKey" && options["name"].value != "":
		test = "has_header = " + quote(t.literal(options["name"]))
	case class == "RecordIsTombstone":
		test = "is_tombstone = true"
	default:
		t.refuse(origin, "must be TopicNameMatches with a pattern, HasHeaderKey with a name, or RecordIsTombstone")
		return
	}
	if t.isOn(s.options["negate"]) {
		test += ", negate = true"
	}
	lines.set("when", word(fmt.Sprintf("{ %s }", test)), origin.key)
}

// settleDeleteMode makes today's one option of the two that Debezium had until 3.1.
func (t *translation) settleDeleteMode(lines *block, s smt) {
	handling := s.options["delete.handling.mode"]
	dropping := s.options["drop.tombstones"]
	if s.options[deleteMode].isSet {
		return
	}
	if !handling.isSet && !dropping.isSet {
		if t.deletes {
			t.note(lines, "%s passes deletes on, as Debezium has done by default since 3.2. Earlier versions dropped them; "+
				"for that, add %s = drop.", s.alias, deleteMode)
		}
		return
	}
	mode := t.choice(handling, "drop", "rewrite", "none")
	switch keepsTombstones := t.isOff(dropping); {
	case mode == "rewrite" && keepsTombstones:
		mode = "rewrite-with-tombstone"
	case mode == "none" || mode == "drop" && keepsTombstones:
		mode = "tombstone"
	}
	t.note(lines, "%s has the options for deletes that Debezium read until 3.1, and the job follows them. "+
		"If your Debezium is newer, it has ignored them; then set %s = tombstone.", s.alias, deleteMode)
	delete(s.options, "delete.handling.mode")
	delete(s.options, "drop.tombstones")
	s.options[deleteMode] = setting{"transforms." + s.alias + "." + deleteMode, mode, true}
}

// settleOldLists follows the names that ReplaceField had before Kafka 4.0. Not following them could copy a field
// that was meant to stay out.
func (t *translation) settleOldLists(s smt) {
	for _, names := range [][2]string{{"whitelist", "include"}, {"blacklist", "exclude"}} {
		if old := s.options[names[0]]; old.isSet && !s.options[names[1]].isSet {
			t.note(&t.steps, "%s is followed, as it was before Kafka 4.0. A newer worker has ignored it; "+
				"for that, remove %s from this transform.", old.key, names[1])
			delete(s.options, names[0])
			s.options[names[1]] = old
		}
	}
}
