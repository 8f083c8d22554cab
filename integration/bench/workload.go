package main

import (
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/linkedin/goavro/v2"
)

const (
	products = 20_011
	// refusedNote is what the table's trigger refuses.
	refusedNote = "fraud suspected"
	avroSchema  = `{"type":"record","name":"order","fields":[{"name":"id","type":"long"},{"name":"customer","type":"string"},
		{"name":"sku","type":"string"},{"name":"city","type":"string"},{"name":"status","type":"string"},{"name":"note","type":"string"},
		{"name":"quantity","type":"int"},{"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":12,"scale":2}},
		{"name":"ordered_at","type":{"type":"long","logicalType":"timestamp-millis"}}]}`
)

// workload is a topic's worth of orders, each a function of its id.
type workload struct {
	rows       int
	partitions int32
	// badEvery, unless zero, makes one row in so many bad: by turns too long and a duplicate of a stored key, or else
	// refused.
	badEvery              int
	refused, noDuplicates bool
	avro                  bool
	changes               changes
	// tables, unless zero, is how many the orders are spread over.
	tables int
	// noBulkLoad saves the memory of the rows as a file.
	noBulkLoad bool
}

func orders(rows int) workload { return workload{rows: rows, partitions: 4, changes: oneEach} }

func (w workload) withBad(every int) workload {
	w.badEvery = every
	return w
}

func (w workload) with(c changes) workload {
	w.changes = c
	return w
}

func (w workload) isBad(id int) bool { return w.badEvery > 0 && id%w.badEvery == w.badEvery/3 }

func (w workload) isDuplicate(id int) bool {
	return w.isBad(id) && !w.refused && !w.noDuplicates && id/w.badEvery%2 == 1
}

type order struct {
	id, quantity, cents               int
	customer, sku, city, status, note string
	orderedAt                         time.Time
}

var (
	cities   = []string{"Lisbon", "Nairobi", "Osaka", "Toronto", "Santiago", "Helsinki", "Jakarta"}
	statuses = []string{"CREATED", "PAID", "SHIPPED", "DELIVERED"}
	start    = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
)

func (w workload) order(id int) order {
	mixed := int(uint64(id) * 0x9E3779B97F4A7C15 >> 34)
	o := order{
		id: id, quantity: 1 + mixed%9, cents: 100 + mixed%99_900,
		customer: fmt.Sprintf("customer-%06d", mixed%500_000), sku: fmt.Sprintf("SKU-%05d", mixed%products),
		city: cities[mixed%len(cities)], status: statuses[mixed%len(statuses)], note: fmt.Sprintf("gate code %d", mixed%9973),
		orderedAt: start.Add(time.Duration(id) * 37 * time.Millisecond),
	}
	switch {
	case !w.isBad(id), w.isDuplicate(id):
	case w.refused:
		o.note = refusedNote
	default:
		o.note = strings.Repeat("call first ", 8)
	}
	return o
}

// stored is the row that an order finds under its key.
func (o order) stored() order {
	o.status = "STORED"
	return o
}

func (o order) json() []byte {
	return fmt.Appendf(nil,
		`{"id":%d,"customer":%q,"sku":%q,"city":%q,"status":%q,"note":%q,"quantity":%d,"amount":%d.%02d,"ordered_at":%q}`,
		o.id, o.customer, o.sku, o.city, o.status, o.note, o.quantity, o.cents/100, o.cents%100,
		o.orderedAt.Format("2006-01-02T15:04:05.000"))
}

func (o order) avro(codec *goavro.Codec) ([]byte, error) {
	return codec.BinaryFromNative(nil, map[string]any{
		"id": o.id, "customer": o.customer, "sku": o.sku, "city": o.city, "status": o.status, "note": o.note,
		"quantity": o.quantity, "amount": big.NewRat(int64(o.cents), 100), "ordered_at": o.orderedAt,
	})
}

// line is the row as a bulk load reads it, and as the checksum prints it.
func (o order) line() string {
	return fmt.Sprintf("%d\t%s\t%s\t%s\t%s\t%s\t%d\t%d.%02d\t%s", o.id, o.customer, o.sku, o.city, o.status, o.note,
		o.quantity, o.cents/100, o.cents%100, o.orderedAt.Format("2006-01-02 15:04:05.000"))
}
