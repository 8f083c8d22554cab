package sqlite_test

import (
	"path/filepath"
	"testing"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/db/dbtest"
	"github.com/spillway/spillway/internal/db/sqlite"
)

func TestConformance(t *testing.T) {
	dbtest.Run(t, db.Settings{Driver: sqlite.Driver{}, Name: filepath.Join(t.TempDir(), "test.db")})
}
