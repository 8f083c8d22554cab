package starter

import (
	"slices"

	"github.com/spillway/spillway/internal/app/inspect"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/format/event"
)

// whichOf lists the topics that the job reads and that pass a test, or is empty.
func whichOf(topics []*sampledTopic, passes func(*sampledTopic) bool) string {
	var names []string
	for _, t := range topics {
		if t.isRead() && passes(t) {
			names = append(names, t.name)
		}
	}
	return inspect.Several(names)
}

// adviseOnTopics says what init cannot get right by itself, and the cure.
func (d *draft) adviseOnTopics(topics []*sampledTopic) {
	advise := func(passes func(*sampledTopic) bool, text string) {
		if names := whichOf(topics, passes); names != "" {
			d.note(text, names)
		}
	}
	advise(func(t *sampledTopic) bool { return t.lacksSchemas(t.findings) && !t.looksFlattened },
		"The events of %s have no schema, so dates and decimals cannot be told from numbers and text. Such a value is "+
			"stored as it was sent, a date as a count of days and a decimal as base64, or its row becomes a letter. "+
			"Set value.converter.schemas.enable=true on the connector and take a new snapshot, or create the tables yourself.")
	advise(func(t *sampledTopic) bool { return t.looksFlattened },
		"%s: plain JSON with keys looks like Debezium's flattened rows, and is read as those are. A message replaces the "+
			"earlier one with its key, a tombstone deletes it, and columns get their types from the values. If "+
			"Debezium does write it, dates and decimals cannot be told from numbers and text; "+
			"set value.converter.schemas.enable=true on the connector.")
	advise(func(t *sampledTopic) bool {
		return t.IsFlattened && !t.looksFlattened && !t.hasTombstones && !t.has(event.DeletedField)
	},
		"The sample of %s shows no sign of deletes. A flattened topic has none under delete.tombstone.handling.mode=drop; "+
			"set that to tombstone on the connector.")
	advise(func(t *sampledTopic) bool {
		return t.Encoding.HasChanges() && t.hasUntyped && !t.lacksSchemas(t.findings)
	},
		"The events of %s do not say their types, so columns get wide types that are chosen from the values, and a date "+
			"is stored as text. For exact types, create the tables yourself.")
	advise(func(t *sampledTopic) bool { return d.isKeyedByRecord && t.isPlain() && t.key != nil },
		"%s: the table's key is that of the records, so a message replaces the earlier one with its key. To keep every "+
			"message, remove primary_keys and delete_on_tombstone before the first run.")
	advise(func(t *sampledTopic) bool {
		return t.isPlain() && t.key == nil && (d.PrimaryKeys == nil || d.isKeyedByRecord)
	},
		"%s: no record's key names its fields, so every message adds a row, and no tombstone deletes one. "+
			"--primary-keys names a key for all tables.")
	advise(func(t *sampledTopic) bool { return t.undecoded > 0 },
		"Some sampled messages of %s cannot be decoded, and will be dead letters.")
	if whichOf(topics, func(t *sampledTopic) bool { return t.fromMySQL && t.hasChanges() }) != "" {
		d.note("The source is MySQL or MariaDB, whose log lacks the changes that a cascading foreign key makes, and the " +
			"tables that the job makes have no foreign keys. If the source has a key with CASCADE or SET NULL, the copy " +
			"would keep the old child rows, and the job stops if it learns of the key. Create those tables yourself with " +
			"the same keys, send them to one topic of one partition, and read it with a job of its own; " +
			`see "Foreign keys" in docs/sql-sink.md.`)
	}
}

// keySettings has what makes a producer name each table's key, where it does not by default.
var keySettings = map[format.Name]string{
	format.MaxwellJSON: "Maxwell names a table's key with output_primary_key_columns=true.",
	format.OggJSON:     "GoldenGate names a table's key with the formatter's includePrimaryKeys=true.",
}

func (d *draft) adviseOnTables(topics []*sampledTopic, plan *inspect.Plan, tables []MirroredTable) {
	var keyless []string
	lacksKey := false
	for _, table := range tables {
		isPlain := slices.ContainsFunc(topics, func(t *sampledTopic) bool { return t.isPlain() && t.name == table.Source })
		lacksKey = lacksKey || len(table.Key) == 0
		if table.Problem != "" {
			d.note("The rows of %s will be dead letters: %s.", table.Source, table.Problem)
		} else if len(table.Key) == 0 && !isPlain {
			keyless = append(keyless, table.Table)
		}
	}
	for _, table := range plan.Tables {
		if table.Untyped != nil {
			d.note("The %s.", table.UntypedNote())
		}
		if table.Obstacle != nil {
			d.note("The job will stop, because %s.", table.Obstacle)
		}
	}
	if keyless != nil {
		d.note("No key is known for %s, so an update or a delete needs the whole old row, and searches the table for it. "+
			"Give the topic one partition, and a PostgreSQL source table REPLICA IDENTITY FULL; see \"Tables with no key\" "+
			"in docs/sql-sink.md.", inspect.Several(keyless))
	}
	if keyless != nil && whichOf(topics, func(t *sampledTopic) bool { return t.IsFlattened && t.key == nil }) != "" {
		d.note("A flattened row with no key is a dead letter unless it says that it is an insert or a delete. " +
			"Set add.fields=op and delete.tombstone.handling.mode=rewrite on the connector.")
	}
	if setting := keySettings[d.Encoding]; lacksKey && setting != "" {
		d.note("%s", setting)
	}
}
