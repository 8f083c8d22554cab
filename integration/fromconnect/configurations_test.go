//go:build integration

package fromconnect

import "fmt"

const (
	creating  = "schema.evolution=basic\n"
	upserting = creating + "insert.mode=upsert\nprimary.key.mode=record_key\n"
	deleting  = upserting + "delete.enabled=true\n"
	unwrapped = "transforms=unwrap\ntransforms.unwrap.type=io.debezium.transforms.ExtractNewRecordState\n"
	// hoisted names a key of one value, on which Debezium 3.6.0 fails.
	hoisted = "transforms=key\ntransforms.key.type=kafka:HoistField$Key\ntransforms.key.field=code\n"

	ordersTable = "CREATE TABLE orders (id int PRIMARY KEY, customername varchar(20), qty int, secret varchar(20), " +
		"origin varchar(9) DEFAULT 'unset')"
)

func one(messages ...message) map[string][]message {
	return map[string][]message{"<id>.Orders": messages}
}

func timesTable(kind string) string {
	return fmt.Sprintf("CREATE TABLE times (id int PRIMARY KEY, moment %[1]s(6), dbz_milli %[1]s(6), dbz_micro %[1]s(6), "+
		"dbz_zoned %[1]s(6))", kind)
}

var (
	allTypes = structOf("id int32!, tiny int8, small int16, big int64, single float, twice double, flag boolean, " +
		"words string, raw bytes, price money, day Date, clock Time, moment Timestamp")
	times = structOf("id int32!, day Date, moment Timestamp, dbz_day dbz.Date, dbz_clock dbz.MicroTime, " +
		"dbz_milli dbz.Timestamp, dbz_micro dbz.Micro, dbz_zoned dbz.Zoned")
	someTimes = []message{
		plain(times, 1, `"day":19782,"moment":1709211909123,"dbz_day":19782,"dbz_clock":47109123456,`+
			`"dbz_milli":1709211909123,"dbz_micro":1709211909123456,"dbz_zoned":"2024-02-29T13:05:09.123456+02:00"`),
		plain(times, 2, `"day":19905,"moment":1719802800000,"dbz_day":19905,"dbz_clock":0,`+
			`"dbz_milli":1719802800000,"dbz_micro":1719802800000000,"dbz_zoned":"2024-07-01T03:00:00Z"`),
		plain(times, 3, `"day":null`),
	}
	defaulted = structOf("id int32!, state defaultedState")
	address   = structOf("id int32!", nested("address",
		structOf("city string, since Date", nested("geo", structOf("lat double, fee money")))))
	mixed = structOf("id int32!, digits string, whole int64, ratio double, flag boolean, word string, day Date, " +
		"moment Timestamp, raw bytes, large double")
	spelled = structOf("id int32!, written string, seconds int64, micros dbz.Micro, moment Timestamp, noon Timestamp")
)

var configurations = []configuration{
	{name: "insert with no key", settings: creating, topics: one(changes...), rows: 5},
	{
		name:     "insert into an existing table",
		settings: "collection.name.format=orders\nprimary.key.mode=record_key",
		tables:   []string{ordersTable}, topics: one(inserts...), rows: 3,
	},
	{
		name:     "insert by Kafka's coordinates",
		settings: creating + "primary.key.mode=kafka",
		topics:   one(changes...),
		rows:     5,
	},
	{name: "upsert with deletes off", settings: upserting, topics: one(changes...), rows: 3},
	{name: "upsert with tombstones", settings: deleting + "use.reduction.buffer=true", topics: one(changes...), rows: 2},
	{
		name:     "upsert by the value",
		settings: creating + "insert.mode=upsert\nprimary.key.mode=record_value\nprimary.key.fields=customerName",
		topics:   one(changes...), rows: 4,
	},
	{
		name:     "upsert by a header",
		settings: creating + "insert.mode=upsert\nprimary.key.mode=record_header\nprimary.key.fields=tenant",
		topics: one(inserts[0].with("tenant=north"), inserts[1].with("tenant=south"),
			inserts[2].with("tenant=north")),
		rows: 2,
	},
	{
		name:     "update only",
		settings: "collection.name.format=orders\ninsert.mode=update\nprimary.key.mode=record_key\nprimary.key.fields=id",
		tables:   []string{ordersTable, "INSERT INTO orders (id, qty) VALUES (1, 0), (8, 0)"},
		topics:   one(changes...), rows: 2,
	},
	{
		name:     "a key of text",
		settings: deleting + hoisted + "key.converter=org.apache.kafka.connect.storage.StringConverter",
		topics:   one(inserts[0].keyed("a"), inserts[1].keyed(`{"b"`), message{key: "a"}, inserts[2].keyed("007")), rows: 2,
	},
	{
		name: "a binary key that wins over the value",
		settings: upserting + hoisted + `transforms.key.field=id
			key.converter=org.apache.kafka.connect.converters.IntegerConverter`,
		topics: one(inserts[0].keyed("\x00\x00\x01\x00"), inserts[1].keyed("\xff\xff\xff\xfe")), rows: 2,
	},
	{
		name: "quoted names", settings: upserting + "quote.identifiers=true\ncollection.name.format=Copy_${topic}",
		topics: one(inserts...), rows: 3,
	},
	{
		name: "a pattern of topics", settings: deleting + `topics.regex=<id>\.(a|B)\p{Alnum}*`,
		topics: map[string][]message{"<id>.all": changes, "<id>.Best": inserts}, rows: 5,
	},
	{
		name: "a new column", settings: upserting,
		topics: one(inserts[0], plain(structOf("id int32!, qty int32, note string, place defaultedRank"), 2,
			`"qty":1,"note":"gift","place":1`)),
		rows: 2,
	},
	{
		name: "included fields", settings: upserting + "field.include.list=id,<id>.a:qty,<id>.b:secret",
		topics: map[string][]message{"<id>.a": inserts, "<id>.b": inserts}, rows: 6,
	},
	{
		name: "excluded fields", settings: upserting + "field.exclude.list=secret,<id>.a:qty",
		topics: map[string][]message{"<id>.a": inserts, "<id>.b": inserts}, rows: 6,
	},
	{
		name: "every type of Connect", settings: upserting,
		topics: one(
			plain(allTypes, 1, `"tiny":-128,"small":32767,"big":9007199254740993,"single":0.5,"twice":0.1,"flag":true,`+
				`"words":"it's \\ \"so\"","raw":"AP8Q","price":"/tQ=","day":-1,"clock":86399999,"moment":1709211909123`),
			plain(allTypes, 2, `"flag":false,"words":"","price":"AA=="`)),
		rows: 2,
	},
	{name: "Debezium's times", settings: upserting, topics: one(someTimes...), rows: 3},
	{
		name:     "another time zone",
		settings: upserting + "use.time.zone=America/New_York",
		topics:   one(someTimes...),
		rows:     3,
	},
	{
		name:     "another time zone, and columns that have one",
		settings: upserting + "use.time.zone=America/New_York\ncollection.name.format=times",
		tables:   []string{timesTable("timestamptz")}, topics: one(someTimes...), rows: 3,
	},
	{
		name:     "another time zone, and columns that have none",
		settings: upserting + "use.time.zone=America/New_York\ncollection.name.format=times",
		tables:   []string{timesTable("timestamp")}, topics: one(someTimes...), rows: 3,
	},
	{
		name: "a null becomes the default", settings: upserting,
		topics: one(plain(defaulted, 1, `"state":null`), plain(defaulted, 2, `"state":"paid"`)), rows: 2,
	},
	{
		name: "a null stays",
		settings: upserting + `value.converter=org.apache.kafka.connect.json.JsonConverter
			value.converter.replace.null.with.default=false`,
		topics: one(plain(defaulted, 1, `"state":null`), plain(defaulted, 2, `"state":"paid"`)), rows: 2,
	},
	{
		name: "a schema in the configuration",
		settings: upserting + `value.converter=org.apache.kafka.connect.json.JsonConverter
			value.converter.schema.content={` + structOf("id int32!, qty int64") + "}",
		topics: one(message{key: keyOf(1), value: orderJSON(1, "Ann", 2)}, message{key: keyOf(2), value: `{"id":2}`}),
		rows:   2,
	},
	{name: "change events", settings: deleting, topics: one(truncated...), rows: 3},
	{name: "change events with deletes off", settings: upserting, topics: one(events...), rows: 3},
	{name: "change events as a log", settings: creating, topics: one(events...), rows: 4},
	{name: "truncates", settings: deleting + "truncate.enabled=true", topics: one(truncated...), rows: 1},
	{
		name: "a table named by the source", settings: deleting + "collection.name.format=${source.db}_${source.table}",
		topics: one(events...), rows: 2,
	},
	{name: "unwrapped events", settings: deleting + unwrapped, topics: one(truncated...), rows: 3},
	{
		name:     "unwrapped with deletes dropped",
		settings: deleting + unwrapped + "transforms.unwrap.delete.tombstone.handling.mode=drop",
		topics:   one(events...), rows: 3,
	},
	{
		name: "unwrapped with deletes rewritten and fields added",
		settings: deleting + unwrapped + `transforms.unwrap.delete.tombstone.handling.mode=rewrite
			transforms.unwrap.add.fields=op,table,source.ts_ms,ts_ms,lsn:pos`,
		topics: one(events...), rows: 3,
	},
	{
		name: "unwrapped with the tombstone kept",
		settings: deleting + unwrapped + `transforms.unwrap.delete.tombstone.handling.mode=rewrite-with-tombstone
			transforms.unwrap.add.fields=op
			transforms.unwrap.add.fields.prefix=cdc_`,
		topics: one(events...), rows: 2,
	},
	{
		name: "unwrapped and routed by a field",
		settings: deleting + unwrapped + `transforms.unwrap.delete.tombstone.handling.mode=delete-to-tombstone
			transforms.unwrap.route.by.field=customerName`,
		topics: one(events...), rows: 2,
	},
	{
		name: "Cast",
		settings: upserting + `transforms=cast
			transforms.cast.type=kafka:Cast$Value
			transforms.cast.spec=digits:int32,whole:string,ratio:int16,flag:int8,word:boolean,day:string,moment:int64,` +
			"raw:string,large:string",
		topics: one(
			plain(mixed, 1, `"digits":"-42","whole":7,"ratio":-2.9,"flag":true,"word":"TRUE","day":19782,`+
				`"moment":1709211909123,"raw":"AP8Q","large":12345678.5`),
			plain(mixed, 2, `"word":"yes","large":3`)),
		rows: 2,
	},
	{
		name: "Flatten",
		settings: upserting + `transforms=flat
			transforms.flat.type=kafka:Flatten$Value
			transforms.flat.delimiter=_`,
		topics: one(
			plain(address, 1, `"address":{"city":"Oslo","since":19782,"geo":{"lat":59.9,"fee":"BNI="}}`),
			plain(address, 2, `"address":{"city":"Rome","since":1,"geo":{"lat":41.9,"fee":"AQ=="}}`),
			plain(address, 2, `"address":null`)),
		rows: 2,
	},
	{
		name: "InsertField, ReplaceField and MaskField",
		settings: upserting + `transforms=add,rename,blank,hide
			transforms.add.type=kafka:InsertField$Value
			transforms.add.topic.field=from_topic
			transforms.add.partition.field=from_partition!
			transforms.add.offset.field=from_offset?
			transforms.add.timestamp.field=sent_at
			transforms.add.static.field=site
			transforms.add.static.value=north, "old"
			transforms.rename.type=kafka:ReplaceField$Value
			transforms.rename.exclude=from_partition
			transforms.rename.renames=customerName:customer
			transforms.blank.type=kafka:MaskField$Value
			transforms.blank.fields=qty,customer
			transforms.hide.type=kafka:MaskField$Value
			transforms.hide.fields=secret
			transforms.hide.replacement=***`,
		topics: one(inserts...), rows: 3,
	},
	{
		name: "TimestampConverter",
		settings: upserting + `transforms=a,b,c,d,e
			transforms.a.type=kafka:TimestampConverter$Value
			transforms.a.field=written
			transforms.a.target.type=Timestamp
			transforms.a.format=dd MMM yyyy'T'hh:mm:ss.SSS a XXX
			transforms.b.type=kafka:TimestampConverter$Value
			transforms.b.field=seconds
			transforms.b.target.type=Date
			transforms.b.unix.precision=seconds
			transforms.c.type=kafka:TimestampConverter$Value
			transforms.c.field=micros
			transforms.c.target.type=Timestamp
			transforms.c.unix.precision=microseconds
			transforms.d.type=kafka:TimestampConverter$Value
			transforms.d.field=moment
			transforms.d.target.type=string
			transforms.d.format=EEE yy/M/d h:mm:ss.S a Z
			transforms.e.type=kafka:TimestampConverter$Value
			transforms.e.field=noon
			transforms.e.target.type=unix
			transforms.e.unix.precision=seconds`,
		topics: one(
			plain(spelled, 1, `"written":"29 Feb 2024T01:05:09.120 PM -03:30 and more","seconds":1709211909,`+
				`"micros":1709211909123456,"moment":1709211909023,"noon":1709211909999`),
			plain(spelled, 2, `"seconds":null`)),
		rows: 2,
	},
	{
		name: "ValueToKey and ExtractField",
		settings: upserting + `transforms=key,bare,name
			transforms.name.type=kafka:HoistField$Key
			transforms.name.field=who
			transforms.key.type=kafka:ValueToKey
			transforms.key.fields=customerName
			transforms.bare.type=kafka:ExtractField$Key
			transforms.bare.field=customerName`,
		topics: one(order(1, "Ann", 2), order(2, "Bob", 3), order(3, "Ann", 4)), rows: 2,
	},
	{
		name: "transforms of the key, with tombstones",
		settings: deleting + `transforms=cast,rename
			transforms.cast.type=kafka:Cast$Key
			transforms.cast.spec=id:string
			transforms.rename.type=kafka:ReplaceField$Key
			transforms.rename.renames=id:code`,
		topics: one(changes...), rows: 2,
	},
	{
		name: "HoistField",
		settings: upserting + `key.converter=org.apache.kafka.connect.storage.StringConverter
			value.converter=org.apache.kafka.connect.storage.StringConverter
			transforms=key,value
			transforms.key.type=kafka:HoistField$Key
			transforms.key.field=code
			transforms.value.type=kafka:HoistField$Value
			transforms.value.field=line`,
		topics: one(message{key: "a", value: "one"}, message{key: "b", value: `{"two":2}`}, message{key: "a", value: "3"}),
		rows:   2,
	},
	{
		name: "ExtractField by a path",
		settings: creating + `transforms=geo
			transforms.geo.type=kafka:ExtractField$Value
			transforms.geo.field=address.geo
			transforms.geo.field.syntax.version=V2`,
		topics: one(plain(address, 1, `"address":{"city":"Oslo","geo":{"lat":59.9,"fee":"BNI="}}`)), rows: 1,
	},
	{
		name: "headers",
		settings: creating + `insert.mode=upsert
			primary.key.mode=record_header
			transforms=drop,move,add
			transforms.drop.type=kafka:DropHeaders
			transforms.drop.headers=trace
			transforms.move.type=kafka:HeaderFrom$Value
			transforms.move.fields=id
			transforms.move.headers=order_id
			transforms.move.operation=move
			transforms.add.type=kafka:InsertHeader
			transforms.add.header=site
			transforms.add.value.literal=north`,
		topics: one(order(1, "Ann", 2).with("trace=a"), order(2, "Bob", 3), order(1, "Ann", 4).with("trace=b")), rows: 2,
	},
	{
		name: "RegexRouter",
		settings: deleting + `transforms=route
			transforms.route.type=kafka:RegexRouter
			transforms.route.regex=[^.]+\.shop\.(.*)
			transforms.route.replacement=ods_$1`,
		topics: map[string][]message{"<id>.shop.Orders": changes, "<id>.other": inserts}, rows: 5,
	},
	{
		name: "TimestampRouter",
		settings: creating + `transforms=daily
			transforms.daily.type=kafka:TimestampRouter
			transforms.daily.topic.format=${topic}_${timestamp}`,
		topics: one(changes...), rows: 5,
	},
	{
		name: "Filter and the predicates",
		settings: deleting + `transforms=keep,tests,mask
			transforms.keep.type=kafka:Filter
			transforms.keep.predicate=gone
			transforms.tests.type=kafka:Filter
			transforms.tests.predicate=test
			transforms.mask.type=kafka:MaskField$Value
			transforms.mask.fields=secret
			transforms.mask.predicate=inner
			transforms.mask.negate=true
			predicates=gone,test,inner
			predicates.gone.type=kafka:predicates.RecordIsTombstone
			predicates.test.type=kafka:predicates.HasHeaderKey
			predicates.test.name=test
			predicates.inner.type=kafka:predicates.TopicNameMatches
			predicates.inner.pattern=.*\.inner`,
		topics: map[string][]message{"<id>.inner": changes, "<id>.outer": {inserts[0].with("test=1"), inserts[1]}},
		rows:   4,
	},
	{
		name: "bad records with a dead-letter topic",
		settings: upserting + `errors.tolerance=all
			errors.deadletterqueue.topic.name=<id>.dlq
			errors.deadletterqueue.topic.replication.factor=1
			transforms=cast
			transforms.cast.type=kafka:Cast$Value
			transforms.cast.spec=customerName:int32`,
		topics: one(order(1, "11", 2), message{key: keyOf(2), value: "{"}, order(3, "Cy", 1),
			message{key: keyOf(4), value: `{"id":4}`}, message{key: keyOf(5), value: wrapped(orderSchema, `{"id":null}`)},
			order(6, "66", 2)),
		rows: 2, letters: 4,
	},
	{
		name: "bad records that Connect loses", settings: upserting + "errors.tolerance=all",
		topics: one(inserts[0], message{key: keyOf(2), value: "{"}, inserts[2]), rows: 2, letters: 1,
	},
}
