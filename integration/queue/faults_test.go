//go:build integration

package queue

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/integration/testkit/e2e"
	"github.com/spillway/spillway/integration/testkit/faults"
	"github.com/spillway/spillway/internal/telemetry/step"
)

func longNotes(count int) (messages []string) {
	for id := range count {
		messages = append(messages, note(id, "too long"))
	}
	return messages
}

func expectEachOnce(t *testing.T, s *e2e.Sandbox, rows int) {
	t.Helper()
	e2e.EqualList(t, "rows, and distinct rows", s.Rows("SELECT COUNT(*), COUNT(DISTINCT id) FROM t"),
		fmt.Sprintf("%d|%[1]d", rows))
}

func TestAReplayKilledAtEachStep(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 2
		s := newJob(t, o, e2e.Job{Env: "parallelism = 1", Sink: "table = t, batch_size = 20"}, keylessNotes)
		trap := faults.NewTrap(t)
		consume(s, longNotes(200)...)
		allowLongNotes(s)
		for _, at := range []step.Step{step.ReplayCommitted, step.ReplayLocked, step.ReplayWritten, step.ReplaySettled,
			step.ReplayCommitted} {
			trap.Set(at, syscall.SIGKILL)
			s.StartDLQ([]string{trap.Env()}, "replay", "--yes").Wait().Expect(-1)
			expectEachOnce(t, s, 200-len(s.Queue()))
		}
		e2e.Equal(t, "the last replay", s.Act(0, "replay").Replayed, 160)
		expectEachOnce(t, s, 200)
	})
}

func TestAnInterruptedReplaySaysHowFarItGot(t *testing.T) {
	t.Parallel()
	s := newJob(t, e2e.Options{}, e2e.Job{}, keylessNotes)
	consume(s, longNotes(50)...)
	allowLongNotes(s)
	slow := s.StartDLQ(nil, "replay", "--yes", "--rate", "0.01")
	e2e.Eventually(t, "the first letter", func() bool { return s.Count("t") > 0 })
	slow.Stop(syscall.SIGINT).Expect(0, "1 replayed", "49 to go")
	e2e.EqualList(t, "the activity log", s.Rows("SELECT state, replayed FROM spillway_activity"), "cancelled|1")
}

func TestAReplayWaitsOutAnOutage(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		s := newJob(t, o, e2e.Job{}, keylessNotes)
		trap := faults.NewTrap(t)
		consume(s, longNotes(50)...)
		allowLongNotes(s)
		proxy := faults.NewProxy(t, s.Address)
		s.Address = proxy.Address()
		s.WriteJob(e2e.Job{})
		trap.Set(step.ReplayWritten, syscall.SIGSTOP)
		replay := s.StartDLQ([]string{trap.Env()}, "replay", "--yes")
		e2e.Eventually(t, "the replay to freeze", func() bool { _, sprung := trap.Victim(); return sprung })
		proxy.Cut()
		e2e.Eventually(t, "the replay to end",
			func() bool { _ = syscall.Kill(replay.Pid(), syscall.SIGCONT); return replay.Exited() })
		replay.Wait().Expect(0, "50 replayed, 0 superseded, 0 still failing")
		expectEachOnce(t, s, 50)
		e2e.EqualList(t, "attempts", s.Rows("SELECT DISTINCT attempts FROM spillway_letters"), "2")
	})
}

// race runs two replays while the job takes more messages, and returns how many letters they have replayed.
func race(t *testing.T, s *e2e.Sandbox, produce func()) (replayed int) {
	t.Helper()
	replays := []*e2e.Process{
		s.StartDLQ(nil, "replay", "--yes", "--json", "--rate", "100"),
		s.StartDLQ(nil, "replay", "--yes", "--json", "--rate", "100"),
	}
	for range 2000 {
		produce()
		if replays[0].Exited() && replays[1].Exited() {
			break
		}
	}
	for _, replay := range replays {
		var outcome e2e.Outcome
		replay.Wait().Expect(0).Decode(&outcome)
		replayed += outcome.Replayed
	}
	awaitCaughtUp(t, s)
	return replayed
}

func awaitCaughtUp(t *testing.T, s *e2e.Sandbox) {
	t.Helper()
	e2e.Eventually(t, "the job to catch up", func() bool { return slices.Equal(s.Committed(), s.Ends(s.Name)) })
}

func TestTwoReplaysAndTheJobRepeatNothing(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		o.Partitions = 2
		s := newJob(t, o, e2e.Job{Streaming: true}, keylessNotes)
		member := s.StartMember()
		rows := 300
		s.Produce(longNotes(rows)...)
		awaitCaughtUp(t, s)
		allowLongNotes(s)
		replayed := race(t, s, func() {
			s.Produce(note(rows, "ok"), note(rows+1, "ok"))
			rows += 2
		})
		member.Stop(syscall.SIGTERM).Expect(0)
		e2e.Equal(t, "letters replayed by the two", replayed, 300)
		expectEachOnce(t, s, rows)
	})
}

// Whatever the order of the race, each key must end with the last value that its partition has for it.
func TestTwoReplaysAndTheJobOverwriteNothingNewer(t *testing.T) {
	t.Parallel()
	e2e.OnServers(t, func(t *testing.T, o e2e.Options) {
		const keys = 1500
		o.Partitions = 2
		s := newJob(t, o, e2e.Job{Streaming: true, Sink: upsert + ", delete_on_tombstone = true"}, keyedNotes)
		random := rand.New(rand.NewPCG(5, 5))
		last := map[int]string{}
		made := 0
		change := func(badShare float64) *kgo.Record {
			made++
			id := random.IntN(keys)
			text := strconv.FormatInt(int64(made), 36)
			if random.Float64() < badShare {
				text += " is too long"
			}
			record := keyed(strconv.Itoa(id), note(id, text))
			record.Partition = int32(id % 2)
			last[id] = text
			if random.IntN(10) == 0 {
				record.Value = nil
				delete(last, id)
			}
			return record
		}
		member := s.StartMember()
		backlog := make([]*kgo.Record, keys)
		for i := range backlog {
			backlog[i] = change(0.7)
		}
		s.ProduceRecords(backlog...)
		awaitCaughtUp(t, s)
		allowLongNotes(s)
		if replayed := race(t, s, func() { s.ProduceRecords(change(0)) }); replayed == 0 {
			t.Error("no letter was replayed")
		}
		member.Stop(syscall.SIGTERM).Expect(0)

		var want []string
		for _, id := range slices.Sorted(maps.Keys(last)) {
			want = append(want, fmt.Sprint(id, "|", last[id]))
		}
		expectRows(t, s, want...)
		e2e.Equal(t, "pending letters", len(s.Queue()), 0)
	})
}

func TestAReplayThatLacksAPrivilegeFailsAtOnce(t *testing.T) {
	t.Parallel()
	e2e.OnEveryServer(t, func(t *testing.T, o e2e.Options) {
		j := e2e.Job{Env: "outage_timeout = forever"}
		s := newJob(t, o, j, keylessNotes)
		consume(s, note(1, "too long"))
		s.User = s.Name
		s.Password = "pw" + s.Name
		create := "CREATE USER %s IDENTIFIED BY '%s'"
		everything := s.Database.Name + ".*"
		drop := "DROP USER " + s.User
		if o.SQL.IsPostgres() {
			create = "CREATE USER %s PASSWORD '%s'"
			everything = "ALL TABLES IN SCHEMA public"
			drop = "DROP OWNED BY " + s.User + "; " + drop
		}
		s.Exec(fmt.Sprintf(create, s.User, s.Password))
		defer s.Exec(drop)
		s.Exec("GRANT SELECT, INSERT ON "+everything+" TO "+s.User, "GRANT UPDATE ON spillway_activity TO "+s.User)
		s.WriteJob(j)
		s.DLQ("export").Expect(0, "too long")
		s.DLQ("replay", "--yes", "--set", "note=cut").Expect(1, "denied")
		expectRows(t, s)
	})
}
