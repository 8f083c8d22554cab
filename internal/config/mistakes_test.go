package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func handler(keys string) file { return file{env: "error_handler { " + keys + " }"} }

func withKafkaConfig(keys string) file { return file{source: "kafka.config { " + keys + " }"} }

type message struct {
	file file
	want string
}

// expectOneMistake also guards against a mistake that sets off others.
func expectOneMistake(t *testing.T, text, want string) {
	t.Helper()
	_, err := parse(text)
	failure, ok := errors.AsType[*Error](err)
	if !ok || len(failure.Mistakes) != 1 || !strings.Contains(failure.Mistakes[0].Error(), want) {
		t.Errorf("%s\ngot  %v\nwant %s", text, err, want)
	}
}

func TestMistakes(t *testing.T) {
	const wired = "plugin_output = s"
	for _, c := range []message{
		{file{env: "job.name = null"}, "job.conf:1: env.job.name: is required"},
		{file{env: `job.name = ""`}, "must not be empty"},
		{file{env: "job.name = " + strings.Repeat("名", 129)}, "at most 128 characters"},
		{file{env: `job.name = "${name}"`}, "pass it with -i"},
		{file{env: "job.mode = STREAM"}, "must be one of BATCH, STREAMING"},
		{file{env: "parallelism = 0"}, "must be at least 1"},
		{file{env: "job.time_zone = Local"}, "must be a zone"},
		{file{env: `job.time_zone = "+19:00"`}, "must be a zone"},
		{file{env: "outage_timeout = 30"}, "or forever"},
		{file{env: `read_limit.row_per_second = 5`}, "rows_per_second"},
		{file{env: `read_limit.rows_per_second = 0`}, "at least 1"},
		{file{env: `budget.redis_url = "localhost:6379"`}, "is not a Redis URL"},
		{file{env: "budget.max_pending_leters = 5"}, "max_pending_letters"},
		{handler("window = 10ms"), "must be from 1s to 366d"},
		{handler("on_exceed = NOTIFY"), "FAIL"},
		{handler("alerts = [{ action = PAUSE }]"), "needs either ratio or records"},
		{handler("alerts = [{ ratio = 0.1, records = 5 }]"), "needs either ratio or records"},
		{handler("alerts = [{ ratio = 5 }]"), "at most 1"},
		{handler("alerts = [{ ratio = 0.1, acton = PAUSE }]"), "did you mean action"},
		{file{env: "error_handler { mode = LOG, on_exceed = PAUSE }", sink: "commit = ALL_OR_NOTHING"},
			"cannot stop halfway"},
		{file{env: "shade.identifier = base64", sink: `password = "a b"`}, "sink.Jdbc.password: is not base64"},
		{file{env: "sink_eror_handler { mode = LOG }"}, "did you mean sink_error_handler?"},
		{file{top: "error_handler { mode = LOG }"}, "move it inside env"},
		{file{top: "transforms { Mark { adds = a } }"}, "job.conf:5: transforms: unknown section"},

		{handler("max_eror_records = 5"), "env.error_handler.max_eror_records: unknown key; did you mean max_error_records?"},
		{handler("dlq { topc = x }"), "did you mean topic?"},
		{handler("mode = LOG, sink { eror_table = x }"), "did you mean error_table?"},
		{handler("max_error_records = -1"), "must be at least 0"},
		{handler("max_error_ratio = 1.01"), "must be at most 1"},
		{handler("max_error_ratio_min_records = -1"), "must be at least 0"},
		{handler("queue_capacity = -1"), "must be at least 0"},
		{handler("original_data_max_length = -1"), "must be at least 0"},
		{handler("original_data_format = JSON"), "must be one of TEXT"},
		{file{env: "error_handler = LOG, sink_error_handler {}"}, "must be a block"},
		{handler("mode = ROUTE"), "ROUTE needs somewhere"},
		{handler("mode = ROUTE, dlq { topic = x, enabled = false }"), "ROUTE needs somewhere"},
		{handler(`mode = ROUTE, dlq.topic = "a b"`), "is not a topic's name"},
		{handler("mode = ROUTE, dlq.topic = in"), "its letters would loop"},
		{handler("mode = ROUTE, dlq { topic = x, partitions = 0 }"), "partitions: must be at least 1"},
		{handler("mode = ROUTE, dlq { topic = x, replication_factor = 0 }"), "replication_factor: must be at least 1"},
		{handler("mode = ROUTE, dlq { topic = x, retention = 0 }"), "must be at least 1ms"},
		{handler("mode = ROUTE, sink = Jdbc"), "must be a block"},
		{handler(`mode = ROUTE, sink { url = "jdbc:sqlite:x" }`), "plugin_name: is required"},
		{handler("mode = ROUTE, sink.error_table = t, " + errorSink), "the sink's own table"},
		{file{env: "job.name = 订单, error_handler { mode = ROUTE, " + errorSink + " }"}, "job.name does not make " +
			"a valid name"},
		{file{env: "error_handler { mode = ROUTE, dlq.topic = x }, " +
			"sink_error_handler.dlq.format = avro"}, "different settings"},

		{file{source: "plugin_name = Kafak"}, "did you mean Kafka?"},
		{file{source: "topic = null"}, "job.conf:2: source.Kafka.topic: is required"},
		{file{source: `topic = ""`}, "must name a topic"},
		{file{source: `topic = "a.*"`}, "pattern = true"},
		{file{source: `topic = "a)|(b", pattern = true`}, "not a regular expression"},
		{file{source: `bootstrap.servers = "k:99999"`}, "host:port"},
		{file{source: "start_mode = timestamp"}, "start_mode.timestamp: is required"},
		{file{source: "start_mode = timestamp, start_mode.timestamp = 99999999999999"}, "in the future"},
		{file{source: "start_mode = timestamp, start_mode.timestamp = 5, start_mode.end_timestamp = 4"}, "is before"},
		{file{source: "start_mode = specific_offsets"}, "start_mode.offsets: is required"},
		{file{source: "start_mode = specific_offsets, start_mode.offsets { in = 1 }"}, "must name a partition"},
		{file{source: "start_mode = specific_offsets, start_mode.offsets { inn-0 = 1 }"}, "did you mean in?"},
		{file{source: "schema = yes"}, "must be auto or a block"},
		{file{source: "schema { table = t }"}, "schema.fields: is required"},
		{file{source: "schema { fields { a = integr } }"}, "schema.fields.a: there is no type"},
		{file{source: "schema.columns = [{ name = a, type = int }, { name = a, type = int }]"}, "declared twice"},
		{file{source: "schema = null, unknown_fields = reject"}, "only with schema = auto"},
		{file{source: "format = yaml"}, "is not a format"},
		{file{source: "epoch_unit = days"}, "must be one of s, ms"},
		{file{source: `date_format = "'open"`}, "write a Java pattern"},
		{withKafkaConfig("session.timeout.ms = 1000, heartbeat.interval.ms = 1000"), "must be less than session.timeout.ms"},

		{file{transform: "DynamicCompile {}"}, "this transform is not supported; use Sql, Wasm, or a Go transform"},
		{file{transform: "LLM {}"}, "this transform is not supported; call the model's service with Lookup"},
		{file{transform: "Embedding {}"}, "this transform is not supported; call the model's service with Lookup"},
		{file{transform: "Mrak {}"}, "job.conf:3: transform.Mrak: unknown transform; did you mean Mark?"},
		{file{transform: "Mark {}"}, "transform.Mark.adds: is required"},
		{file{transform: "Mark { needs = a\n adds = a }"}, "job.conf:4: transform.Mark.adds: must be new"},
		{file{source: "schema.fields.name = string", transform: "Mark { adds = a\n needs = naem }"},
			"job.conf:4: transform.Mark.needs: there is no field \"naem\"; the fields here are name; did you mean name?"},
		{file{source: "schema = null", transform: "Mark { adds = a, needs = id }"}, "add schema = auto"},
		{file{source: wired, transform: "Mark { adds = a, plugin_output = s }, Mark { adds = b }"}, "another plugin has " +
			"this output"},
		{file{source: wired, transform: "Mark { adds = a, plugin_input = ss }, Mark { adds = b }"}, "did you mean s?"},
		{file{transform: "Mark { adds = a, plugin_input = y }, Mark { adds = b, " +
			"plugin_output = y }"}, "no rows of the source reach"},

		{file{sink: "table = null"}, "job.conf:4: sink.Jdbc.table: is required"},
		{file{sink: "table = a.b.c"}, "must be table or database.table"},
		{file{sink: `table = "${tabel}"`}, "pass it with -i"},
		{file{sink: `url = "jdbc:mysql://db"`}, "names no database"},
		{file{sink: `url = "jdbc:sqlite:x", table = a.b`}, "holds one database"},
		{file{sink: `query = "INSERT INTO t (${field_names})"`}, "not known with schema = auto"},
		{file{sink: "error_handler { mode = LOG }"}, "move it inside env"},
		{file{source: "security.protocol = SASL_SSL"}, "inside kafka.config"},
		{file{sink: `url = "jdbc:mysql://db/shop?user=etl;password=x"`}, "are not separated correctly"},
		{file{sink: `url = "jdbc:postgresql://db/shop", database = other`}, "differs from the database in the URL"},
		{file{sink: `url = "jdbc:postgresql://db/shop", table = other.s.t`}, "in another database"},
		{file{sink: `url = "jdbc:postgresql://db/shop?sslmode=on"`}, "must be one of disable"},
		{file{top: `sink { Jdbc { url = "jdbc:mysql://other/shop", table = u } }`}, "write a job for each"},
		{file{sink: `table = "${field:kind}"`}, "sink.Jdbc.tables: is required"},
		{file{source: "schema.fields.id = int", sink: `table = "${field:kind}", tables = [a]`}, `there is no field "kind"`},
		{file{source: "schema.fields.id = int", sink: "primary_keys = [idd]"}, "did you mean id?"},
		{file{sink: "delete_on_tombstone = true"}, "add primary_keys"},
		{file{sink: "version_field = v"}, "add primary_keys"},
		{file{sink: "query = x, version_field = v"}, "use table in place of query"},
		{file{source: `topic = "a.*", pattern = true`, sink: `query = "INSERT INTO ${table_name} VALUES (:a)"`},
			"put the placeholder in table"},
		{file{source: `topic = "a.*", pattern = true`, sink: `table = "${table_name}", data_save_mode = DROP_DATA`},
			"list the tables"},
		{file{sink: "schema_save_mode = RECREATE_SCHEMA"}, "without a declared schema"},
		{file{sink: "data_save_mode = CUSTOM_PROCESSING"}, "custom_sql: is required"},
		{file{env: "job.mode = STREAMING", sink: "commit = ALL_OR_NOTHING"}, "use job.mode = BATCH"},
		{file{sink: "commit = ALL_OR_NOTHING", top: "sink { Console {} }"}, "the Console sink"},
		{file{source: wired, transform: "Mark { adds = a }", sink: "plugin_input = s"}, "no sink or transform reads"},
		{file{source: wired, transform: "Mark { adds = a }, Mark { adds = b, plugin_input = s }"},
			"the transforms have several outputs"},
		{file{source: "topic = null, tables_configs = [{ topic = a }, { topic = a }]"}, "an earlier entry reads a"},
		{file{top: `sink { Kafka { bootstrap.servers = k, topic = in } }`}, "its rows would loop"},
		{file{top: `sink { Kafka { bootstrap.servers = k, topic = out, semantics = EXACTLY_ONCE } }`}, "use AT_LEAST_ONCE"},
		{file{top: `sink { Kafka { bootstrap.servers = k, topic = out, format = jsno } }`}, "did you mean json?"},
		{file{top: `sink { Kafka { bootstrap.servers = k, topic = out, partition = 1, partition_key_fields = [a] } }`},
			"keep one"},
		{file{top: `sink { Kafka { bootstrap.servers = k, topic = out, format = csv } }`}, "a fixed order"},
		{file{sink: "batch_size = 0"}, "must be at least 1"},
		{file{env: `bookkeeping { url = "jdbc:sqlite:store.db" }`}, "set on_duplicate = skip"},
	} {
		expectOneMistake(t, c.file.String(), c.want)
	}
}

func TestUnsupportedOptionsAreNeverIgnored(t *testing.T) {
	for _, f := range []file{
		{source: "plugin_name = Pulsar"},
		withKafkaConfig("security.protocol = SASL_SSL, sasl.mechanism = DIGEST-MD5"),
		withKafkaConfig("security.protocol = SSL, ssl { cipher.suites = x }"),
		withKafkaConfig("isolation.level = read_uncommitted"), withKafkaConfig("auto.offset.reset = none"),
		{sink: "plugin_name = Doris"}, {top: "source { FakeSource {} }"}, {sink: `url = "jdbc:oracle:thin:@db"`}, {sink: "compatible_mode = oracle"},
	} {
		expectOneMistake(t, f.String(), "is not supported yet; ")
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range []message{
		{file{sink: "batchSize = 5"}, "job.conf:4: sink.Jdbc.batchSize: unknown key; did you mean batch_size?"},
		{file{env: "job.mdoe = STREAMING"}, "did you mean job.mode?"},
		{file{top: "unused = 1"}, "job.conf:5: unused: unknown key"},
		{file{top: `include "no-such-file.conf"`}, "does not exist"},
		{file{transform: "Mark { adds = a, plugin_inptu = x }"}, "did you mean plugin_input?"},
		{file{sink: "plugin_input = nothing"}, "is not the plugin_output of source.Kafka"},
		{file{sink: `password = "${DB_PASSWORD}"`}, "outside the quotes"},
		{file{sink: "query = x, primary_keys = [id]"}, "primary_keys: is ignored"},
		{file{source: "start_mode.timestamp = 5"}, "applies only with start_mode = timestamp"},
		{file{source: "start_mode.end_timestamp = 1700000000"}, "looks like seconds"},
		{file{env: "job.mode = STREAMING", source: "start_mode.end_timestamp = 5"}, "applies only with job.mode = BATCH"},
		{withKafkaConfig("group.id = g"), "set consumer.group"},
		{withKafkaConfig("enable.auto.commit = true"), "enable.auto.commit: is ignored"},
		{withKafkaConfig("session.timeout = 5"), "did you mean session.timeout.ms?"},
		{handler("mode = ROUTE, sink { table = a, error_table = b }, " + errorSink), "because table is set"},
	} {
		if got := mustParse(t, c.file).Warnings; len(got) != 1 || !strings.Contains(got[0], c.want) {
			t.Errorf("%+q:\ngot  %q\nwant %s", c.file, got, c.want)
		}
	}
}

func TestSeveralMistakesAtOnce(t *testing.T) {
	_, err := parse(
		file{env: "error_handler { mode = ROUT }", source: "pattern = 2", sink: "table = null, tabel = t"}.String(),
	)
	want := `job.conf:1: env.error_handler.mode: must be one of DISABLE, LOG, ROUTE; did you mean ROUTE?
job.conf:2: source.Kafka.pattern: must be true or false
job.conf:4: sink.Jdbc.table: is required; add table = "...", or a query
warning: job.conf:4: sink.Jdbc.tabel: unknown key; did you mean table?`
	if err == nil || err.Error() != want {
		t.Errorf("got\n%v", err)
	}
	_, err = parse("")
	if failure, ok := errors.AsType[*Error](err); !ok || len(failure.Mistakes) != 3 {
		t.Errorf("an empty file lacks a name, a source and a sink; got\n%v", err)
	}
}

func TestMistakesWithSeveralSources(t *testing.T) {
	const job = `env { job.name = j }
		source { Kafka { bootstrap.servers = k, topic = a, plugin_output = a }, Kafka { bootstrap.servers = k, topic = b, plugin_output = b, %s } }
		transform { %s }
		sink { Console { %s } }`
	const both = "plugin_input = [a, b]"
	for _, c := range []struct{ source, transform, sink, want string }{
		{"bootstrap.servers = other", "", both, "bootstrap.servers differs from the first source's"},
		{"kafka.config { client.id = x }", "", both, "kafka.config.client.id differs"},
		{"topic = a", "", both, "reads a too"},
		{"pattern = true", "", both, "a topic pattern in a job with several sources"},
		{"", "Mark { adds = x }", "", "the job has several sources"},
		{"", "", "", "plugin_input: is required"},
		{"", "", "plugin_input = a", "no sink or transform reads these rows"},
	} {
		expectOneMistake(t, fmt.Sprintf(job, c.source, c.transform, c.sink), c.want)
	}
}
