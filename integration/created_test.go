//go:build integration

package integration_test

import (
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

func TestACreatedTableKeepsEveryKeyAndMoment(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o)
		s.WriteJob(e2e.Job{
			Env:    `job.time_zone = "Asia/Shanghai"`,
			Source: "schema { fields { k = string, at = timestamp_tz } }",
			Sink:   "table = t, primary_keys = [k]",
		})
		s.Produce(`{"k":"a","at":"1961-04-12T06:07:00Z"}`, `{"k":"a ","at":"2024-01-01 08:00:00"}`,
			`{"k":"A","at":"2045-06-01T12:00:00Z"}`)
		s.Run("run").Expect(0)
		query := "SELECT k, DATE_FORMAT(at, '%Y-%m-%d %H:%i') FROM t ORDER BY at"
		if o.SQL.IsPostgres() {
			query = "SELECT k, to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI') FROM t ORDER BY at"
		}
		e2e.EqualList(t, "the rows", s.Rows(query), "a|1961-04-12 06:07", "a |2024-01-01 00:00", "A|2045-06-01 12:00")
	})
}

func TestACreatedTableWithNoIndexKeepsEveryKey(t *testing.T) {
	t.Parallel()
	e2e.On(t, testenv.MySQLFamily(t), func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o)
		s.WriteJob(
			e2e.Job{Source: "schema { fields { k = string } }", Sink: "table = t, primary_keys = [k], create_index = false"},
		)
		s.Produce(`{"k":"a"}`, `{"k":"a "}`, `{"k":"A"}`, `{"k":"a"}`)
		s.Run("run").Expect(0)
		expectRows(t, s, "A", "a", "a ")
	})
}

func TestADatetimeThatTheJobDidNotCreateHoldsItsWallClock(t *testing.T) {
	t.Parallel()
	e2e.On(t, testenv.MySQLFamily(t), func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE t (at datetime COMMENT 'not in utc')")
		s.WriteJob(e2e.Job{Env: `job.time_zone = "Asia/Shanghai"`, Source: "schema { fields { at = timestamp_tz } }"})
		s.Produce(`{"at":"2045-06-01T12:00:00Z"}`)
		s.Run("run").Expect(0)
		expectRows(t, s, "2045-06-01 20:00:00")
	})
}
