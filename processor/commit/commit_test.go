package commit_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/spillway/spillway/budget"
	"github.com/spillway/spillway/internal/config"
	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/sink"
	"github.com/spillway/spillway/internal/sink/sqlsink"
	"github.com/spillway/spillway/processor/commit"
	"github.com/spillway/spillway/transforms"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func openDatabase(t *testing.T) *db.Pool {
	t.Helper()
	text := fmt.Sprintf(`env { job.name = j }
		source { Kafka { bootstrap.servers = "localhost:9092", topic = t, schema = auto } }
		sink { Jdbc { url = "jdbc:sqlite:%s", table = t } }`, filepath.Join(t.TempDir(), "test.db"))
	j, err := config.Parse("job.conf", []byte(text), nil, transforms.NewRegistry())
	must(t, err)
	pool, err := db.Open(j.Database, 1, true)
	must(t, err)
	t.Cleanup(pool.Close)
	_, err = pool.ExecContext(t.Context(), "CREATE TABLE t (n integer)")
	must(t, err)
	return pool
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectRows(t *testing.T, pool *db.Pool, want int) {
	t.Helper()
	var got int
	must(t, db.Select(t.Context(), pool, db.Into(&got), "SELECT COUNT(*) FROM t"))
	if got != want {
		t.Errorf("the table has %d rows, want %d", got, want)
	}
}

// script writes one row, and then fails in Reserve with each of some errors in turn.
type script struct {
	failures []error
	calls    []string
}

func (s *script) call(name string) error {
	s.calls = append(s.calls, name)
	return nil
}

func (*script) Size() int                                { return 1 }
func (s *script) Prepare(context.Context) error          { return s.call("prepare") }
func (s *script) Lock(context.Context, sink.Txs) error   { return s.call("lock") }
func (s *script) Record(context.Context, sink.Txs) error { return s.call("record") }
func (s *script) Flush(context.Context) error            { return s.call("flush") }
func (s *script) Publish()                               { _ = s.call("publish") }

func (s *script) Write(ctx context.Context, txs sink.Txs) error {
	_, err := txs.Rows.ExecContext(ctx, "INSERT INTO t VALUES (1)")
	return errors.Join(err, s.call("write"))
}

func (s *script) Reserve(context.Context, sink.Txs) error {
	if len(s.failures) == 0 {
		return s.call("reserve")
	}
	failure := s.failures[0]
	s.failures = s.failures[1:]
	return failure
}

var reasons = []error{
	sqlsink.ErrRestart, commit.ErrCutShort, commit.ErrMustFetch, commit.ErrWrongGuess, budget.ErrRebuild,
}

func TestEachReasonRollsBackAndRepeats(t *testing.T) {
	for _, reason := range reasons {
		pool := openDatabase(t)
		s := &script{failures: []error{fmt.Errorf("wrapped: %w", reason)}}
		must(t, commit.Run(t.Context(), sink.Databases{Rows: pool, Store: pool}, s))
		const want = "prepare lock write prepare lock write reserve record flush publish"
		if got := strings.Join(s.calls, " "); got != want {
			t.Errorf("%v: got %s", reason, got)
		}
		expectRows(t, pool, 1)
	}
}

func TestAReasonThatLastsEndsTheLoop(t *testing.T) {
	for _, reason := range reasons {
		pool := openDatabase(t)
		s := &script{failures: slices.Repeat([]error{reason}, 1000)}
		err := commit.Run(t.Context(), sink.Databases{Rows: pool, Store: pool}, s)
		if err == nil || errors.Is(err, db.ErrRollback) || !strings.Contains(err.Error(), reason.Error()) {
			t.Errorf("%v: got %v", reason, err)
		}
		expectRows(t, pool, 0)
	}
}

func TestAnyOtherErrorIsNeitherRepeatedNorPublished(t *testing.T) {
	rows := openDatabase(t)
	s := &script{failures: []error{io.EOF}}
	err := commit.Run(t.Context(), sink.Databases{Rows: rows, Store: openDatabase(t)}, s)
	if got := strings.Join(s.calls, " "); !errors.Is(err, io.EOF) || got != "prepare lock write" {
		t.Errorf("got %v after %s", err, got)
	}
	expectRows(t, rows, 0)
}

func TestARestartOfAPartKeepsTheEarlierParts(t *testing.T) {
	pool := openDatabase(t)
	must(t, pool.InTx(t.Context(), func(tx *db.Tx) error {
		must(t, commit.RunPart(t.Context(), tx, &script{}))
		return commit.RunPart(t.Context(), tx, &script{failures: []error{sqlsink.ErrRestart}})
	}))
	expectRows(t, pool, 2)
}
