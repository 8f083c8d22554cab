package store

var format2Group = []step{
	addColumn(PositionsTable, "leader_epochs", "''"),
	addColumn(jobs, "setup", "''"),
	addColumn(jobs, "recovery", "0"),
	addColumn(members, "setup", "''"),
	createTable(truncations),
	createTable(caps),
	createTable(samples),
}
