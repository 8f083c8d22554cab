//go:build integration

package integration_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
)

func TestARememberedDeleteOutlivesItsRun(t *testing.T) {
	t.Parallel()
	e2e.Anywhere(t, func(t *testing.T, o e2e.Options) {
		s := sandbox(t, o, "CREATE TABLE t (id int PRIMARY KEY, v int)")
		s.WriteJob(
			e2e.Job{Source: "format = debezium_json, schema = auto", Sink: "table = t, primary_keys = [id], version_field = v"},
		)
		s.Produce(
			`{"op":"c","after":{"id":1,"v":5}}`, `{"op":"d","before":{"id":1,"v":5}}`,
			`{"op":"c","after":{"id":2,"v":9}}`, `{"op":"d","before":{"id":2,"v":3}}`,
			`{"op":"c","after":{"id":3,"v":7}}`, `{"op":"d","before":{"id":3,"v":0}}`,
			`{"op":"c","after":{"id":4,"v":7}}`, `{"op":"d","before":{"id":4,"v":7}}`)
		s.Run("run").Expect(0)
		s.Produce(`{"op":"u","after":{"id":1,"v":4}}`, `{"op":"u","after":{"id":3,"v":6}}`,
			`{"op":"c","after":{"id":4,"v":1}}`)
		s.Run("run").Expect(0)
		expectRows(t, s, "2|9", "4|1")
		e2e.Equal(t, "the ledger", s.Status().Ledger, e2e.Ledger{Consumed: 11, Written: 8, Filtered: 3})
	})
}

func TestWorkersShareKeysThatAreInEveryPartition(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		const keys = 200
		o.Partitions = 3
		s := sandbox(t, o, "CREATE TABLE t (id int PRIMARY KEY, a int, b int)")
		s.WriteJob(e2e.Job{Env: "parallelism = 3", Sink: "table = t, primary_keys = [id], batch_size = 200"})
		r := rand.New(rand.NewPCG(1, 2))
		var records []*kgo.Record
		for round := range 9 {
			for _, id := range r.Perm(keys) {
				value := fmt.Appendf(nil, `{"id":%d,"%c":1}`, id, "ab"[r.IntN(2)])
				records = append(records, &kgo.Record{Topic: s.Name, Partition: int32(round % 3), Value: value})
			}
		}
		s.Send(records...)
		output := s.Run("run").Expect(0).Output()
		e2e.Equal(t, "the rows", s.Count("t"), keys)
		if strings.Contains(strings.ToLower(output), "deadlock") {
			t.Errorf("the workers deadlocked:\n%s", output)
		}
	})
}
