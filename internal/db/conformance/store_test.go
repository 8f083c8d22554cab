package conformance

import (
	"reflect"
	"testing"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/store"
	"github.com/spillway/spillway/row"
)

// storeCases are what the store must do on every database. Each case has a job of its own in shared tables.
var storeCases = []struct {
	name string
	test func(*testing.T, fixture)
}{
	{"a claim fences the former owner", testClaimFencesFormerOwner},
	{"a saved position fences an older copy", testSavedPositionFencesOlderCopy},
	{"a move keeps the ledger", testMoveKeepsLedger},
	{"the job's state", testJobState},
	{"members", testMembers},
	{"budget counts", testBudgetCounts},
	{"letters come back as they were stored", testLettersComeBack},
	{"letters are found, settled and purged", testLettersAreFoundAndPurged},
	{"the cap on pending letters", testCap},
	{"the outbox", testOutbox},
	{"keys", testKeys},
	{"resets", testResets},
	{"the activity log", testActivity},
	{"the state of transforms", testTransformState},
	{"notifications", testNotifications},
	{"levels", testLevels},
	{"what the sink remembers", testSink},
	{"counts by table", testTableCounts},
	{"counts of ever new tables are bounded", testTableCountsAreBounded},
	{"a migration is harmless to repeat", testMigrationRepeats},
}

func testStore(t *testing.T, settings db.Settings) {
	pool := get(db.Open(settings, 2, true))(t)
	t.Cleanup(pool.Close)
	equal(t, get(store.Exist(t.Context(), pool))(t), false)
	must(t, store.Create(t.Context(), pool))
	must(t, store.CheckPrivileges(t.Context(), pool))
	for _, c := range storeCases {
		t.Run(c.name, func(t *testing.T) {
			c.test(t, fixture{pool: pool, job: get(store.Open(t.Context(), pool, c.name))(t).Job})
		})
	}
}

type fixture struct {
	pool *db.Pool
	job  store.Job
}

var (
	first  = kafka.Partition{Topic: "in", Number: 0}
	second = kafka.Partition{Topic: "in", Number: 1}
	both   = []kafka.Partition{first, second}
)

// table spells the name of one of the bookkeeping's tables.
func (f fixture) table(name string) string {
	return db.QuoteTable(f.pool.Dialect(), row.TableName{Schema: f.pool.Settings.OwnSchema, Name: name})
}

// commit runs a transaction that must succeed.
func (f fixture) commit(t *testing.T, body func(*db.Tx) error) {
	t.Helper()
	must(t, f.pool.InTx(t.Context(), body))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// get takes the results of a call that must succeed, as in get(call())(t).
func get[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}
