package db

import (
	"fmt"

	"github.com/spillway/spillway/row"
)

// ErrRowsDropped says that a load was undone because a trigger took rows out of it, and it cannot tell which.
var ErrRowsDropped = fmt.Errorf("a trigger took rows: %w", ErrNoLoad)

// RowError is a server's reason for refusing a row.
type RowError struct {
	Code   row.Code
	Native string
	// Columns, Constraint and Table are what the server named, if it did.
	Columns    []string
	Constraint string
	Table      string
	// Direct is set if the server says that no trigger was running.
	Direct bool
	// Position, unless zero, is the character of the statement at which the server stopped, from 1.
	Position int
	// Row, unless zero, is the row of a Load at which it stopped, from 1. An earlier one may be bad too.
	Row int
	// Entry is the value of a duplicate key, as the server printed it.
	Entry string
	// Text is the server's own message, which may quote the row.
	Text string
	// Unproven is the error itself if it is on no list. Then only an experiment can blame the row.
	Unproven error
	// Rejection is set if it is not the server that refuses the row.
	Rejection *row.Rejection
}
