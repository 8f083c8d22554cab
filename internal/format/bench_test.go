package format

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/spillway/spillway/row"
)

var order = []byte(`{"id":1234567,"customer":"customer-48213","sku":"SKU-90412","status":"shipped","country":"DE",` +
	`"note":"leave at the door","qty":3,"price":129.95,"created_at":"2024-03-04T10:15:30Z"}`)

var declaredOrder = Config{Name: JSON, Schema: row.NewSchema(
	row.Field{Name: "id", Type: row.Type{Kind: row.Int}},
	row.Field{Name: "customer", Type: row.Type{Kind: row.String}},
	row.Field{Name: "sku", Type: row.Type{Kind: row.String}},
	row.Field{Name: "status", Type: row.Type{Kind: row.String}},
	row.Field{Name: "country", Type: row.Type{Kind: row.String}},
	row.Field{Name: "note", Type: row.Type{Kind: row.String}},
	row.Field{Name: "qty", Type: row.Type{Kind: row.Int, Bits: 32}},
	row.Field{Name: "price", Type: row.Type{Kind: row.Decimal}},
	row.Field{Name: "created_at", Type: row.Type{Kind: row.Timestamp}},
)}

func TestAThousandOrdersAllocateOnlyTheirSlabs(t *testing.T) {
	for _, config := range []Config{auto, declaredOrder, raw} {
		decoder := New(config)
		rows := make([]Decoded, 0, 1)
		allocations := testing.AllocsPerRun(3, func() {
			for range 1000 {
				rows = decoder.Decode(order, rows[:0])
			}
		})
		if allocations > 10 || rows[0].Rejection != nil {
			t.Errorf("%+v: %v allocations (%v)", config, allocations, rows[0].Rejection)
		}
	}
}

func BenchmarkOrder(b *testing.B) {
	for name, config := range map[string]Config{"auto": auto, "declared": declaredOrder} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			decoder := New(config)
			rows := make([]Decoded, 0, 1)
			for b.Loop() {
				rows = decoder.Decode(order, rows[:0])
				if rows[0].Rejection != nil {
					b.Fatal(rows[0].Rejection)
				}
			}
		})
	}
	b.Run("encoding-json", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			var decoded struct {
				ID        int64       `json:"id"`
				Customer  string      `json:"customer"`
				SKU       string      `json:"sku"`
				Status    string      `json:"status"`
				Country   string      `json:"country"`
				Note      string      `json:"note"`
				Qty       int32       `json:"qty"`
				Price     json.Number `json:"price"`
				CreatedAt time.Time   `json:"created_at"`
			}
			if err := json.Unmarshal(order, &decoded); err != nil {
				b.Fatal(err)
			}
		}
	})
}
