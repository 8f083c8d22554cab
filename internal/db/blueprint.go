package db

import "github.com/spillway/spillway/row"

// Blueprint describes a table that a sink creates.
type Blueprint struct {
	Columns []DeclaredColumn
	// Keys are the columns that rows are matched on, even if the table gets no index.
	Keys       []string
	PrimaryKey []string
	Indexes    []DeclaredIndex
}

// DeclaredColumn is a field with what its declaration adds for a table. A zero Length is no limit.
type DeclaredColumn struct {
	row.Field
	Length  int
	Scale   *int
	NotNull bool
	Comment string
	// Default is only for Assert to compare: as in SeaTunnel, neither a row nor a table gets it.
	Default string
}

// DeclaredIndex is a secondary index.
type DeclaredIndex struct {
	Unique  bool
	Columns []string
}
