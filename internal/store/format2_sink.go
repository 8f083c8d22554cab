package store

var format2Sink = []step{
	addColumn(preparedTables, "found_in", "''"),
	addColumn(preparedTables, "created", "0"),
	createTable(tableSources),
	createTable(movedValues),
	createTable(sourceAlters),
	createTable(renameMarks),
	createTable(tableCounts),
}
