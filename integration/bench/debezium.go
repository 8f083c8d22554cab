package main

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"strings"
)

// fieldsOf spells Connect's schemas for fields that are given as name:type, with a question mark if they are optional.
func fieldsOf(fields string) string {
	var schemas []string
	for field := range strings.FieldsSeq(fields) {
		name, kind, _ := strings.Cut(field, ":")
		kind, isOptional := strings.CutSuffix(kind, "?")
		schemas = append(schemas, fmt.Sprintf(`{"type":%q,"optional":%t,"field":%q}`, kind, isOptional, name))
	}
	return strings.Join(schemas, ",")
}

func structOf(field, name, fields string) string {
	return fmt.Sprintf(`{"type":"struct","fields":[%s],"optional":true,"name":%q,"field":%q}`, fields, name, field)
}

var (
	imageFields = fieldsOf("id:int64 customer:string sku:string city:string? status:string? note:string? quantity:int32") +
		`,{"type":"bytes","optional":false,"name":"org.apache.kafka.connect.data.Decimal","version":1,` +
		`"parameters":{"scale":"2","connect.decimal.precision":"12"},"field":"amount"},` +
		`{"type":"int64","optional":false,"name":"io.debezium.time.Timestamp","version":1,"field":"ordered_at"}`
	sourceFields = fieldsOf("version:string connector:string name:string ts_ms:int64 snapshot:string? db:string " +
		"sequence:string? ts_us:int64? ts_ns:int64? schema:string table:string txId:int64? lsn:int64? xmin:int64?")
	envelopeSchema = `{"type":"struct","fields":[` + strings.Join([]string{
		structOf("before", "shop.public.orders.Value", imageFields),
		structOf("after", "shop.public.orders.Value", imageFields),
		structOf("source", "io.debezium.connector.postgresql.Source", sourceFields),
		structOf("transaction", "event.block", fieldsOf("id:string total_order:int64 data_collection_order:int64")),
		fieldsOf("op:string ts_ms:int64? ts_us:int64? ts_ns:int64?"),
	}, ",") + `],"optional":false,"name":"shop.public.orders.Envelope","version":2}`
	keySchema = `{"type":"struct","fields":[` + fieldsOf(
		"id:int64",
	) + `],"optional":false,"name":"shop.public.orders.Key"}`
)

// debeziumMessage is an order's insert as PostgreSQL's connector sends it.
func debeziumMessage(o order) (key, value []byte) {
	millis := o.orderedAt.UnixMilli()
	amount := append([]byte{0}, big.NewInt(int64(o.cents)).Bytes()...)
	after := fmt.Sprintf(`{"id":%d,"customer":%q,"sku":%q,"city":%q,"status":%q,"note":%q,"quantity":%d,`+
		`"amount":%q,"ordered_at":%d}`,
		o.id, o.customer, o.sku, o.city, o.status, o.note, o.quantity, base64.StdEncoding.EncodeToString(amount), millis)
	times := fmt.Sprintf(`"ts_ms":%d,"ts_us":%[1]d000,"ts_ns":%[1]d000000`, millis)
	lsn := 24_000_000 + 200*o.id
	source := fmt.Sprintf(`{"version":"3.3.2.Final","connector":"postgresql","name":"shop",%s,"snapshot":"false",`+
		`"db":"shop","sequence":"[\"%d\",\"%d\"]","schema":"public","table":"orders","txId":%d,"lsn":%[3]d,"xmin":null}`,
		times, lsn-8, lsn, 700+o.id)
	key = fmt.Appendf(nil, `{"schema":%s,"payload":{"id":%d}}`, keySchema, o.id)
	value = fmt.Appendf(
		nil,
		`{"schema":%s,"payload":{"before":null,"after":%s,"source":%s,"transaction":null,"op":"c",%s}}`,
		envelopeSchema,
		after,
		source,
		times,
	)
	return key, value
}
