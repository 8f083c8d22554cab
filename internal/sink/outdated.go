package sink

import (
	"context"

	"github.com/spillway/spillway/internal/sqldb"
)

func (w *Writer) markOutdated(context.Context, *sqldb.Tx, []Unit) error { return nil }
