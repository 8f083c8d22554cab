package fromconnect

import (
	"path/filepath"
	"testing"

	"github.com/spillway/spillway/internal/config"
)

const (
	upsertByKey = "insert.mode=upsert\npk.mode=record_key\n"
	unwrapping  = "transforms=u\ntransforms.u.type=io.debezium.transforms.ExtractNewRecordState\n"
	avroValues  = "value.converter=io.confluent.connect.avro.AvroConverter\n" +
		"value.converter.schema.registry.url=https://registry:8081\n"
	saslOfWorker = "consumer.security.protocol=SASL_SSL\n"
)

func TestSettingsAreTranslated(t *testing.T) {
	for name, c := range map[string]struct {
		connector, worker string
		want              []string
	}{
		"the defaults": {ofConfluent, "", []string{
			`bootstrap.servers = "kafka:9092"`, `table = "orders"`, "ERROR_WHEN_SCHEMA_NOT_EXIST", "unknown_fields = reject",
			"!primary_keys", "!error_handler {", "!key_converter", "!holds a secret",
		}},
		"a password that begins with a symbol": {
			ofConfluent, `consumer.security.protocol=SASL_PLAINTEXT
consumer.sasl.mechanism=PLAIN
consumer.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="a" password="&b";`,
			[]string{"holds a secret"},
		},
		"a pool's size": {ofDebezium + "hibernate.agroal.maxSize=5\nhibernate.c3p0.idle_test_period=60", "", []string{"!hibernate"}},
		"upserts and deletes": {
			ofConfluent + upsertByKey + "pk.fields=id, region\ndelete.enabled=true\nauto.create=true\nauto.evolve=TRUE", "",
			[]string{
				`primary_keys = ["id", "region"]`, "key_converter = json", "delete_on_tombstone = true",
				"unknown_fields = add_column", "The job keeps the stored value", "!schema_save_mode",
			},
		},
		"updates":                 {ofConfluent + "insert.mode=UPDATE\npk.mode=record_value", "", []string{"update_only = true"}},
		"Kafka's coordinates":     {ofConfluent + "pk.mode=kafka\nauto.create=true", "", []string{"__connect_offset", "on_duplicate = skip"}},
		"Confluent keeps dots":    {ofConfluent + "topics=sales.orders", "", []string{`table = "sales.orders"`}},
		"Debezium replaces them":  {ofDebezium + "topics=sales.orders", "", []string{`table = "sales_orders"`, "UNQUOTED"}},
		"several topics":          {ofConfluent + "topics=a, b\ntable.name.format=ods_${topic}", "", []string{`["a", "b"]`, `"ods_${topic}"`}},
		"a zone":                  {ofConfluent + "db.timezone=America/Chicago", "", []string{`time_zone = "America/Chicago"`, "the day before"}},
		"a list of fields":        {ofConfluent + "fields.whitelist=a,b", "", []string{`include_fields = ["a", "b"]`}},
		"another group":           {ofConfluent + "consumer.override.group.id=g", "", []string{`consumer.group = "g"`}},
		"endless retries":         {ofConfluent + "errors.retry.timeout=-1", "", []string{"outage_timeout = forever"}},
		"the other vendor's keys": {ofDebezium + "auto.create=true", "", []string{"Left out", "auto.create", "ERROR_WHEN"}},
		"tolerance with no topic": {
			ofConfluent + "errors.tolerance=all", "",
			[]string{"mode = ROUTE", `dlq.topic = "orders-sink.dlq"`, "loses each bad record"},
		},
		"tolerance and masks": {
			ofConfluent + "errors.tolerance=all\nfields.whitelist=a", "", []string{"include_original_data = false"},
		},
		"a registry": {
			ofConfluent + avroValues + "value.converter.basic.auth.credentials.source=USER_INFO\n" +
				"value.converter.basic.auth.user.info=${env:KEY}:${env:SECRET}", "",
			[]string{"value_converter = avro", `basic.auth.user.info = ${KEY}":"${SECRET}`, "!holds a secret"},
		},
		"the worker's registry": {ofConfluent, avroValues, []string{`url = "https://registry:8081"`}},
		"the worker's options": {
			ofConfluent + upsertByKey + "key.converter=JsonConverter",
			"key.converter.schemas.enable=false\nvalue.converter.schemas.enable=false",
			[]string{"key_converter = json ", "value_converter = schemaless_json"},
		},
		"options with no converter": {
			ofConfluent + "value.converter.schemas.enable=false", "", []string{"value_converter = json ", "Left out"},
		},
		"the connector's login wins": {
			ofConfluent + `consumer.override.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule ` +
				`required username="etl" password="${dir:/run/kafka:password}";`,
			saslOfWorker + "consumer.sasl.mechanism=SCRAM-SHA-512\nconsumer.sasl.jaas.config=other",
			[]string{"SASL_SSL", `password=\""${from_file:/run/kafka/password}"\";"`, "!other", "!holds a secret"},
		},
		"a login from a provider": {
			ofConfluent, saslOfWorker + "consumer.sasl.jaas.config=${env:JAAS}", []string{"sasl.jaas.config = ${JAAS}"},
		},
		"Kerberos": {
			ofConfluent, saslOfWorker + "consumer.sasl.kerberos.service.name=kafka\nconsumer.sasl.jaas.config=" +
				`com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true keyTab="/absent" principal="etl@A.B";`,
			[]string{"Krb5LoginModule", "could not be opened here"},
		},
		"MSK": {
			ofConfluent, saslOfWorker + "bootstrap.servers=b-1.x.kafka.eu-west-1.amazonaws.com:9098\n" +
				"consumer.sasl.mechanism=AWS_MSK_IAM\n" +
				"consumer.sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required;\n" +
				"consumer.sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler",
			[]string{"AWS_MSK_IAM", "IAMLoginModule"},
		},
		"stores that are elsewhere": {
			ofConfluent + "connection.url=jdbc:postgresql://db/shop?sslmode=verify-full&sslrootcert=/absent.crt",
			"security.protocol=SSL\nssl.truststore.location=/absent.jks",
			[]string{`ssl.truststore.location = "/absent.jks"`, "connection.url needs a file", "location needs a file"},
		},
		"a Secret of Kubernetes": {
			ofConfluent + "connection.password=${secrets:data/db:password}", "",
			[]string{"password = ${DATA_DB_PASSWORD}", "the key password of the Secret data/db"},
		},
		"a hidden password": {
			ofConfluent + "connection.password=********", "", []string{"password = ${ORDERS_SINK_CONNECTION_PASSWORD}"},
		},
		"the old options for deletes": {
			ofConfluent + unwrapping + "transforms.u.drop.tombstones=false\ntransforms.u.delete.handling.mode=rewrite", "",
			[]string{`mode = "rewrite-with-tombstone"`, "until 3.1"},
		},
		"a predicate": {
			ofConfluent + "transforms=f\ntransforms.f.type=org.apache.kafka.connect.transforms.Filter\n" +
				"transforms.f.predicate=p\ntransforms.f.negate=true\npredicates=p\npredicates.p.name=keep\n" +
				"predicates.p.type=org.apache.kafka.connect.transforms.predicates.HasHeaderKey", "",
			[]string{`type = "Filter" when = { has_header = "keep", negate = true }`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			expectIn(t, read(t, mustRun(t, optionsFor(t, c.connector, c.worker)).Jobs[0].File), c.want...)
		})
	}
}

func TestASettingWithNoEquivalentIsNamed(t *testing.T) {
	const step = "transforms=x\ntransforms.x.type=org.apache.kafka.connect.transforms."
	for connector, key := range map[string]string{
		common + "connector.class=io.aiven.connect.jdbc.JdbcSinkConnector":           "connector.class",
		ofConfluent + "connection.url=jdbc:oracle:thin:etl/hunter2@db":               "connection.url",
		ofConfluent + "connection.url=jdbc:sqlserver://db;password=${env:P}":         "connection.url",
		ofDebezium + "hibernate.agroal.initialSQL=SET search_path TO s1":             "hibernate.agroal.initialSQL",
		ofDebezium + "hibernate.hikari.schema=s1":                                    "hibernate.hikari.schema",
		ofConfluent + "dialect.name=OracleDatabaseDialect":                           "dialect.name",
		ofConfluent + "insert.mode=upsert":                                           "insert.mode",
		ofConfluent + "insert.mode=${env:MODE}":                                      "insert.mode",
		ofConfluent + "delete.enabled=true\npk.mode=record_value":                    "delete.enabled",
		ofConfluent + "topics.regex=a.*":                                             "topics",
		ofConfluent + "topics=\ntopics.regex=(?!tmp).*":                              "topics.regex",
		ofConfluent + "db.timezone=Mars/Olympus":                                     "db.timezone",
		ofConfluent + "table.name.format=${source.table}":                            "table.name.format",
		ofConfluent + "connection.password=${vault:db:hunter2}":                      "connection.password",
		ofConfluent + "value.converter=com.example.XmlConverter":                     "value.converter",
		ofConfluent + avroValues + "value.converter.use.latest.version=true":         "value.converter.use.latest.version",
		ofConfluent + "consumer.override.interceptor.classes=com.example.Decrypt":    "consumer.override.interceptor.classes",
		ofConfluent + "consumer.override.security.protocol=CARRIER_PIGEON":           "consumer.override.security.protocol",
		ofConfluent + "transforms=x\ntransforms.x.type=com.example.Mine":             "transforms.x.type",
		ofConfluent + step + "Cast$Value\ntransforms.x.spec=a:decimal":               "transforms.x.spec",
		ofConfluent + step + "RegexRouter\ntransforms.x.regex=a":                     "transforms.x.replacement",
		ofConfluent + step + "TimestampRouter\ntransforms.x.timestamp.format=YYYYww": "transforms.x.timestamp.format",
		ofConfluent + step + "Filter\ntransforms.x.predicate=p":                      "transforms.x.predicate",
		ofDebezium + "column.naming.strategy=com.example.Snake":                      "column.naming.strategy",
		ofDebezium + "hibernate.default_schema=sales":                                "hibernate.default_schema",
		ofDebezium + "field.include.list=a\nfield.exclude.list=b":                    "field.exclude.list",
	} {
		t.Run(key, func(t *testing.T) {
			expectIn(t, refusal(t, optionsFor(t, connector, "")), "orders-sink: "+key+": ", "!hunter2")
		})
	}
}

func TestSecretsStayReferencesThatTheJobResolves(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TOPIC", "from-a-variable")
	secrets := write(t, filepath.Join(folder, "kafka.properties"), "group=from-a-key\n")
	write(t, filepath.Join(folder, "host"), "from-a-file\n")
	o := optionsFor(t, ofConfluent+"topics=${e:TOPIC}\nconsumer.override.group.id=\"${f:"+secrets+":group}\"\n", `
bootstrap.servers=${d:`+folder+`:host}:9092
config.providers=d,e,f
config.providers.d.class=org.apache.kafka.common.config.provider.DirectoryConfigProvider
config.providers.e.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider
config.providers.f.class=org.apache.kafka.common.config.provider.FileConfigProvider`)
	file := mustRun(t, o).Jobs[0].File
	expectIn(t, read(t, file), "!from-a-")
	job, err := config.Load(file, nil, o.Transforms)
	if err != nil {
		t.Fatal(err)
	}
	got := [3]string{job.Source.Brokers[0], job.Source.Group, job.Source.Feeds[0].Topics[0]}
	if want := [3]string{"from-a-file:9092", `"from-a-key"`, "from-a-variable"}; got != want || job.Warnings != nil {
		t.Errorf("got %q with the warnings %q, want %q", got, job.Warnings, want)
	}
}
