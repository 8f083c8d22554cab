//go:build integration

package integration_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/internal/db"
)

// occupy runs statements in a transaction of another client, which stays open until release is called.
func occupy(t *testing.T, s *e2e.Sandbox, statements ...string) (release func()) {
	t.Helper()
	conn, err := s.DB.Conn(t.Context())
	must(t, err)
	for _, statement := range append([]string{"BEGIN"}, statements...) {
		_, err := conn.ExecContext(t.Context(), statement)
		must(t, err)
	}
	release = sync.OnceFunc(func() {
		defer conn.Close()
		_, err := conn.ExecContext(context.Background(), "ROLLBACK")
		if err == nil && !s.Server.IsPostgres() {
			_, err = conn.ExecContext(context.Background(), "UNLOCK TABLES")
		}
		must(t, err)
	})
	t.Cleanup(release)
	return release
}

func TestABusyTableHoldsOnlyThePartitionsThatFeedIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ mysql, postgres, row string }{
		"a locked table":       {"LOCK TABLES busy WRITE", "LOCK TABLE busy", `{"id":2,"v":1}`},
		"a locked row":         {"UPDATE busy SET v = 9", "UPDATE busy SET v = 9", `{"id":1,"v":1}`},
		"a column to be added": {"SELECT * FROM busy", "SELECT * FROM busy", `{"id":2,"v":1,"more":1}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
				statement := c.mysql
				if o.SQL.IsPostgres() {
					statement = c.postgres
				}
				endureBusyTable(t, o, statement, c.row)
			})
		})
	}
}

func endureBusyTable(t *testing.T, o e2e.Options, statement, blockedRow string) {
	o.Partitions = 3
	s := sandbox(t, o, "CREATE TABLE busy (id int PRIMARY KEY, v int)", "CREATE TABLE free (id int PRIMARY KEY, v int)")
	s.WriteJob(
		e2e.Job{Streaming: true, Env: "parallelism = 1", Source: debeziumSource, Sink: `table = "${table_name}"`},
	)
	lsn := 0
	change := func(table, row string) string {
		lsn++
		return logged(table, lsn, "c", row)
	}
	member := s.StartMember()
	produceTo(s, 0, change("busy", `{"id":1,"v":0}`))
	produceTo(s, 1, change("free", `{"id":0,"v":0}`))
	awaitCommitted(t, s, 1, 1, 0)

	release := occupy(t, s, statement)
	// The first partition feeds both tables, so that the job has to find out which one is busy.
	s.ProduceRecords(
		&kgo.Record{Value: []byte(change("busy", blockedRow))},
		&kgo.Record{Value: []byte(change("free", `{"id":100,"v":0}`))},
		&kgo.Record{Value: []byte(change("busy", `{"id":1,"v":2}`))},
	)
	e2e.Eventually(t, "a stall", func() bool {
		stalls := s.Rows("SELECT stall FROM spillway_members")
		return strings.Contains(strings.Join(stalls, ""), "busy")
	})
	produceTo(s, 2, change("busy", `{"id":3,"v":3}`))
	// If the free table waited for the lock at each try, these would take several timeouts.
	const rows = 5
	began := time.Now()
	for id := range int64(rows) {
		produceTo(s, 1, change("free", fmt.Sprintf(`{"id":%d,"v":0}`, id+1)))
		// The third partition may go on too, if only a row is locked.
		e2e.Eventually(t, "the free row's offset", func() bool { return slices.Equal(s.Committed()[:2], []int64{1, id + 2}) })
	}
	if took := time.Since(began); took > 2*db.LockTimeout {
		t.Errorf("%d rows of the free table took %s", rows, took)
	}
	status := s.Status()
	e2e.Equal(t, "the state", status.State, "stalled")
	e2e.Contains(t, "the reason", status.Reason, "busy")

	release()
	awaitCommitted(t, s, 4, rows+1, 1)
	member.Stop(syscall.SIGTERM).Expect(0)
	e2e.EqualList(t, "the rows", s.Rows("SELECT id, v FROM busy WHERE id <> 2 ORDER BY id"), "1|2", "3|3")
	e2e.Equal(t, "the rows of the free table", s.Count("free"), rows+2)
	e2e.Equal(t, "the ledger", s.Status().Ledger, e2e.Ledger{Consumed: lsn, Written: lsn})
}
