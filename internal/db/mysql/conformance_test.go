package mysql_test

import (
	"testing"

	"github.com/spillway/spillway/integration/testkit/testenv"
	"github.com/spillway/spillway/internal/db/dbtest"
	"github.com/spillway/spillway/internal/db/mysql"
)

func TestConformance(t *testing.T) {
	for _, server := range testenv.MySQLFamily(t) {
		t.Run(server.Name, func(t *testing.T) {
			t.Parallel()
			dbtest.Run(t, dbtest.NewDatabase(t, server, mysql.Driver{}))
		})
	}
}
