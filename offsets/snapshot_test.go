package offsets_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spillway/spillway/internal/db"
	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/offsets"
	"github.com/spillway/spillway/row"
)

// memoryStore is an offsets.Store with no database.
type memoryStore struct {
	job       offsets.Job
	positions []offsets.Position
	last      offsets.Setup
}

func (s memoryStore) Identity() offsets.Job { return s.job }

func (s memoryStore) Positions(context.Context, db.Querier) ([]offsets.Position, error) {
	return s.positions, nil
}

func (s memoryStore) LastSetup(context.Context, db.Querier) (offsets.Setup, error) {
	return s.last, nil
}

func (memoryStore) Members(context.Context, db.Querier) ([]offsets.Member, error) { return nil, nil }

func (memoryStore) PreparedTableNames(context.Context, db.Querier) ([]row.TableName, error) {
	return nil, nil
}

var (
	partition = kafka.Partition{Topic: "in"}
	job       = offsets.Job{Name: "orders", UID: "uid", Generation: 2, Recovery: 1000}
	epoch     = time.Now().Truncate(time.Second)
)

// broker has one partition that holds the offsets 2 to 9. The message at offset n is from n seconds after epoch.
type broker struct {
	t      *testing.T
	client *kgo.Client
}

func newBroker(t *testing.T) broker {
	t.Helper()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, partition.Topic))
	must(t, err)
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ProducerLinger(0))
	must(t, err)
	t.Cleanup(client.Close)
	for n := range 10 {
		record := &kgo.Record{Topic: partition.Topic, Timestamp: epoch.Add(time.Duration(n) * time.Second)}
		must(t, client.ProduceSync(t.Context(), record).FirstErr())
	}
	_, err = kadm.NewClient(client).DeleteRecords(t.Context(), offsetsAt(2))
	must(t, err)
	return broker{t: t, client: client}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func offsetsAt(offset int64) (at kadm.Offsets) {
	at.AddOffset(partition.Topic, partition.Number, offset, offsets.NoEpoch)
	return at
}

func (b broker) group(of offsets.Job) *offsets.Group {
	return offsets.NewGroup(b.client, kafka.Config{Group: "group"}, memoryStore{job: of})
}

// commit is a job's commit, or another tool's if the job is nil.
type commit struct {
	by     *offsets.Job
	offset int64
}

// snapshotAfter makes a commit unless that is nil, and returns what job then sees.
func (b broker) snapshotAfter(c *commit) *offsets.KafkaSnapshot {
	ctx := b.t.Context()
	switch {
	case c == nil:
	case c.by == nil:
		must(b.t, kadm.NewClient(b.client).CommitAllOffsets(ctx, "group", offsetsAt(c.offset)))
	default:
		outsideTheGroup := func() (string, int32) { return "", -1 }
		marks := map[kafka.Partition]offsets.Mark{partition: {Offset: c.offset}}
		must(b.t, b.group(*c.by).Commit(ctx, outsideTheGroup, marks))
	}
	snapshot, err := b.group(job).Snapshot(ctx, []string{partition.Topic})
	must(b.t, err)
	return snapshot
}

// expectError expects a permanent error with some words, or no error if there are none.
func expectError(t *testing.T, err error, words string) {
	t.Helper()
	if words == "" {
		must(t, err)
	} else if err == nil || !retry.IsPermanent(err) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want a permanent error with %q", err, words)
	}
}

func TestWhereANewPositionStarts(t *testing.T) {
	fromGroup := offsets.Start{Mode: offsets.StartGroupOffsets}
	latest := offsets.Start{Mode: offsets.StartLatest}
	at := func(p kafka.Partition, offset int64) offsets.Start {
		return offsets.Start{Mode: offsets.StartSpecific, Offsets: map[kafka.Partition]int64{p: offset}}
	}
	for name, c := range map[string]struct {
		start        offsets.Start
		commit       *commit
		whileRunning bool
		want         int64
		refusal      string
	}{
		"earliest": {start: offsets.Start{Mode: offsets.StartEarliest}, commit: &commit{offset: 5},
			want: 2},
		"latest":                     {start: latest, want: 10},
		"latest, in a new partition": {start: latest, whileRunning: true, want: 2},
		"a time": {start: offsets.Start{Mode: offsets.StartTimestamp,
			Timestamp: epoch.Add(7 * time.Second)}, want: 7},
		"a time after the end": {start: offsets.Start{Mode: offsets.StartTimestamp, Timestamp: epoch.Add(time.Hour)},
			want: 10},
		"an offset":                   {start: at(partition, 4), want: 4},
		"a deleted offset":            {start: at(partition, 1), refusal: "its log holds 2 to 10"},
		"a partition that is missing": {start: at(kafka.Partition{Topic: "in", Number: 3}, 0), refusal: "no such partition"},
		"an empty group":              {start: fromGroup, want: 2},
		"another consumer's offset":   {start: fromGroup, commit: &commit{offset: 5}, want: 5},
		"our offset with no position": {start: fromGroup, commit: &commit{by: &job, offset: 5},
			refusal: "has no position for it"},
	} {
		t.Run(name, func(t *testing.T) {
			startOf := func(string) offsets.Start { return c.start }
			positions, err := newBroker(t).snapshotAfter(c.commit).Missing(t.Context(), nil, startOf, !c.whileRunning)
			expectError(t, err, c.refusal)
			if err == nil && (len(positions) != 1 || positions[0].Next.Offset != c.want) {
				t.Errorf("got %+v, want offset %d", positions, c.want)
			}
		})
	}
}

func TestVerifyTellsOutsideChangesFromOurOwnLag(t *testing.T) {
	beforeReset := job
	beforeReset.Generation--
	for name, c := range map[string]struct {
		commit  *commit
		next    int64
		stamped bool
		topicID string
		change  string
	}{
		"the group lags":                {commit: &commit{by: &job, offset: 4}, next: 6, stamped: true},
		"lost commits were deleted too": {commit: &commit{by: &job, offset: 8}, next: 0, change: "cannot be written again"},
		"it is ahead from before reset": {commit: &commit{by: &beforeReset, offset: 8}, next: 6, stamped: true},
		"a tool has moved it":           {commit: &commit{offset: 4}, next: 6, stamped: true, change: "something else moved"},
		"we have yet to take it over":   {commit: &commit{offset: 4}, next: 6},
		"unread messages were deleted":  {next: 0, change: "offsets 0 to 1 were deleted"},
		"the log is too short":          {next: 11, change: "now ends at 10"},
		"the topic was made again":      {next: 6, topicID: "another", change: "deleted and made again"},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := newBroker(t).snapshotAfter(c.commit)
			position := snapshot.Logs[partition].PositionAt(partition, c.next)
			position.Stamped = c.stamped
			if c.topicID != "" {
				position.TopicID = c.topicID
			}
			err := snapshot.Verify(t.Context(), []offsets.Position{position})
			expectError(t, err, c.change)
			if err != nil && !errors.As(err, new(*offsets.OutsideChangeError)) {
				t.Errorf("got %T, want an *OutsideChangeError", err)
			}
		})
	}
}

func TestVerifyFindsLostCommits(t *testing.T) {
	afterReset, recovered, beforeRecovery := job, job, job
	afterReset.Generation++
	recovered.Recovery = job.Recovery + 1
	beforeRecovery.Recovery = job.Recovery - 1
	beforeRecovery.Generation++
	for name, c := range map[string]struct {
		commit commit
		says   string
	}{
		"the group is ahead":          {commit{by: &job, offset: 8}, "lacks offsets 6 to 7"},
		"a reset was lost":            {commit{by: &afterReset, offset: 4}, "lost commits"},
		"a recovery was lost":         {commit{by: &recovered, offset: 6}, "lost commits"},
		"the job has since recovered": {commit{by: &beforeRecovery, offset: 8}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := newBroker(t).snapshotAfter(&c.commit)
			err := snapshot.Verify(t.Context(), []offsets.Position{snapshot.Logs[partition].PositionAt(partition, 6)})
			expectError(t, err, c.says)
			if err != nil && !errors.As(err, new(*offsets.LostCommitsError)) {
				t.Errorf("got %T, want a *LostCommitsError", err)
			}
		})
	}
}

func TestRewindGoesBackToTheEndOfAShorterLog(t *testing.T) {
	snapshot := newBroker(t).snapshotAfter(&commit{by: &job, offset: 12})
	position := snapshot.Logs[partition].PositionAt(partition, 12)
	rewound, truncations, err := snapshot.Rewind(t.Context(), []offsets.Position{position})
	must(t, err)
	want := offsets.Truncation{Partition: partition, From: 10, To: 12}
	if len(truncations) != 1 || truncations[0] != want || rewound[0].Next.Offset != 10 {
		t.Fatalf("got %+v and %+v", rewound, truncations)
	}
	// The group is now ahead of the position, and that must not pass for a restored database.
	must(t, snapshot.Verify(t.Context(), rewound))
}

func TestAListedTopicMustExist(t *testing.T) {
	_, err := offsets.Topics(t.Context(), newBroker(t).client, offsets.Subscription{Topics: []string{"in", "typo"}})
	if !errors.Is(err, offsets.ErrNoTopic) {
		t.Errorf("got %v", err)
	}
}

func TestMembersMustAgreeOnGroupAndDestinations(t *testing.T) {
	ours := offsets.Setup{Group: "g", Destinations: []string{"table a"}}
	rival := func(theirs offsets.Setup) error { return offsets.Rival(ours, offsets.Member{Setup: theirs}) }
	must(t, rival(ours))
	must(t, rival(offsets.Setup{})) // format 1 stored none
	expectError(t, rival(ours.WithDestinations([]string{"table b"})), "writes to table b")
	expectError(t, rival(offsets.Setup{Group: "h", Destinations: ours.Destinations}), "is in group h")
}

func TestANewDestinationLacksWhatWasReadBefore(t *testing.T) {
	store := memoryStore{
		last: offsets.Setup{Group: "g", Destinations: []string{"table a"}},
		positions: []offsets.Position{
			{Partition: partition, Next: offsets.Cursor{Offset: 3}, Ledger: offsets.Ledger{Consumed: 3}},
		},
	}
	same, err := offsets.Omissions(t.Context(), nil, store, []string{"table a"})
	must(t, err)
	added, err := offsets.Omissions(t.Context(), nil, store, []string{"table a", "table b"})
	must(t, err)
	if same != "" || !strings.HasPrefix(added, "table b will not have the messages before offset 3") {
		t.Errorf("got %q and %q", same, added)
	}
}
