package store

import "slices"

// format2 makes format 2 of format 1.
func format2() []step {
	// Every transaction of a format 1 member or replay begins with a statement on this column. So once it
	// has its new name, one that was frozen and missed the call to stop can commit nothing.
	fence := renameColumn(PositionsTable, "epoch", "owner_epoch")
	return slices.Concat([]step{fence, createTable(sessions)}, format2Sink, format2Group, format2Versions, format2Letters,
		format2Search(), format2Audit)
}
