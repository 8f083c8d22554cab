package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/row"
)

// verifications has the latest verification of each table. The row with no table is that of the job's own schedule.
var verifications = db.TableDef{
	Name: row.TableName{Name: "spillway_verifications"},
	Columns: []db.Column{
		jobColumn, name("table_name", 255), large("verified_at"), large("differences"), text("positions"),
	},
	PrimaryKey: []string{"job", "table_name"},
}

// Verification says when a table was last compared with its topics, and up to where.
type Verification struct {
	Table string    `json:"table"`
	At    time.Time `json:"verified_at"`
	// Differences are the findings since the last time that all of the table was verified, those of that time included.
	Differences int64        `json:"differences"`
	UpTo        []NextOffset `json:"up_to"`
}

// NextOffset is the first offset of a partition that was not covered.
type NextOffset struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// SaveVerification replaces that of a table.
func (j Job) SaveVerification(ctx context.Context, q db.Querier, v Verification) error {
	positions, err := json.Marshal(v.UpTo)
	if err != nil {
		return err
	}
	err = insertOne(ctx, q, overwriteAll(verifications), "?, ?, ?, ?, ?",
		j.Name, db.Storable(v.Table, 255), v.At.UnixMilli(), v.Differences, string(positions))
	if err != nil {
		return fmt.Errorf("write spillway_verifications: %w", err)
	}
	return nil
}

// ForgetVerification deletes that of one table.
func (j Job) ForgetVerification(ctx context.Context, q db.Querier, table string) error {
	_, err := q.ExecContext(
		ctx,
		"DELETE FROM "+nameOf(q, verifications)+" WHERE job = ? AND table_name = ?",
		j.Name,
		table,
	)
	if err != nil {
		return fmt.Errorf("write spillway_verifications: %w", err)
	}
	return nil
}

// Verifications returns those of the tables in the order of their names, and that of the schedule, which may be zero.
func (j Job) Verifications(
	ctx context.Context,
	q db.Querier,
) (tables []Verification, schedule Verification, err error) {
	tables = []Verification{}
	scan := func(rows *sql.Rows) error {
		var v Verification
		var at int64
		var positions []byte
		if err := rows.Scan(&v.Table, &at, &v.Differences, &positions); err != nil {
			return err
		}
		v.At = time.UnixMilli(at).UTC()
		err := json.Unmarshal(positions, &v.UpTo)
		if v.Table == "" {
			schedule = v
		} else {
			tables = append(tables, v)
		}
		return err
	}
	query := "SELECT table_name, verified_at, differences, positions FROM " + nameOf(q, verifications) +
		" WHERE job = ? ORDER BY table_name"
	if err := db.Select(ctx, q, scan, query, j.Name); err != nil {
		return nil, Verification{}, fmt.Errorf("read spillway_verifications: %w", err)
	}
	return tables, schedule, nil
}
