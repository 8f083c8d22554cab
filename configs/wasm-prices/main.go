// Command wasm-prices is a module for the Wasm transform. It puts items in a price band, and drops free ones.
//
//	GOOS=wasip1 GOARCH=wasm go build -o prices.wasm ./configs/wasm-prices
package main

import "github.com/spillway/spillway/transforms/guest"

type options struct {
	CheapBelow float64 `json:"cheap_below"`
}

type item struct {
	Price *float64 `json:"price"`
}

type banded struct {
	Band string `json:"band"`
}

func main() { guest.Main(band) }

func band(call guest.Call[options], in item) ([]banded, error) {
	switch {
	case in.Price == nil:
		return nil, guest.Reject("price", "price is required")
	case *in.Price < 0:
		return nil, guest.Reject("price", "price is negative")
	case *in.Price == 0:
		return nil, nil
	case *in.Price < call.Options.CheapBelow:
		return []banded{{"CHEAP"}}, nil
	default:
		return []banded{{"REGULAR"}}, nil
	}
}
