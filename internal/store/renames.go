package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/format/event"
	"github.com/spillway/spillway/row"
)

// columnRenames has what the source's events have said about the names of its columns. The ids are digests.
var columnRenames = db.TableDef{
	Name: row.TableName{Name: "spillway_renames"},
	Columns: []db.Column{
		jobColumn, opaque("source_id", 32), opaque("rename_id", 32),
		text("old_name"), text("new_name"), large("changed_at"), small("clause"),
		text("default_value"), small("has_default"),
	},
	PrimaryKey: []string{"job", "source_id", "rename_id"},
}

func digestOf(content string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(content))) }

// Renames implements sink.Store.
func (j Sink) Renames(ctx context.Context, q db.Querier, source string) ([]event.Rename, error) {
	var renames []event.Rename
	err := db.Select(ctx, q, func(rows *sql.Rows) error {
		rename := event.Rename{Table: source}
		err := rows.Scan(&rename.From, &rename.To, &rename.Time, &rename.Clause, &rename.Default, &rename.HasDefault)
		renames = append(renames, rename)
		return err
	}, `SELECT old_name, new_name, changed_at, clause, default_value, has_default FROM `+nameOf(q, columnRenames)+`
		WHERE job = ? AND source_id = ? ORDER BY changed_at, clause`, j.Job, digestOf(source))
	return renames, err
}

// SaveRenames implements sink.Store.
func (j Sink) SaveRenames(ctx context.Context, q db.Querier, renames []event.Rename) error {
	const longestName = 1000
	insert := newInserter(q, columnRenames.InsertIfAbsent())
	for _, rename := range renames {
		err := insert.Add(ctx, row.StringValue(j.Job),
			row.StringValue(digestOf(rename.Table)), row.StringValue(digestOf(fmt.Sprintf("%#v", rename))),
			row.StringValue(db.Storable(rename.From, longestName)), row.StringValue(db.Storable(rename.To, longestName)),
			intValue(rename.Time), intValue(int64(rename.Clause)),
			row.StringValue(rename.Default), db.Flag(rename.HasDefault))
		if err != nil {
			return err
		}
	}
	return insert.Flush(ctx)
}
