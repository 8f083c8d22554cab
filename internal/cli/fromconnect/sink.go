package fromconnect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/format/kafkaconnect"
	"github.com/spillway/spillway/internal/timezone"
)

const (
	confluent = kafkaconnect.Confluent
	debezium  = kafkaconnect.Debezium
)

var (
	// ownConnectionKeys are those under connection. that do not go to the driver.
	ownConnectionKeys = []string{"attempts", "backoff.ms", "pool.", "provider", "restart.on.errors"}
	// hibernateTuning matches the keys that change no row. Others can, such as a pool's first SQL or its schema.
	hibernateTuning = regexp.MustCompile(
		`(?i)^(dialect|(show|format|highlight)_sql|use_sql_comments|generate_statistics|` +
			`order_(inserts|updates)|jdbc\.(batch|fetch)_size|connection\.(provider_class|pool_size)|` +
			`(c3p0|agroal|hikari)\.(\w*(size|timeout|lifetime|time|period|idle|increment|statements)|validate))$`,
	)
	knownDialect = regexp.MustCompile(`^(|(Generic|MySql|PostgreSql|Sqlite)DatabaseDialect)$`)
	jdbcScheme   = regexp.MustCompile(`^jdbc:[\w-]+:`)
	knownScheme  = regexp.MustCompile(`(?i)^jdbc:(mysql|mariadb|postgresql|sqlite):`)
)

const knownDatabases = "Spillway writes to MySQL, MariaDB, PostgreSQL and SQLite"

func (t *translation) translateConnection() {
	url := t.take("connection.url")
	if url.value == "" {
		t.refuse(url, "is required")
		url.value = "jdbc:postgresql://unknown/unknown"
	}
	t.sink.set("url", t.passOnSecret(url), url.key)
	if scheme := jdbcScheme.FindString(url.value); scheme != "" && !knownScheme.MatchString(scheme) {
		t.refuse(url, knownDatabases)
	}
	if user := t.take("connection.user", "connection.username"); user.isSet {
		t.sink.set("user", t.passOn(user), user.key)
	}
	if password := t.take("connection.password"); password.isSet {
		t.sink.set("password", t.passOnSecret(password), password.key)
	}
	var driver block
	more := t.settings.takeUnder("connection.")
	for _, name := range more.names() {
		switch s := more[name]; {
		case hasAnyPrefix(name, ownConnectionKeys...):
		case t.vendor == debezium || name == "username":
			t.ignored = append(t.ignored, s.key)
		default:
			driver.set(name, t.passOnSecret(s), s.key)
		}
	}
	t.sink.nest("properties {", driver, "}")

	if dialect := t.takeOf(confluent, "dialect.name"); !knownDialect.MatchString(dialect.value) {
		t.refuse(dialect, knownDatabases)
	}
	t.requireDefaultClass(t.takeOf(confluent, "jdbc.credentials.provider.class"), "DefaultJdbcCredentialsProvider")
	hibernate := t.settings.takeUnder("hibernate.")
	for _, name := range hibernate.names() {
		if t.vendor == debezium && !hibernateTuning.MatchString(name) {
			t.refuse(hibernate[name], "has no equivalent; put it in connection.url or in the table's name")
		}
	}
}

func (t *translation) requireDefaultClass(s setting, defaults ...string) {
	if s.value != "" && !slices.Contains(defaults, className(s.value)) {
		t.refuse(s, "names a Java class, which Spillway cannot load")
	}
}

// chooseModes reads the settings that the others depend on.
func (t *translation) chooseModes() {
	insertMode := t.take("insert.mode")
	t.insertMode = t.choice(insertMode, "insert", "upsert", "update")
	keyMode := t.take("pk.mode", "primary.key.mode")
	modes := []string{"none", "kafka", "record_key", "record_value"}
	if t.vendor == debezium {
		modes = append(modes, "record_header")
	}
	t.keyMode = kafkaconnect.KeyMode(t.choice(keyMode, modes...))
	if t.insertMode != "insert" && t.keyMode == kafkaconnect.NoKey {
		t.refuse(insertMode, "needs a key, and %s gives none", keyMode.key)
	}
	deletes := t.take("delete.enabled")
	t.deletes = t.isOn(deletes)
	hasKeyOfRow := t.keyMode != kafkaconnect.NoKey && t.keyMode != kafkaconnect.KafkaKey
	if t.deletes && t.keyMode != kafkaconnect.RecordKey && (t.vendor == confluent || !hasKeyOfRow) {
		t.refuse(deletes, "needs %s = record_key", keyMode.key)
	}
}

var tablePlaceholder = regexp.MustCompile(`\$\{(topic|source\.\w+)}`)

func (t *translation) translateTable() {
	format := t.take("table.name.format", "collection.name.format", "table.name.format")
	strategy := t.takeOf(debezium, "collection.naming.strategy", "table.naming.strategy")
	const passthrough = "PassthroughCollectionNamingStrategy"
	t.requireDefaultClass(strategy, "DefaultCollectionNamingStrategy", "DefaultTableNamingStrategy", passthrough)
	t.requireDefaultClass(t.takeOf(debezium, "column.naming.strategy"), "DefaultColumnNamingStrategy")
	if pattern := t.takeOf(debezium, "cloud.events.schema.name.pattern"); pattern.value != "" {
		t.refuse(pattern, "Spillway does not read CloudEvents")
	}
	naming := kafkaconnect.Settings{
		Vendor: t.vendor, Table: cmp.Or(format.value, "${topic}"), KeepsDots: className(strategy.value) == passthrough,
	}
	rest := tablePlaceholder.ReplaceAllString(reference.ReplaceAllString(naming.Table, ""), "")
	if strings.ContainsAny(rest, "`\"") || strings.Contains(rest, "${") {
		t.refuse(format, "may have only plain names, ${topic}, and for Debezium ${source.NAME}")
	}

	hasReference := reference.MatchString(naming.Table)
	needsTopic := strings.Contains(naming.Table, "${topic}")
	table, rejection := naming.TableOf(t.onlyTopic)
	if !hasReference && !strings.Contains(naming.Table, "${source.") && rejection == nil &&
		(!needsTopic || t.onlyTopic != "" && !t.routes) {
		t.sink.set("table", quoted(table.String()), format.key)
	} else {
		t.rules.set("table", t.passOn(setting{format.key, naming.Table, true}), format.key)
		if naming.KeepsDots {
			t.rules.set("keep_topic_dots", word("true"), strategy.key)
		}
		t.sink.set("table", quoted("${table_full_name}"), format.key)
	}

	isQuoted := t.isOn(t.takeOf(debezium, "quote.identifiers"))
	if t.vendor == confluent {
		isQuoted = t.choice(t.take("quote.sql.identifiers"), "always", "never") == "always"
	}
	if !isQuoted {
		t.sink.set("field_ide", word("UNQUOTED"), "")
	}
	if !isQuoted && t.vendor == debezium {
		t.rules.set("lower_case_fields", word("true"), "")
	}
}

func (t *translation) translateWriting() {
	evolves := t.choice(t.takeOf(debezium, "schema.evolution"), "none", "basic", "validate-only") == "basic"
	creates := evolves || t.isOn(t.takeOf(confluent, "auto.create"))
	evolves = evolves || t.isOn(t.takeOf(confluent, "auto.evolve"))
	// A job that only inserts needs no key, and its table may have none.
	t.translateKey(t.insertMode != "insert" || t.deletes || creates)
	t.translateInsertMode()
	t.translateDeletes()
	if !creates {
		t.sink.set("schema_save_mode", word("ERROR_WHEN_SCHEMA_NOT_EXIST"), "")
	}
	if evolves {
		t.source.set("unknown_fields", word("add_column"), "")
	} else {
		t.source.set("unknown_fields", word("reject"), "")
	}
}

func (t *translation) translateKey(isUsed bool) {
	fields := t.take("pk.fields", "primary.key.fields")
	names := splitList(t.literal(fields))
	if t.keyMode == kafkaconnect.NoKey {
		return
	}
	t.rules.set("key_mode", word(string(t.keyMode)), "")
	switch {
	case t.keyMode == kafkaconnect.KafkaKey && (names == nil || t.vendor == debezium):
		names = kafkaconnect.KafkaKeyNames
	case names != nil:
		t.rules.set("key_fields", list(names), fields.key)
	}
	if !isUsed {
		return
	}
	if names == nil {
		t.sink.comment("The connector does not name its key's columns, so rows are matched on their table's primary key. " +
			"A record whose key has other columns is refused. List those columns here in that case.")
		names = []string{"${primary_key}"}
	}
	t.sink.set("primary_keys", list(names), fields.key)
	if t.insertMode == "insert" {
		t.sink.set("support_upsert_by_insert_only", word("true"), "")
	}
}

func (t *translation) translateInsertMode() {
	const overlap = "A connector that is killed may have written rows after its last offset commit, and the job reads " +
		"them again. "
	switch {
	case t.insertMode == "update":
		t.sink.set("update_only", word("true"), "")
	case t.insertMode == "upsert":
	case t.keyMode == kafkaconnect.KafkaKey:
		t.sink.comment(overlap + "Their keys are their offsets, so they are skipped.")
		t.sink.set("on_duplicate", word("skip"), "")
	default:
		t.note(&t.sink, "The job inserts, so stop the connector cleanly and see that its group has no members. %s"+
			"With a unique key they are refused, unless you add on_duplicate = skip for the first run. "+
			"With none they are written twice.", overlap)
	}
	if t.insertMode == "insert" {
		t.rules.comment("An insert has no stored value to keep, so __debezium_unavailable_value is written as it is. " +
			"Remove this line to refuse such rows.")
		t.rules.set("write_placeholders", word("true"), "")
	} else {
		t.rules.comment("Connect writes __debezium_unavailable_value over a large value that an update has not changed. " +
			"The job keeps the stored value. Such a row is refused if none is stored.")
	}
	if t.isOn(t.takeOf(debezium, "use.reduction.buffer")) && t.insertMode == "insert" {
		t.note(&t.sink, "The connector drops all but a key's last record in each batch. The job inserts them all.")
	}
}

func (t *translation) translateDeletes() {
	switch {
	case t.deletes:
		t.sink.set("delete_on_tombstone", word("true"), "delete.enabled")
	case t.vendor == confluent && t.insertMode == "upsert":
		t.sink.comment("A tombstone ended the connector's task, and here it is a bad row. " +
			"delete_on_tombstone = false filters it.")
	default:
		t.sink.set("delete_on_tombstone", word("false"), "delete.enabled")
	}
	if truncates := t.takeOf(debezium, "truncate.enabled"); t.isOn(truncates) {
		t.rules.set("truncates", word("true"), truncates.key)
		t.sink.set("foreign_keys", word("ENFORCE"), "")
		if t.insertMode == "insert" && !t.sink.has("primary_keys") {
			t.sink.set("support_upsert_by_insert_only", word("true"), "")
		}
	}
}

func (t *translation) translateFields() {
	setList := func(key string, s setting) bool {
		names := splitList(t.literal(s))
		if names != nil {
			t.rules.set(key, list(names), s.key)
		}
		return names != nil
	}
	includes := setList("include_fields", t.take("fields.whitelist", "field.include.list"))
	exclude := t.takeOf(debezium, "field.exclude.list")
	excludes := setList("exclude_fields", exclude)
	if includes && excludes {
		t.refuse(exclude, "cannot be used together with field.include.list")
	}
	t.conceals = t.conceals || includes || excludes

	precision := t.choice(t.takeOf(confluent, "timestamp.precision.mode"), "microseconds", "nanoseconds")
	if setList("timestamp_fields", t.takeOf(confluent, "timestamp.fields.list")) && precision == "nanoseconds" {
		t.rules.set("timestamp_unit", word("ns"), "")
	}
	if column := t.takeOf(confluent, "string.output.value.column.name"); column.value != "" {
		t.rules.set("string_column", t.passOn(column), column.key)
	}
	t.translateZone()
}

func (t *translation) translateZone() {
	s := t.take("db.timezone", "use.time.zone", "database.time_zone")
	shiftsDates := t.choice(t.takeOf(confluent, "date.timezone"), "db_timezone", "utc") == "db_timezone"
	name := t.literal(s)
	if name == "" || name == "UTC" {
		return
	}
	if t.vendor == debezium {
		t.note(&t.env, "%s is left out, as it changes no value that Debezium stores. The zone of the worker's Java does. "+
			"The job takes that to be UTC; if it is not, set job.time_zone to it.", s.key)
		return
	}
	t.env.set("job.time_zone", quoted(name), s.key)
	zone, err := timezone.Parse(name)
	if err != nil || !shiftsDates {
		return // check reports a zone that is unknown
	}
	if _, offset := time.Unix(0, 0).In(zone).Zone(); offset < 0 {
		t.note(&t.env, "West of Greenwich, the connector writes each date as the day before. The job writes the date itself.")
	}
}
