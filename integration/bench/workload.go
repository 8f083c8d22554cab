package main

import (
	"fmt"
	"strings"
	"time"
)

const (
	partitions  = 4
	products    = 20_011
	createTable = `CREATE TABLE orders (
		id BIGINT PRIMARY KEY, customer VARCHAR(32) NOT NULL, sku VARCHAR(16) NOT NULL, city VARCHAR(32), status VARCHAR(16),
		note VARCHAR(64), quantity INT NOT NULL, amount DECIMAL(12,2) NOT NULL, ordered_at DATETIME(3) NOT NULL)`
)

// workload is a topic's worth of orders, each a function of its id.
type workload struct {
	rows int
	// badEvery, unless zero, makes one row in so many bad: by turns too long, and a duplicate of a stored key.
	badEvery int
}

func (w workload) isTooLong(id int) bool { return w.badEvery > 0 && id%(2*w.badEvery) == 37 }

func (w workload) isDuplicate(id int) bool {
	return w.badEvery > 0 && id%(2*w.badEvery) == w.badEvery+38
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
	if w.isTooLong(id) {
		o.note = strings.Repeat("call first ", 8)
	}
	return o
}

func (o order) json() []byte {
	return fmt.Appendf(nil, `{"id":%d,"customer":%q,"sku":%q,"city":%q,"status":%q,"note":%q,"quantity":%d,"amount":%d.%02d,"ordered_at":%q}`,
		o.id, o.customer, o.sku, o.city, o.status, o.note, o.quantity, o.cents/100, o.cents%100, o.orderedAt.Format("2006-01-02T15:04:05.000Z"))
}

// line is the row as LOAD DATA reads it, and as CONCAT_WS prints it.
func (o order) line() string {
	return fmt.Sprintf("%d\t%s\t%s\t%s\t%s\t%s\t%d\t%d.%02d\t%s",
		o.id, o.customer, o.sku, o.city, o.status, o.note, o.quantity, o.cents/100, o.cents%100, o.orderedAt.Format("2006-01-02 15:04:05.000"))
}
