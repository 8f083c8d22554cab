package sqlsink

import (
	"context"
	"errors"
	"math"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format"
	"github.com/spillway/spillway/internal/pipeline/chain"
	"github.com/spillway/spillway/row"
)

// Doubts is what a row's columns show of its values.
type Doubts struct {
	Table string
	// Unsettled has a rejection for each value that has two readings.
	Unsettled []*row.Rejection
	// Negative are the columns of the size of a BIGINT UNSIGNED that are given a negative integer.
	Negative []string
}

// FindDoubts takes a row for a Jdbc sink. It finds none in a delete, or in a row that has no table yet.
func (c *Comparer) FindDoubts(ctx context.Context, q db.Querier, topic string, out *chain.Output) (Doubts, error) {
	t, b, err := c.bind(ctx, q, topic, out)
	if b == nil {
		return Doubts{}, err
	}
	doubts := Doubts{Table: t.String()}
	for i := range b.slots {
		slot := &b.slots[i]
		v := out.At(slot.field)
		if v.IsMissing() {
			continue
		}
		if _, rejection := c.writer.converter.Convert(v, &slot.Target); rejection != nil &&
			errors.Is(rejection, format.ErrUnsettled) {
			doubts.Unsettled = append(doubts.Unsettled, rejection.About(slot.Column.Name))
		}
		if v.Kind() == row.Int && v.Int() < 0 && isForUnsignedBigint(slot.Column) {
			doubts.Negative = append(doubts.Negative, slot.Column.Name)
		}
	}
	return doubts, nil
}

func isForUnsignedBigint(column *db.Column) bool {
	return column.Class == db.Integer && column.Max > math.MaxInt64 ||
		column.Class == db.Decimal && column.Precision == 20 && column.Scale == 0
}
