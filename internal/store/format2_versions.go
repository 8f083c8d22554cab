package store

var format2Versions = []step{createTable(Deletes), createTable(sources), createTable(emptied), createTable(Locks)}
