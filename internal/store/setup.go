package store

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/spillway/spillway/internal/db"
)

// Setup is what a member's job file says of where it reads and writes.
type Setup struct {
	Group string `json:"group"`
	// Destinations names the tables and the other sinks, in order.
	Destinations []string `json:"destinations"`
	// Bookkeeping is the address at which the member reaches these tables. A copy of them has another.
	Bookkeeping string `json:"bookkeeping"`
	FileVersion string `json:"file_version"`
}

// NewSetup returns that of a job file. Its Destinations are known only once the sink has been asked.
func NewSetup(group, fileVersion string, home db.Settings) Setup {
	home.User = ""
	if home.Engine == db.SQLite && !home.InMemory() {
		if path, err := filepath.Abs(home.Name); err == nil {
			home.Name = path
		}
	}
	return Setup{Group: group, Bookkeeping: home.String(), FileVersion: fileVersion}
}

// WithDestinations returns a copy that has them.
func (s Setup) WithDestinations(destinations []string) Setup {
	s.Destinations = destinations
	return s
}

// IsKnown is false for what format 1 stored, and for a job that has never started.
func (s Setup) IsKnown() bool { return s.Group != "" }

func (s Setup) encode() string {
	text, _ := json.Marshal(s) // strings always encode
	return string(text)
}

func decodeSetup(text string) (Setup, error) {
	var s Setup
	if text == "" {
		return s, nil
	}
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return s, fmt.Errorf("read a member's stored setup: %w", err)
	}
	return s, nil
}

// LastSetup returns that of the member that started last.
func (j Job) LastSetup(ctx context.Context, q db.Querier) (Setup, error) {
	var text string
	if err := db.Select(ctx, q, db.Into(&text), "SELECT setup FROM spillway_jobs WHERE job = ?", j.Name); err != nil {
		return Setup{}, err
	}
	return decodeSetup(text)
}

// SetLastSetup stores that of a member that starts.
func (j Job) SetLastSetup(ctx context.Context, q db.Querier, s Setup) error {
	_, err := q.ExecContext(ctx, "UPDATE spillway_jobs SET setup = ? WHERE job = ?", s.encode(), j.Name)
	return err
}

// Lock makes other members that start wait until the transaction ends.
func (j Job) Lock(ctx context.Context, tx *db.Tx) error {
	_, err := tx.ExecContext(ctx, "UPDATE spillway_jobs SET halts = halts WHERE job = ?", j.Name)
	return err
}
