package store

var format2Sink = []step{
	addColumn(met, "found_in", "''"),
	addColumn(met, "created", "0"),
	createTable(tableSources),
	createTable(movedValues),
}
