package db

import (
	"context"
	"database/sql"
	"errors"

	"github.com/spillway/spillway/row"
)

// KeySwitch is the part of a Dialect that turns foreign keys off, with their checks and their cascades.
type KeySwitch interface {
	// References returns the foreign keys that the server enforces on the tables of some schemas.
	References(ctx context.Context, q Querier, schemas []string) ([]Reference, error)
	// SuspendKeys turns them off until ResumeKeys; but see ErrKeysOffFromNow.
	SuspendKeys(ctx context.Context, tx *Tx) error
	// ResumeKeys must be called even if the transaction has failed, as a rollback may not undo SuspendKeys.
	ResumeKeys(ctx context.Context, tx *Tx, hasFailed bool) error
	// KeysStayOff reports whether they are off in all transactions.
	KeysStayOff() bool
	// SilencesTriggers reports whether SuspendKeys would keep one of a table's triggers or rules from running.
	SilencesTriggers(ctx context.Context, q Querier, table row.TableName) (bool, error)
}

// ErrKeysOffFromNow is from a database that can turn keys off only between transactions, and does so for all later
// ones.
var ErrKeysOffFromNow = errors.New("foreign keys can be turned off only before a transaction, so it must begin again")

// Reference is a foreign key between two tables, which have their full names.
type Reference struct {
	Child, Parent row.TableName
	// OnDelete and OnUpdate are set if that change of a parent changes its children.
	OnDelete, OnUpdate bool
}

// Cascades reports whether any change of a parent changes its children.
func (r Reference) Cascades() bool { return r.OnDelete || r.OnUpdate }

// SelectReferences runs a query for the child's schema and name, the parent's, OnDelete and OnUpdate.
func SelectReferences(ctx context.Context, q Querier, query string) ([]Reference, error) {
	var references []Reference
	err := Select(ctx, q, func(rows *sql.Rows) error {
		var r Reference
		err := rows.Scan(&r.Child.Schema, &r.Child.Name, &r.Parent.Schema, &r.Parent.Name, &r.OnDelete, &r.OnUpdate)
		references = append(references, r)
		return err
	}, query)
	return references, err
}
