package offsets

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spillway/spillway/internal/kafka"
)

// NoEpoch is the leader epoch of a broker or a message format that has none.
const NoEpoch = -1

// maxEpochs bounds a history. Only elections that are followed by messages add to it.
const maxEpochs = 16

// Epochs says under which of a partition's leaders its offsets were read, oldest first. Two logs that have the
// same epoch at an offset are the same up to there. A value is never changed, so copies may share it.
type Epochs []epochStart

type epochStart struct {
	epoch  int32
	offset int64
}

// EpochsAt returns the history of a reader that has read nothing, and whose offset was in the log under a leader.
func EpochsAt(epoch int32, offset int64) Epochs { return Epochs(nil).With(epoch, offset) }

// Last returns the newest epoch, or NoEpoch.
func (e Epochs) Last() int32 {
	if len(e) == 0 {
		return NoEpoch
	}
	return e[len(e)-1].epoch
}

// With returns the history in which the offsets from one on have an epoch.
func (e Epochs) With(epoch int32, offset int64) Epochs {
	if epoch < 0 {
		return nil
	}
	e = e.upTo(epoch)
	if e.Last() == epoch {
		return e
	}
	kept := e[max(len(e)+1-maxEpochs, 0):]
	return append(slices.Clip(kept), epochStart{epoch: epoch, offset: offset})
}

// upTo leaves out the epochs after one.
func (e Epochs) upTo(epoch int32) Epochs {
	for e.Last() > epoch {
		e = e[:len(e)-1]
	}
	return e
}

// commonEnd returns up to where a leader's log is the one that was read, at most as far as that was read.
func (e Epochs) commonEnd(reached int64, ask func(epoch int32) (kafka.EpochEnd, error)) (int64, error) {
	for len(e) > 0 {
		end, err := ask(e.Last())
		if err != nil || end.Epoch < 0 || end.Offset < 0 {
			return reached, err
		}
		reached = min(reached, end.Offset)
		if end.Epoch >= e.Last() {
			break
		}
		// The leader never had our newest epochs. Its log may be longer than ours in an earlier one, or have one that
		// we lack.
		shared := e.upTo(end.Epoch)
		reached = min(reached, e[len(shared)].offset)
		e = shared
	}
	return reached, nil
}

// rewound returns the history of a reader that has gone back to an offset in the log of a leader.
func (e Epochs) rewound(leader int32, offset int64) Epochs {
	for len(e) > 0 && e[len(e)-1].offset >= offset {
		e = e[:len(e)-1]
	}
	return e.With(leader, offset)
}

// String returns the stored form, such as "0:0 3:1500".
func (e Epochs) String() string {
	words := make([]string, len(e))
	for i, start := range e {
		words[i] = fmt.Sprintf("%d:%d", start.epoch, start.offset)
	}
	return strings.Join(words, " ")
}

// ParseEpochs reads what String returns.
func ParseEpochs(text string) (Epochs, error) {
	var e Epochs
	for word := range strings.FieldsSeq(text) {
		var start epochStart
		if _, err := fmt.Sscanf(word, "%d:%d", &start.epoch, &start.offset); err != nil {
			return nil, fmt.Errorf("read the leader epochs %q in spillway_positions: %w", text, err)
		}
		e = append(e, start)
	}
	return e, nil
}
