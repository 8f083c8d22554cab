package config

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/dlq"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/db/mysql"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/notify"
	"github.com/spillway/spillway/internal/pipeline"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// mark is a transform that needs one field and adds another, so that a chain's order shows in its output.
type mark struct {
	Needs string `key:"needs"`
	Adds  string `key:"adds" required:"true"`
}

func (m mark) Bind(in *row.Schema) (transforms.Step, error) {
	if m.Needs != "" {
		if _, err := in.Find(m.Needs); err != nil {
			return transforms.Step{}, err
		}
	}
	out, _ := in.With(row.Field{Name: m.Adds})
	return transforms.Step{Output: out, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		copy(out.Add().Values, in.Values)
		return nil
	}}, nil
}

func testRegistry() *transforms.Registry {
	registry := transforms.NewRegistry()
	err := transforms.Spec[mark]{
		Name: "Mark",
		New: func(options mark, _ transforms.Env) (transforms.Transform, error) {
			if options.Adds == options.Needs {
				return nil, &transforms.OptionError{Key: "adds", Message: "must be new"}
			}
			return options, nil
		},
	}.Register(registry)
	if err != nil {
		panic(err)
	}
	return registry
}

// file is a sound job with more keys in each section. They are on lines 1 to 4, and top on line 5.
type file struct{ env, source, transform, sink, top string }

func (f file) String() string {
	return fmt.Sprintf(`env { job.name = orders, %s }
source { Kafka { bootstrap.servers = "k:9092", topic = in, schema = auto, %s } }
transform { %s }
sink { Jdbc { url = "jdbc:mysql://db/shop", table = t, %s } }
%s`, f.env, f.source, f.transform, f.sink, f.top)
}

func parse(text string) (*Job, error) {
	return Parse("job.conf", []byte(text), nil, testRegistry())
}

func mustParse(t *testing.T, f file) *Job {
	t.Helper()
	job, err := parse(f.String())
	if err != nil {
		t.Fatalf("%+q:\n%v", f, err)
	}
	return job
}

const errorSink = `sink { plugin_name = Jdbc, url = "jdbc:mysql://db/shop" }`

func TestDefaults(t *testing.T) {
	handler := dlq.Handler{
		Mode: dlq.Disable, RatioMinRecords: 10000, OnExceed: budget.Fail, QueueCapacity: 10000, Overflow: dlq.OverflowFail,
		KeepsMessage: true, OriginalDataMaxLength: 8192,
	}
	coercer := row.Coercer{Zone: time.UTC}
	want := &Job{
		File: "job.conf", Name: "orders", ID: 2524137002961, Parallelism: 2, Coercer: coercer, OutageTimeout: 5 * time.Minute,
		Handlers: [row.Stages]dlq.Handler{handler, handler, handler}, Notify: notify.Settings{StallAfter: 30 * time.Second},
		Source: pipeline.SourceSettings{
			Config: kafka.Config{
				Brokers:           []string{"k:9092"},
				Group:             "spillway-orders",
				DiscoveryInterval: 10 * time.Second,
			},
			Subscription: offsets.Subscription{Topics: []string{"in"}},
			Feeds: []pipeline.Feed{
				{
					Topics: []string{"in"},
					Start:  offsets.Start{Mode: offsets.StartGroupOffsets},
					Format: format.Config{Name: format.JSON, Coercer: coercer},
				},
			},
		},
		Database: db.Settings{Driver: mysql.Driver{}, Address: "db:3306", Name: "shop"}, BatchSize: 5000,
		BatchesGrow: true,
	}
	got := mustParse(t, file{sink: "properties { useSSL = false }"})
	want.Database.Digest = got.Database.Digest
	want.Bookkeeping = want.Database
	want.FileVersion = got.FileVersion
	shapes := []*row.Schema{row.NewOpenSchema()}
	flows := got.Sinks[0].Flows
	want.Sinks = []Sink{{Inputs: []int{0}, Shapes: [][]*row.Schema{shapes}, Flows: flows, Jdbc: &sqlsink.Settings{
		Targets: []sqlsink.Target{
			{Table: row.TableName{Name: "t"}, Shapes: shapes, Flows: flows, WriteMode: sqlsink.Mirror},
		},
		MaxTables:       1000,
		SchemaMode:      sqlsink.CreateIfMissing,
		Route:           got.Sinks[0].Jdbc.Route,
		RememberDeletes: 7 * 24 * time.Hour,
	}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestSettings(t *testing.T) {
	offset := func(j *Job) any {
		_, seconds := time.Date(2024, 1, 1, 0, 0, 0, 0, j.Coercer.Zone).Zone()
		return seconds
	}
	table := func(j *Job) any {
		return j.Database.Name + " " + j.Sinks[0].Jdbc.Targets[0].Table.Schema + "|" + j.Sinks[0].Jdbc.Targets[0].Table.Name
	}
	output := func(j *Job) any { return strings.Join(j.Sinks[0].Shapes[0][0].Names(), " ") }
	login := func(j *Job) any { return j.Database.User + ":" + j.Database.Password.Reveal() }
	start := func(j *Job) any { return j.Source.Feeds[0].Start }
	const declared = "schema { table = erp.items, fields { id = int, name = string } }"
	for _, c := range []struct {
		file file
		get  func(*Job) any
		want any
	}{
		{file{env: "job { mode = streaming }"}, func(j *Job) any { return j.Streaming }, true},
		{file{env: "job.id = 7, checkpoint.interval = 1, job.retry.times = 3, " +
			"spark.app.name = x"}, func(j *Job) any { return j.ID }, int64(7)},
		{file{env: "outage_timeout = forever"}, func(j *Job) any { return j.OutageTimeout }, time.Duration(math.MaxInt64)},
		{file{env: "job.time_zone = Asia/Shanghai"}, offset, 8 * 3600},
		{file{env: `job.time_zone = "GMT-03:30"`}, offset, -3*3600 - 1800},
		{file{env: `budget { redis_url = "redis://:p%40@r:1/2" }`},
			func(j *Job) any { return j.Redis.Password + j.Redis.Addr }, "p@r:1"},
		{file{env: `budget.redis_url = "${unset:}"`}, func(j *Job) any { return j.Redis == nil }, true},
		{file{env: "shade.identifier = base64", sink: `username = "ZXRs", password = "cHc="`}, login, "etl:pw"},
		{file{env: "shade { identifier = base64, options = [user] }", sink: "user = ZXRs"}, login, "etl:"},
		{file{top: "db { user = etl }", sink: "user = ${db.user}, password = 007"}, login, "etl:007"},

		{file{source: `bootstrap.servers = "A, PLAINTEXT://[::1]:1"`}, func(j *Job) any { return j.Source.Brokers },
			[]string{"a:9092", "[::1]:1"}},
		{file{source: `topic = "a, b,a"`}, func(j *Job) any { return j.Source.Topics }, []string{"a", "b"}},
		{file{source: `topic = "a{1,2}|b", pattern = true`}, func(j *Job) any { return j.Source.Pattern.String() },
			"^(?:a{1,2}|b)$"},
		{file{source: "plugin_name = kafkasource, group.id = g"}, func(j *Job) any { return j.Source.Group }, "g"},
		{file{source: "partition-discovery.interval-millis = -1, kafka.config { " +
			"metadata.max.age.ms = 2000 }"}, func(j *Job) any { return j.Source.DiscoveryInterval }, 2 * time.Second},
		{file{source: "kafka.config.auto.offset.reset = latest"}, start,
			offsets.Start{Mode: offsets.StartGroupOffsets, LatestWithoutGroupOffset: true}},
		{
			file{source: "start_mode = TIMESTAMP, start_mode.timestamp = 1700000000000, start_mode.end_timestamp = " +
				"1700000000001"}, start,
			offsets.Start{Mode: offsets.StartTimestamp, Timestamp: time.UnixMilli(1700000000000).UTC(),
				End: time.UnixMilli(1700000000001).UTC()},
		},
		{
			file{source: "topic = a-b.c, start_mode = specific_offsets, start_mode.offsets { a-b.c-2 = 5 }"}, start,
			offsets.Start{Mode: offsets.StartSpecific, Offsets: map[kafka.Partition]int64{{Topic: "a-b.c", Number: 2}: 5}},
		},
		{file{source: "schema = null, format = text"}, output, "content"},
		{file{source: "schema { columns = [{ name = b, type = int, nullable = false }, { name = a, " +
			"type { x = date } }] }"}, output, "b a"},
		{file{source: "schema { fields { a { x = date } } }"},
			func(j *Job) any { return j.Sinks[0].Shapes[0][0].Field(0).Type.Fields[0].Type.Kind }, row.Date},
		{file{source: declared}, func(j *Job) any { return j.Source.Feeds[0].Table }, "erp.items"},
		{file{source: "epoch_unit = MS"}, func(j *Job) any { return j.Source.Feeds[0].Format.Coercer.EpochUnit },
			time.Millisecond},
		{file{source: `date_format = "dd/MM/yyyy"`},
			func(j *Job) any { return j.Source.Feeds[0].Format.Coercer.DateFormat != nil }, true},
		{file{source: "unknown_fields = reject"}, func(j *Job) any { return j.Source.UnknownFields }, pipeline.RejectUnknown},
		{file{source: "format_error_handle_way = skip"}, func(j *Job) any { return j.Source.Feeds[0].SkipMalformed }, true},

		{file{transform: `mark { adds = a, table_match_regex = ".*" }, Mark { adds = b }`}, output, "a b"},
		{file{transform: "MARK { adds = a }"}, func(j *Job) any { return j.Chain[0].Name }, "Mark"},
		{file{source: "plugin_output = x", transform: "Mark { plugin_input = x, plugin_output = x, adds = a }",
			sink: "plugin_input = x"}, output, "a"},
		{file{
			source: "result_table_name = s",
			transform: "Mark { source_table_name = x, plugin_output = y, adds = b }, Mark { plugin_input = [s], " +
				"plugin_output = x, adds = a }",
			sink: "plugin_input = y",
		}, output, "a b"},

		{file{sink: "database = shop, generate_sink_sql = true, driver = x, data_save_mode = APPEND_DATA"}, table, "shop |t"},
		{file{sink: "database = other"}, table, "shop other|t"},
		{file{sink: "table = \"other.`a.b`\""}, table, "shop other|a.b"},
		{file{sink: `url = "jdbc:mysql://db", database = other`}, table, "other |t"},
		{file{sink: "tablePrefix = a_, tableSuffix = _z, field_ide = UPPERCASE"}, table, "shop |A_T_Z"},
		{file{source: "topic = a.b", sink: `table = "${schema_name}.${table_name}_v2"`}, table, "shop |a.b_v2"},
		{file{source: declared, sink: `table = "${table_full_name}"`}, table, "shop erp|items"},
		{file{source: declared,
			sink: `table = null, generate_sink_sql = true, database = "${database_name}_${schema_name:x}"`}, table,
			"shop erp_x|items"},
		{file{sink: "primary_keys = [id], enable_upsert = false"}, table, "shop |t"},
		{
			file{source: declared,
				sink: `data_save_mode = DROP_DATA, query = "INSERT INTO ${table_name} (${field_names}) VALUES (?, ?)"`},
			func(j *Job) any { return j.Sinks[0].Jdbc.QueryAt + " " + j.Sinks[0].Jdbc.Targets[0].Query },
			"job.conf:4 INSERT INTO items (id,name) VALUES (?, ?)",
		},
		{file{sink: "on_duplicate = SKIP"}, func(j *Job) any { return j.Sinks[0].Jdbc.SkipDuplicates }, true},
		{file{sink: "batch_interval_ms = 250"}, func(j *Job) any { return j.BatchInterval }, 250 * time.Millisecond},
	} {
		job := mustParse(t, c.file)
		if got := c.get(job); !reflect.DeepEqual(got, c.want) || job.Warnings != nil {
			t.Errorf("%+q:\ngot %v with warnings %q, want %v", c.file, got, job.Warnings, c.want)
		}
	}
}

func TestStagesOverrideTheGlobalHandler(t *testing.T) {
	job := mustParse(t, file{env: `
		error_handler {
			mode = ROUTE, max_error_records = 5, include_original_data = true, queue_capacity = 0
			sink { plugin_name = Jdbc, url = "jdbc:mysql://other/logs", user = a, driver = x, generate_sink_sql = true }
		}
		source_error_handler { mode = log, max_error_ratio = 0.5 }
		transform_error_handler { on_panic = REJECT, sink = null, dlq { topic = bad, format = AVRO, partitions = 3, retention = forever } }
		sink_error_handler { max_error_records = 0, sink { username = b, database = audit }, sink.error_table = errors }`})

	global := dlq.Handler{
		Mode:                  dlq.Route,
		MaxErrorRecords:       5,
		IncludeOriginalData:   true,
		KeepsMessage:          true,
		RatioMinRecords:       10000,
		OnExceed:              budget.Fail,
		QueueCapacity:         10000,
		Overflow:              dlq.OverflowFail,
		OriginalDataMaxLength: 8192,
	}
	want := [row.Stages]dlq.Handler{global, global, global}
	want[row.Source].Mode = dlq.Log
	want[row.Source].MaxErrorRatio = 0.5
	want[row.Transform].RejectOnPanic = true
	want[row.Transform].Topic = &dlq.LetterTopic{
		Name:              "bad",
		Avro:              true,
		Partitions:        3,
		ReplicationFactor: -1,
		Retention:         -time.Millisecond,
	}
	want[row.Sink].MaxErrorRecords = 0
	want[row.Sink].Topic = &dlq.LetterTopic{
		Name:              "orders.dlq",
		Partitions:        -1,
		ReplicationFactor: -1,
		Retention:         30 * 24 * time.Hour,
	}

	table := job.Handlers[row.Sink].Table
	if got := fmt.Sprint(table.Database, " ", table.Table); got != "mysql://b@other:3306/logs audit.errors" {
		t.Errorf("the error table is %s", got)
	}
	want[row.Sink].Table = table
	if !reflect.DeepEqual(job.Handlers, want) {
		t.Errorf("got  %+v\nwant %+v", job.Handlers, want)
	}

	tableOnly := mustParse(t,
		file{env: "error_handler { mode = ROUTE, dlq.enabled = false, " + errorSink + " }"}).Handlers[row.Source]
	if tableOnly.Topic != nil || tableOnly.Table.Table.Name != "st_error_data" {
		t.Errorf("with the topic off: %+v", tableOnly)
	}
}

func TestKafkaConfigReachesTheClient(t *testing.T) {
	source := mustParse(t, file{source: `kafka.config {
		client.id = me, client.rack = r, group.instance.id = one, session.timeout.ms = "6000", max.poll.interval.ms = 9000
		fetch { min.bytes = 2, max.bytes = 209715200, max.wait.ms = 0 }, max.partition.fetch.bytes = 4096
		request.timeout.ms = 700, connections.max.idle.ms = -1, security.protocol = plaintext, isolation.level = read_committed
		enable.auto.commit = false, retry.backoff.ms = 1, value.deserializer = org.apache.kafka.common.serialization.StringDeserializer
	}`}).Source
	noNetwork := kgo.Dialer(func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported })
	client, err := kgo.NewClient(append(append(source.ClientOptions, source.ConsumerOptions...), noNetwork)...)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for _, c := range []struct{ option, want any }{
		{kgo.ClientID, "me"}, {kgo.Rack, "r"}, {kgo.SessionTimeout, 6 * time.Second},
		{kgo.HeartbeatInterval, 2 * time.Second},
		{kgo.RebalanceTimeout, 9 * time.Second}, {kgo.FetchMinBytes, int32(2)}, {kgo.FetchMaxBytes, int32(200 << 20)},
		{kgo.FetchMaxWait, 10 * time.Millisecond}, {kgo.FetchMaxPartitionBytes, int32(4096)},
		{kgo.RequestTimeoutOverhead, 700 * time.Millisecond}, {kgo.ConnIdleTimeout, 15 * time.Minute},
	} {
		if got := client.OptValue(c.option); got != c.want {
			t.Errorf("got %v, want %v", got, c.want)
		}
	}
	if source.InstanceID != "one" {
		t.Errorf("the instance id is %q", source.InstanceID)
	}
}

func TestLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job.conf")
	if _, err := Load(path, nil, testRegistry()); !isJobError(err) ||
		!strings.HasPrefix(err.Error(), path+": cannot be read") {
		t.Errorf("a missing file: %v", err)
	}
	if err := os.WriteFile(path, []byte(file{sink: `table = "${name}"`}.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	if job, err := Load(path, []string{"a=1,name=given"}, testRegistry()); err != nil ||
		job.Sinks[0].Jdbc.Targets[0].Table.Name != "given" {
		t.Errorf("got %+v, %v", job, err)
	}
	if _, err := Load(path, []string{"name"}, testRegistry()); !isJobError(err) {
		t.Errorf("a bad -i: %v", err)
	}
}

func isJobError(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}
