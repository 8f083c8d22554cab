package postgres_test

import (
	"testing"

	"github.com/spillway/spillway/integration/testkit/testenv"
	"github.com/spillway/spillway/internal/db/dbtest"
	"github.com/spillway/spillway/internal/db/postgres"
)

func TestConformance(t *testing.T) {
	dbtest.Run(t, dbtest.NewDatabase(t, testenv.PostgresServer(t), postgres.Driver{}))
}
