package store

var format2Versions = []step{createTable(deletedRows), createTable(sources), createTable(emptied), createTable(locks)}
