//go:build integration

package integration_test

import (
	"slices"
	"testing"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/testenv"
)

func TestATenColumnErrorTableIsUsedAsItIs(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(
			t,
			o,
			idTable,
			`CREATE TABLE legacy (error_stage VARCHAR(50), plugin_type VARCHAR(50), plugin_name VARCHAR(100),
			source_table_path VARCHAR(255), job_id BIGINT, error_message TEXT, exception_class VARCHAR(255), stacktrace TEXT,
			original_data TEXT, occur_time TIMESTAMP)`,
		)
		s.Produce(`{"id":"größer"}`, `{"id":8}`)
		s.WriteJob(
			e2e.Job{Env: `job.id = 5, error_handler { original_data_max_length = 10, sink { error_table = "legacy" } }`},
		)
		s.Run("run").Expect(0)
		expectRows(t, s, "8")
		e2e.EqualList(
			t,
			"the error table",
			s.Rows(
				"SELECT error_stage, plugin_type, plugin_name, source_table_path, job_id, stacktrace, original_data, "+
					"occur_time IS NULL FROM legacy",
			),
			"SINK|SINK|Jdbc|"+s.Name+`|5|NULL|{"id":"grö|0`,
		)
		// This names no columns, so it would fail if one had been added.
		s.Exec("INSERT INTO legacy VALUES ('', '', '', '', 0, '', '', '', '', CURRENT_TIMESTAMP)")
	})
}

func TestTwoJobsShareAnErrorTableOnAnotherServer(t *testing.T) {
	t.Parallel()
	remote := e2e.NewDatabase(t, testenv.Server{Name: "mariadb", URL: testenv.MariaDB(t)})
	jobs := []*e2e.Sandbox{sandbox(t, e2e.Options{}, idTable), sandbox(t, e2e.Options{SQL: e2e.SQLite}, idTable)}
	var members []*e2e.Process
	for _, s := range jobs {
		s.Produce(ids(1, -1, 2, -1)...)
		s.WriteJob(e2e.Job{Env: "error_handler { sink { " + remote.Connection("") + " } }"})
	}
	for _, s := range jobs {
		members = append(members, s.StartMember()) // together, so that both may try to create it
	}
	for i, s := range jobs {
		members[i].Wait().Expect(0)
		expectRows(t, s, "1", "2")
		var onTopic []string
		for _, letter := range s.Letters() {
			onTopic = append(onTopic, letter.ID)
		}
		e2e.EqualList(
			t,
			"the job's letters",
			remote.Rows("SELECT error_id FROM errors WHERE source_topic = ? ORDER BY source_offset", s.Name),
			onTopic...)
		e2e.Equal(t, "an error table beside the sink", slices.Contains(s.Tables(), "errors"), false)
	}
	e2e.EqualList(t, "letters by job", remote.Rows("SELECT COUNT(*) FROM errors GROUP BY job_id"), "2", "2")
}
