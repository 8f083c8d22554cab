package store

var format2Group = []step{
	addColumn(PositionsTable, "leader_epochs", "''"),
	addColumn(jobs, "setup", "''"),
	addColumn(members, "setup", "''"),
	createTable(truncations),
	createTable(caps),
}
