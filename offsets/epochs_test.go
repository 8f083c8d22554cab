package offsets

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/internal/kafka"
)

// replica is a log, as the leader epoch of each of its offsets.
type replica []int32

// epochEnd answers as a leader does, whose own epoch begins at the end of its log at the latest.
func (r replica) epochEnd(leader, asked int32) kafka.EpochEnd {
	if asked == leader {
		return kafka.EpochEnd{Epoch: asked, Offset: int64(len(r))}
	}
	end, _ := slices.BinarySearch(r, asked+1)
	if end == 0 {
		return kafka.EpochEnd{Epoch: asked}
	}
	return kafka.EpochEnd{Epoch: r[end-1], Offset: int64(end)}
}

func sharedLength(a, b replica) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}

func TestAReaderGoesOnFromWhereTheLogsPart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var replicas [3]replica
		var read replica
		var history Epochs
		for epoch := range int32(maxEpochs - 1) {
			leader := &replicas[rapid.IntRange(0, 2).Draw(t, "leader")]
			*leader = append(*leader, slices.Repeat(replica{epoch}, rapid.IntRange(0, 3).Draw(t, "messages"))...)
			if rapid.Bool().Draw(t, "a follower catches up") {
				replicas[rapid.IntRange(0, 2).Draw(t, "follower")] = slices.Clone(*leader)
			}
			if rapid.Bool().Draw(t, "the reader is stopped") {
				continue
			}
			ask := func(asked int32) (kafka.EpochEnd, error) { return leader.epochEnd(epoch, asked), nil }
			end, err := history.commonEnd(int64(len(read)), ask)
			if want := sharedLength(read, *leader); err != nil || int(end) != want {
				t.Fatalf("read %v as %q, and the log is %v: they part at %d, not %d (%v)", read, history, *leader, want, end, err)
			}
			if int(end) < len(read) {
				read = read[:end]
				history = history.rewound(epoch, end)
			}
			for _, next := range (*leader)[len(read):rapid.IntRange(len(read), len(*leader)).Draw(t, "reads to")] {
				history = history.With(next, int64(len(read)))
				read = append(read, next)
			}
			history, err = ParseEpochs(history.String())
			if err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestAHistoryFitsItsColumn(t *testing.T) {
	var history Epochs
	for epoch := range int32(100) {
		history = history.With(1<<30+epoch, 1<<62+int64(epoch))
	}
	if text := history.String(); len(text) > 512 || history.Last() != 1<<30+99 {
		t.Errorf("the history is %q", text)
	}
}
