//go:build integration

package debezium

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

type column struct {
	name string
	// own is the type in the source and in a target of its kind. other is the type in the other kind of database.
	own, other string
	reading    reading
	// values are SQL for the source. Each is written before the snapshot and again after it.
	values []string
	// required is set for a column that is NOT NULL.
	required bool
}

func col(name, own, other string, reading reading, values ...string) column {
	return column{name: name, own: own, other: other, reading: reading, values: values}
}

// allowed puts a value in the place of a null that the column would refuse.
func (c column) allowed(value string) string {
	if c.required && value == "NULL" {
		return c.values[0]
	}
	return value
}

type table struct {
	name    string
	columns []column
	// keys is how many of the first columns make the primary key.
	keys       int
	constraint string
	// inSource, unless empty, is run once the source has the table.
	inSource string
	// change returns one random statement. If it is nil, rows are inserted, updated, deleted and given other keys.
	change func(*workload, table) string

	// The rest says what a copy of the table needs.
	needs need
}

// A need is something that not every copy has.
type need int

const (
	// sameKind: the other kind of database has no such type or value.
	sameKind need = 1 << iota
	// envelopes: flattening drops truncates and old images.
	envelopes
	// textDecimals: Debezium's binary decimals cannot hold NaN.
	textDecimals
	// schemas: only the schema shows that Debezium has put a backslash before the comma in an ENUM's member.
	schemas
	// trueNulls: Apicurio's converter always sends a column's default in place of a null.
	trueNulls
	// streamed: Debezium's snapshot of PostgreSQL moves times before 1582 by some days, and drops "BC" from dates.
	streamed
	// onePartition: the events must stay in order, and have no key or a changing one.
	onePartition
	// sharedTopic: MySQL does not log what a cascade deletes, so the target must see parents and children in order.
	sharedTopic
	// evolution: the workload alters the table, so no copy can be made by hand beforehand.
	evolution
)

func (t table) has(n need) bool { return t.needs&n != 0 }

func (t table) create(db *e2e.Database, ownKind bool) {
	var parts []string
	for _, column := range t.columns {
		if ownKind {
			parts = append(parts, column.name+" "+column.own)
		} else {
			parts = append(parts, column.name+" "+column.other)
		}
	}
	if t.keys > 0 {
		parts = append(parts, "PRIMARY KEY ("+namesOf(t.columns[:t.keys])+")")
	}
	if t.constraint != "" {
		parts = append(parts, t.constraint)
	}
	db.Exec("CREATE TABLE " + t.name + " (" + strings.Join(parts, ", ") + ")")
}

func namesOf(columns []column) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.name
	}
	return strings.Join(names, ", ")
}

var id = col("id", "int", "int", asNumber)

// byID is a table whose key is a counter.
func byID(name string, needs need, columns ...column) table {
	return table{name: name, keys: 1, needs: needs, columns: append([]column{id}, columns...)}
}

// marks tells how far a connector has come.
var marks = byID("marks", 0)

// shapes returns the tables that test keys, large values, cascades and truncates in place of types.
func shapes(postgres bool) []table {
	word := col("word", "varchar(20)", "varchar(20)", asText, "'tea'", "'coffee'", "''")
	amount := col("amount", "decimal(10,2)", "decimal(10,2)", asNumber, "0", "12.50", "-26588.24")
	moment := col("seen", "datetime(6)", "timestamp(6)", asTime, "'1970-01-15 00:00:00'", "'2024-03-10 02:30:00.000001'")
	if postgres {
		moment.own, moment.other = moment.other, moment.own
	}

	composite := table{name: "composite", keys: 4, columns: []column{
		id,
		col("region", "varchar(10)", "varchar(10)", asText, "'north'", "''", "'12'", "'süd'"),
		col("since", "date", "date", asTime, "'1970-01-01'", "'1969-12-31'", "'2024-02-29'"),
		col("price", "decimal(10,2)", "decimal(10,2)", asNumber, "0", "-26588.24", "1.50"),
		word, moment,
	}}

	keyless := table{
		name:   "keyless",
		needs:  envelopes | onePartition,
		change: (*workload).changeKeyless,
		columns: []column{
			word, amount, moment, col("ratio", "float4", "float4", asFloat, "0.1"),
		},
	}
	if postgres {
		keyless.inSource = "ALTER TABLE keyless REPLICA IDENTITY FULL"
	}

	emptied := byID("emptied", envelopes, word)
	emptied.change = (*workload).changeOrTruncate

	var family need
	if !postgres {
		family = sharedTopic
	}
	orders := byID("orders", family, word)
	orders.change = (*workload).changeOrder
	lines := byID("order_lines", family,
		col("order_id", "int", "int", asNumber, "(SELECT MIN(id) FROM orders)", "(SELECT MAX(id) FROM orders)"), amount)
	lines.constraint = "FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE ON UPDATE CASCADE"

	// With several partitions, a row whose key changes twice can stay a letter, so only the ordered table has such rows.
	scattered := large("large", postgres, word)
	scattered.change = (*workload).changeKeyOnlyOnce
	ordered := large("large_in_order", postgres, word)
	ordered.needs = onePartition

	return []table{composite, keyless, emptied, orders, lines, scattered, ordered}
}

// large has values that PostgreSQL keeps out of line, and leaves out of an update that does not touch them.
func large(name string, postgres bool, word column) table {
	texts := []string{noise(1), noise(2), "short"}
	each := func(format string) (values []string) {
		for _, text := range texts {
			values = append(values, fmt.Sprintf(format, text))
		}
		return values
	}
	if !postgres {
		return byID(name, 0, word,
			col("body", "longtext", "text", asText, each("'%s'")...),
			col("content", "longblob", "bytea", asBytes, each("'%s'")...))
	}
	table := byID(name, 0, word,
		col("body", "text", "longtext", asText, each("'%s'")...),
		col("content", "bytea", "longblob", asBytes, each("'%s'")...),
		col("document", "jsonb", "json", asJSON, each(`'{"text": "%s"}'`)...),
		col("words", "text[]", "json", asJSON, each("'{a,%s}'")...),
		col("pairs", "hstore", "json", asJSON, each("'a=>%s'")...),
		col("counts", "int[]", "json", asJSON, "ARRAY(SELECT generate_series(1, 700))", "'{1}'"),
		col("days", "date[]", "json", asJSON, "ARRAY(SELECT date '2020-01-01' + generate_series(1, 700))", "'{2020-01-01}'"))
	table.inSource = "ALTER TABLE " + name + " ALTER counts SET STORAGE EXTERNAL, ALTER days SET STORAGE EXTERNAL"
	return table
}

// noise is too long for a row of PostgreSQL, and does not compress.
func noise(seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 0))
	letters := make([]byte, 3000)
	for i := range letters {
		letters[i] = 'a' + byte(random.IntN(26))
	}
	return string(letters)
}
