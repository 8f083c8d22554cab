//go:build integration

package faults

import (
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/integration/testkit/testenv"
	"github.com/spillway/spillway/internal/telemetry/step"
)

const oneBadRowAllowed = "error_handler { max_error_records = 1 }"

// endure takes a running job through an outage. The budget has room for the one bad row and no other.
func (p *pipeline) endure(begin, end func(), causes ...string) {
	p.t.Helper()
	p.WriteJob(e2e.Job{Streaming: true, Env: oneBadRowAllowed})
	member := p.start()
	p.feed(3)
	p.awaitCaughtUp()
	begin()
	p.feedBad(1)
	p.feed(100)
	if status := p.awaitStall(causes...); status.Rejected > 1 {
		p.t.Errorf("%d rows were rejected in an outage", status.Rejected)
	}
	end()
	p.awaitCaughtUp()
	e2e.Eventually(p.t, "the stall to end", func() bool { return p.Status().State == "running" })
	p.finish(member)
}

func TestSickTablesAreWaitedOut(t *testing.T) {
	t.Parallel()
	const fillLog = "CREATE TRIGGER note BEFORE INSERT ON t FOR EACH ROW INSERT INTO log VALUES ('')"
	for name, c := range map[string]struct {
		table, begin, end string
		causes            []string
	}{
		"table renamed": {keylessTable, "RENAME TABLE t TO away", "RENAME TABLE away TO t",
			[]string{"does not exist", "doesn't exist"}},
		"a trigger's table renamed": {
			keylessTable + "; CREATE TABLE log (s text); " + fillLog, "RENAME TABLE log TO away", "RENAME TABLE away TO log",
			[]string{"doesn't exist"},
		},
		"table full": {
			keylessTable + "; SET max_heap_table_size = 16384; CREATE TABLE log (s char(255)) ENGINE = MEMORY",
			fillLog, "DROP TRIGGER note", []string{"is full"},
		},
		"auto-increment exhausted": {
			"CREATE TABLE t (serial_no tinyint AUTO_INCREMENT PRIMARY KEY, id int)", "ALTER TABLE t AUTO_INCREMENT = 120",
			"ALTER TABLE t MODIFY serial_no bigint AUTO_INCREMENT", []string{"auto-increment", "serial_no"},
		},
		"error table renamed": {keylessTable, "RENAME TABLE errors TO away", "RENAME TABLE away TO errors",
			[]string{"error table"}},
	} {
		for _, server := range testenv.MySQLFamily(t) {
			t.Run(name+"/"+server.Name, func(t *testing.T) {
				t.Parallel()
				p := newPipeline(t, e2e.Options{SQL: server}, strings.Split(c.table, "; ")...)
				p.endure(func() { p.Exec(c.begin) }, func() { p.Exec(c.end) }, c.causes...)
			})
		}
	}
}

func TestARevokedPrivilegeIsWaitedOut(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{}, keylessTable)
	p.WriteJob(e2e.Job{})
	p.Run("run").Expect(0)
	p.useOwnUser()
	for _, table := range p.Tables() {
		p.Exec(fmt.Sprintf("GRANT SELECT, INSERT, UPDATE, DELETE ON %s TO %s", table, p.User))
	}
	p.endure(func() { p.Exec("REVOKE INSERT ON t FROM " + p.User) }, func() { p.Exec("GRANT INSERT ON t TO " + p.User) },
		"INSERT command denied")
}

func TestAUserWhoMayOnlyInsertStopsAtItsLimit(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{}, "CREATE TABLE t (id int PRIMARY KEY)")
	p.WriteJob(e2e.Job{})
	p.Run("run").Expect(0)
	p.useOwnUser()
	for _, table := range p.Tables() {
		rights := "SELECT, INSERT, UPDATE, DELETE"
		if table == "t" {
			rights = "INSERT"
		}
		p.Exec(fmt.Sprintf("GRANT %s ON %s TO %s", rights, table, p.User))
	}
	p.WriteJob(e2e.Job{Env: "error_handler.max_error_records = 1", Sink: "table = t, batch_size = 10"})
	p.feed(50)
	p.feedBad(3)
	p.Run("run").Expect(3, "max_error_records")
	e2e.Equal(t, "letters", len(p.Queue()), 1)
}

func TestALockTimeoutIsWaitedOut(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{}, "CREATE TABLE t (id int PRIMARY KEY)")
	var release func()
	p.endure(func() { _, release = p.hold("INSERT INTO t VALUES (50)") }, func() { release() }, "Lock wait timeout")
}

func TestTheVictimOfADeadlockTriesAgain(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{}, "CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE ballast (id int)")
	p.WriteJob(e2e.Job{Streaming: true})
	member := p.start()
	// The server sacrifices the smaller transaction.
	more, release := p.hold("INSERT INTO ballast VALUES (1)"+strings.Repeat(", (1)", 2000), "INSERT INTO t VALUES (2)")
	p.Produce("[" + strings.Join(p.nextRows(3), ",") + "]")
	e2e.Eventually(t, "the member to wait for the lock", func() bool {
		return len(
			p.Rows(
				"SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT INTO `t`%' AND time > 0",
			),
		) > 0
	})
	more("INSERT INTO t VALUES (1)")
	p.awaitLog(member, "Deadlock")
	release()
	p.finish(member)
}

// closeConnections ends the job's sessions from the server's side.
func (p *pipeline) closeConnections() {
	p.t.Helper()
	sessions := p.Rows("SELECT id FROM information_schema.processlist WHERE user = ?", p.User)
	if len(sessions) == 0 {
		p.t.Fatal("the job has no connection")
	}
	for _, id := range sessions {
		_, _ = p.DB.ExecContext(p.t.Context(), "KILL "+id) // it may have ended meanwhile
	}
}

func (p *pipeline) useOrdinaryUser() {
	p.useOwnUser()
	p.Exec(fmt.Sprintf("GRANT ALL ON %s.* TO %s", p.Database.Name, p.User))
}

func TestIdleConnectionsMayBeClosed(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{}, keylessTable)
	p.useOrdinaryUser()
	p.WriteJob(e2e.Job{Streaming: true})
	member := p.start()
	for range 3 {
		p.feed(10)
		p.awaitCaughtUp()
		p.closeConnections()
	}
	p.feed(10)
	p.finish(member)
}

func TestASilentConnectionIsReplacedWhateverTheTimeout(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{}, keylessTable)
	proxy := p.throughProxy()
	p.WriteJob(e2e.Job{Streaming: true, Env: "outage_timeout = 8s, parallelism = 1"})
	member := p.start()
	p.awaitOwners(1)
	proxy.Silence()
	p.feed(10)
	p.finish(member)
}

func TestRowsThatAreSlowGoInSmallerTransactions(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{}, keylessTable, "CREATE TRIGGER heavy BEFORE INSERT ON t FOR EACH ROW DO SLEEP(0.05)")
	p.WriteJob(e2e.Job{Env: "outage_timeout = 10s"})
	p.Produce("[" + strings.Join(p.nextRows(220), ",") + "]")
	p.Run("run").Expect(0, "no answer within")
	p.expectEveryRowOnce()
}

func TestAnOutageThatLastsIsExit1WithItsCause(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{}, keylessTable)
	p.WriteJob(e2e.Job{Streaming: true, Env: "outage_timeout = 3s"})
	member := p.start()
	p.Exec("RENAME TABLE t TO away")
	p.feed(10)
	member.Wait().Expect(1, "outage_timeout (3s)", "write to t", "exist")
	e2e.Equal(t, "the ledger", p.Status().Ledger, e2e.Ledger{})

	p.Exec("RENAME TABLE away TO t")
	p.finish(p.start())
}

func TestStatusSaysSinceWhenTheJobsOwnDatabaseFails(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 2
		p := newPipeline(t, o, keylessTable)
		proxy := p.throughProxy()
		p.WriteJob(e2e.Job{Streaming: true})
		member := p.start()
		// The second outage must not show the time of the first.
		for range 2 {
			p.feed(3)
			p.awaitCaughtUp()
			began := time.Now().Truncate(time.Second)
			proxy.Refuse(true)
			var outage e2e.Outage
			e2e.Eventually(t, "the start of the outage", func() bool {
				outage = p.awaitStall("connect to").Outages[0]
				return !outage.Since.IsZero()
			})
			if outage.Since.Before(began) || outage.Since.After(time.Now()) {
				t.Errorf("an outage that began at %s is shown as %+v", began, outage)
			}

			p.feed(7)
			e2e.Eventually(t, "the outage to grow older", func() bool { return time.Since(outage.Since) > 3*time.Second })
			status := p.Status()
			e2e.EqualList(t, "the outages", status.Outages, outage)
			e2e.Equal(t, "the lag", *status.Lag, 7)
			p.Run("status").Expect(0, proxy.Address(), "since "+outage.Since.Format("2006-01-02 15:04:05 UTC"),
				"keeps retrying, and nothing is lost", "messages are waiting")

			proxy.Refuse(false)
			e2e.Eventually(t, "the group to forget the outage", func() bool {
				held, err := p.Admin.FetchOffsets(t.Context(), p.Group)
				return err == nil && !slices.ContainsFunc(held.Sorted(),
					func(o kadm.OffsetResponse) bool { return strings.Contains(o.Metadata, "@") })
			})
		}
		p.finish(member)
	})
}

func TestADatabaseThatFailsInTheMiddleOfAStatus(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{SQL: testenv.PostgresServer(t)}, keylessTable)
	p.WriteJob(e2e.Job{Streaming: true})
	member := p.start()
	p.feed(3)
	p.awaitCaughtUp()
	// The samples are read before this table, and one that is a second old gives a speed.
	p.Exec("UPDATE spillway_samples SET taken_at = taken_at - 5000")
	_, release := p.hold("LOCK TABLE spillway_verifications")
	status := p.awaitStall("waiting for the database")
	e2e.Equal(t, "the lag", *status.Lag, 0)
	e2e.Equal(t, "partitions from a reading that has failed", len(status.Partitions), 0)
	release()
	p.finish(member)
}

func TestServersThatGoAway(t *testing.T) {
	t.Parallel()
	servers := faults.StartServers(t, "kafka", "mysql", "redis")
	newPrivate := func(t *testing.T, table string) *pipeline {
		return newPipeline(t, e2e.Options{
			Kafka: servers.Address("kafka"),
			Redis: servers.Address("redis"),
			SQL:   testenv.Server{Name: "mysql", URL: servers.Address("mysql")},
		}, table)
	}
	t.Run("database restart", func(t *testing.T) {
		newPrivate(t, keylessTable).endure(func() { servers.Stop("mysql") }, func() { servers.Start("mysql") },
			"connection refused")
	})
	t.Run("read-only database", func(t *testing.T) {
		p := newPrivate(t, keylessTable)
		p.endure(func() { p.Exec("SET GLOBAL super_read_only = ON") }, func() { p.Exec("SET GLOBAL read_only = OFF") },
			"read-only")
	})
	// Sessions that began read-only stay so, like those to a former primary. Only a new one can write.
	t.Run("failover", func(t *testing.T) {
		p := newPrivate(t, keylessTable)
		p.useOrdinaryUser()
		p.endure(func() { p.Exec("SET GLOBAL transaction_read_only = ON"); p.closeConnections() },
			func() { p.Exec("SET GLOBAL transaction_read_only = OFF") }, "READ ONLY")
	})
	t.Run("a message larger than a packet", func(t *testing.T) {
		p := newPrivate(t, "CREATE TABLE t (id int, s longtext)")
		p.Exec("SET GLOBAL max_allowed_packet = 65536")
		defer p.Exec("SET GLOBAL max_allowed_packet = DEFAULT")
		testMessageLargerThanAPacket(p)
	})
	t.Run("Redis down, then back empty", func(t *testing.T) { testRedisDown(newPrivate(t, keylessTable), servers) })
	t.Run("broker restart", func(t *testing.T) {
		p := newPrivate(t, keylessTable)
		p.WriteJob(e2e.Job{Streaming: true})
		member := p.start()
		p.feed(1000)
		p.feedBad(3)
		servers.Kill("kafka")
		p.awaitStall("reach Kafka")
		servers.Start("kafka")
		e2e.Eventually(t, "the test's own connections", func() bool {
			_, err := p.Admin.FetchOffsets(t.Context(), p.Group)
			return err == nil
		})
		p.feed(1000)
		p.feedBad(3)
		p.finish(member)
	})
}

func testRedisDown(p *pipeline, servers *faults.Servers) {
	p.WriteJob(e2e.Job{Streaming: true, Env: "error_handler { max_error_records = 5 }"})
	member := p.start()
	p.feedBad(2)
	p.awaitCaughtUp()

	servers.Kill("redis")
	p.feed(100)
	p.awaitCaughtUp()
	p.feedBad(1)
	e2e.Equal(p.t, "rows rejected without Redis", p.awaitStall("redis at").Rejected, 2)
	servers.Start("redis")
	p.awaitCaughtUp()

	address, err := url.Parse(p.Redis)
	must(p.t, err)
	client := redis.NewClient(&redis.Options{Addr: address.Host})
	defer client.Close()
	must(p.t, client.FlushAll(p.t.Context()).Err())
	p.feedBad(10)
	member.Wait().Expect(3, "max_error_records")
	p.bad = 5
	p.expectEveryRowOnce()
}

func TestSickPostgresTablesAreWaitedOut(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ table, begin, end, cause string }{
		"table renamed": {keylessTable, "ALTER TABLE t RENAME TO away", "ALTER TABLE away RENAME TO t", "does not exist"},
		"sequence exhausted": {
			"CREATE TABLE t (serial_no serial, id int)", "ALTER SEQUENCE t_serial_no_seq MAXVALUE 10", "ALTER SEQUENCE " +
				"t_serial_no_seq NO MAXVALUE", "2200H",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, e2e.Options{SQL: testenv.PostgresServer(t)}, c.table)
			p.endure(func() { p.Exec(c.begin) }, func() { p.Exec(c.end) }, c.cause)
		})
	}
}

// A member that freezes while it sends a COPY is not idle, so no timeout of the server's frees its locks.
func TestASessionFrozenInACopyIsEnded(t *testing.T) {
	t.Parallel()
	const copyIn = "COPY t FROM STDIN"
	for name, freeze := range map[string]func(*testing.T, *pgconn.PgConn){
		"while it sends": func(t *testing.T, conn *pgconn.PgConn) {
			silence, thaw := io.Pipe()
			t.Cleanup(func() { _ = thaw.Close() })
			go func() { _, _ = conn.CopyFrom(t.Context(), silence, copyIn) }()
		},
		"after a refusal": func(t *testing.T, conn *pgconn.PgConn) {
			must(t, conn.Exec(t.Context(), "SET LOCAL idle_in_transaction_session_timeout = '15s'; SAVEPOINT load").Close())
			if _, err := conn.CopyFrom(t.Context(), strings.NewReader(strings.Repeat("bad\n", 1<<18)), copyIn); err == nil {
				t.Fatal("the rows were taken")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, e2e.Options{SQL: testenv.PostgresServer(t)}, keylessTable)
			p.WriteJob(e2e.Job{})
			p.Run("run").Expect(0)
			frozen, err := pgconn.Connect(t.Context(), p.Server.URL+"/"+p.Database.Name+"?application_name=spillway")
			must(t, err)
			must(
				t,
				frozen.Exec(t.Context(), "BEGIN; UPDATE spillway_positions SET at_end = 0; INSERT INTO t VALUES (-1)").Close(),
			)
			freeze(t, frozen)
			p.feed(5)
			p.Run("run").Expect(0, "lock timeout")
			p.expectEveryRowOnce()
		})
	}
}

func TestAllOrNothingLeavesNothingOfAKilledRun(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, e2e.Options{Partitions: 2}, keylessTable)
	p.WriteJob(e2e.Job{Sink: "table = t, commit = ALL_OR_NOTHING, batch_size = 10"})
	p.feed(100)
	p.feedBad(1)
	trap := faults.NewTrap(t)
	trap.Set(step.PositionSaved, syscall.SIGKILL)
	p.StartMember(trap.Env()).Wait().Expect(-1)
	e2e.Equal(t, "rows", p.Count("t"), 0)
	p.Run("run").Expect(0)
	p.finish()
}
