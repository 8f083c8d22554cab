package job

import (
	"time"

	"github.com/spillway/spillway/internal/format"
)

type debeziumValueOptions struct {
	// For times of day [without the wrapper](#without-the-wrapper).
	TimeUnit epochUnit `key:"debezium_time_unit"`
	// Likewise, for decimals.
	Decimals format.DecimalText `key:"debezium_decimal_mode" enum:"precise,string"`
}

func (o debeziumValueOptions) values() format.DebeziumValues {
	return format.DebeziumValues{TimeUnit: time.Duration(o.TimeUnit), Decimals: o.Decimals}
}
