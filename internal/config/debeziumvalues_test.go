package config

import (
	"reflect"
	"strings"
	"testing"

	"github.com/spillway/spillway/internal/format"
)

func TestDebeziumsSettingsAreOneValueOrOneForEachColumn(t *testing.T) {
	source := `format = debezium_json, debezium_binary_mode = HEX, debezium_decimal_mode { price = precise }
		debezium_time_unit { at = millis, orders.at = us, "shop.orders.born" = d, "*" = isostring }`
	want := format.DebeziumValues{
		Binary:   format.ByColumn[format.BinaryText]{Single: format.HexBinary},
		Decimals: format.ByColumn[format.DecimalText]{Named: map[string]format.DecimalText{"price": format.PreciseDecimals}},
		TimeUnit: format.ByColumn[format.TimeUnit]{Named: map[string]format.TimeUnit{
			"at": format.Millis, "orders.at": format.Micros, "shop.orders.born": format.Days, "*": format.ISOString,
		}},
	}
	got := mustParse(t, file{source: source}).Source.Feeds[0].Format.Debezium.DebeziumValues
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestMistakesInDebeziumsSettings(t *testing.T) {
	for setting, want := range map[string]string{
		"debezium_time_unit { at = hours }": "at: must be one of d, s, ms",
		"debezium_time_unit = d":            "cannot be days for every column",
		"debezium_binary_mode = bits":       "cannot be bits for every column",
		"debezium_decimal_mode = [precise]": "must be one of precise, string",
	} {
		_, err := parse(file{source: "format = debezium_json, " + setting}.String())
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", setting, err, want)
		}
	}
}
