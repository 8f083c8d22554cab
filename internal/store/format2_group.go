package store

var format2Group = []step{
	addColumn(Positions, "leader_epochs", "''"),
	addColumn(jobs, "setup", "''"),
	addColumn(members, "setup", "''"),
	createTable(truncations),
	createTable(Caps),
}
