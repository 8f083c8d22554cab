package demo

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var schema = []string{
	"CREATE TABLE products (sku TEXT PRIMARY KEY, price DECIMAL(10,2) NOT NULL)",
	`CREATE TABLE orders (
		id INTEGER PRIMARY KEY,
		email TEXT NOT NULL,
		sku TEXT NOT NULL REFERENCES products (sku),
		quantity INTEGER NOT NULL,
		total DECIMAL(10,2) NOT NULL,
		country TEXT NOT NULL,
		note TEXT CONSTRAINT note_at_most_100_characters CHECK (length(note) <= 100),
		ordered_at DATETIME NOT NULL
	)`,
}

type product struct {
	sku   string
	cents int
}

// lateProduct reaches the table after its orders, so that a plain replay heals their letters.
var lateProduct = product{"TEAPOT-NEW", 2450}

var products = []product{
	{"KETTLE-1L", 3490},
	{"MUG-BLUE", 890},
	{"TEA-ASSAM", 675},
	{"TEA-SENCHA", 1120},
	{"FILTER-100", 430},
	{"GRINDER-X", 12900},
}

var (
	countries = []string{"DE", "FR", "US", "JP", "BR", "IN", "NG", "CA"}
	notes     = []string{"", "", "", "Leave at the door", "Gift wrap, please", "Ring twice", "置き配をお願いします"}
)

const firstOrderID = 100_000

type order struct {
	ID        int         `json:"id"`
	Email     string      `json:"email"`
	SKU       string      `json:"sku"`
	Quantity  int         `json:"quantity"`
	Total     json.Number `json:"total"`
	Country   string      `json:"country,omitempty"`
	Note      string      `json:"note,omitempty"`
	OrderedAt string      `json:"ordered_at"`
}

// generateOrders returns the same messages every time. About one in fifty is bad, in one of the ways
// that real producers go wrong.
func generateOrders(count int) ([]*kgo.Record, error) {
	random := rand.New(rand.NewPCG(1, 2))
	first := time.Date(2026, time.March, 2, 8, 0, 0, 0, time.UTC)
	records := make([]*kgo.Record, count)
	for i := range records {
		product := products[random.IntN(len(products))]
		quantity := 1 + random.IntN(4)
		o := order{
			ID:        firstOrderID + i,
			Email:     fmt.Sprintf("customer%d@example.com", random.IntN(5000)),
			SKU:       product.sku,
			Quantity:  quantity,
			Total:     json.Number(fmt.Sprintf("%d.%02d", product.cents*quantity/100, product.cents*quantity%100)),
			Country:   countries[random.IntN(len(countries))],
			Note:      notes[random.IntN(len(notes))],
			OrderedAt: first.Add(time.Duration(i) * time.Second).Format(time.RFC3339),
		}
		fault := random.IntN(1000)
		switch {
		case fault < 5:
			o.Note = strings.Repeat("Please call before delivery. ", 4+random.IntN(4))
		case fault < 9:
			o.Quantity = -random.IntN(2)
		case fault < 11:
			o.SKU = lateProduct.sku
		case fault < 13:
			o.OrderedAt = "03/02/2026"
		case fault < 14:
			o.Email = "customer at example.com"
		case fault < 15:
			o.Country = ""
		}
		value, err := json.Marshal(o)
		if err != nil {
			return nil, err
		}
		records[i] = &kgo.Record{Key: []byte(strconv.Itoa(o.ID)), Value: value}
		switch {
		case fault >= 997:
			records[i].Value = value[:len(value)/2] // cut off in transit
		case fault >= 994 && i > 0:
			records[i] = &kgo.Record{Key: records[i-1].Key, Value: records[i-1].Value} // a producer's retry
		case fault >= 993:
			records[i].Value = nil
		}
	}
	return records, nil
}
