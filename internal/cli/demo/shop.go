package demo

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

//go:embed mirror.conf
var mirrorJob string

var (
	customersTable = sourceTable{name: "customers", keyLength: 1, columns: []connectField{
		column("id", "int32"), column("email", "string"), column("country", "string"),
	}}
	productsTable = sourceTable{name: "products", keyLength: 1, columns: []connectField{
		column("sku", "string"), moneyColumn("price"),
	}}
	ordersTable = sourceTable{name: "orders", keyLength: 1, columns: []connectField{
		column("id", "int64"), column("customer_id", "int32"), column("status", "string"), moneyColumn("total"),
		{Field: "ordered_at", Type: "string", Name: "io.debezium.time.ZonedTimestamp"},
	}}
	linesTable = sourceTable{name: "order_lines", keyLength: 2, columns: []connectField{
		column("order_id", "int64"), column("line", "int16"), column("sku", "string"), column("quantity", "int32"),
	}}
	couponColumn = connectField{Field: "coupon", Type: "string", Optional: true}
)

var mirroredShop = scenario{
	job:      mirrorJob,
	topics:   []string{customersTable.topic(), productsTable.topic(), ordersTable.topic(), linesTable.topic()},
	generate: generateChanges,
	opening: "Sending a shop's %s orders as Debezium's change events, from an embedded Kafka broker to an empty " +
		"SQLite file.\nHalfway, the shop adds a column. One event is bad.\n",
}

// generateChanges returns the same events every time: a snapshot, and then orders that are placed, paid and cancelled.
func generateChanges(orderCount int) ([]*kgo.Record, error) {
	random := rand.New(rand.NewPCG(1, 2))
	shop := &connector{}
	customerCount := 1 + orderCount/10
	for id := range customerCount {
		shop.send("r", customersTable, id, fmt.Sprintf("customer%d@example.com", id), countries[id%len(countries)])
	}
	for _, p := range products {
		shop.send("r", productsTable, p.sku, money(p.cents))
	}
	orders := ordersTable
	for i := range orderCount {
		if i == (orderCount+1)/2 {
			orders.columns = slices.Concat(orders.columns, []connectField{couponColumn})
		}
		id := firstOrderID + i
		product := products[random.IntN(len(products))]
		quantity := 1 + random.IntN(4)
		customer := random.IntN(customerCount)
		at := shopOpened.Add(time.Duration(i) * time.Second).Format(time.RFC3339)
		send := func(operation, status string) {
			values := []any{id, customer, status, money(product.cents * quantity), at, "SPRING10"}
			shop.send(operation, orders, values[:len(orders.columns)]...)
		}
		send("c", "placed")
		shop.send("c", linesTable, id, 1, product.sku, quantity)
		switch {
		case i%20 == 19:
			shop.send("d", linesTable, id, 1, product.sku, quantity)
			send("d", "placed")
		case i%2 == 0:
			send("u", "paid")
		}
	}
	shop.send("c", linesTable, firstOrderID, 2, products[0].sku, "a dozen")
	return shop.records, shop.err
}
