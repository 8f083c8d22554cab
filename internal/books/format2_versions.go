package books

var format2Versions = []step{createTable(Deletes), createTable(Locks)}
