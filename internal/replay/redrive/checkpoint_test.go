package redrive

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/dlq"
)

// partitionModel is a partition of letters, and how often each has been sent.
type partitionModel struct {
	letters  []letter
	sends    []int
	offset   int64
	metadata string
	inexact  bool
}

// run goes as far as an offset, as the product does, and holds the letters for which fails is true.
func (p *partitionModel) run(filter Filter, force bool, stop int, fails func(offset int64) bool) {
	before := parseCheckpoint(p.offset, p.metadata, "id")
	j := (&Redrive{Options: Options{Filter: filter, Force: force},
		partitions: map[int32]partition{0: {checkpoint: before}}}).newJudge()
	tracker := newTracker(before, filter, force)
	for offset := before.first; offset < int64(stop); offset++ {
		e := &entry{offset: offset, letter: &p.letters[offset]}
		j.screen(e)
		if e.outcome == undecided && fails(offset) {
			e.leave(NoDestination, "missing")
		} else if e.outcome == undecided {
			e.outcome = sent
			p.sends[offset]++
		}
		tracker.note(e)
	}
	after := tracker.checkpoint()
	metadata, exact := after.metadata("id")
	p.offset = after.first
	p.metadata = metadata
	p.inexact = p.inexact || !exact
}

func newPartitionModel(size int, fill func(offset int, l *letter)) *partitionModel {
	p := &partitionModel{letters: make([]letter, size), sends: make([]int, size)}
	for i := range p.letters {
		p.letters[i].id = fmt.Sprint(i)
		fill(i, &p.letters[i])
	}
	return p
}

func never(int64) bool { return false }

func TestAnyRunsSendEachLetterOnceInTheEnd(t *testing.T) {
	code := rapid.SampledFrom([]string{"A", "B", "C"})
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(0, 30).Draw(t, "size")
		p := newPartitionModel(size, func(_ int, l *letter) {
			l.code = code.Draw(t, "code")
			l.rows = rapid.IntRange(1, 2).Draw(t, "rows")
		})
		for range rapid.IntRange(0, 8).Draw(t, "runs") {
			p.run(Filter{Criteria: dlq.Criteria{Codes: rapid.SliceOfN(code, 0, 2).Draw(t, "codes")}},
				rapid.Bool().Draw(t, "force"), rapid.IntRange(0, size).Draw(t, "stop"),
				func(int64) bool { return rapid.Bool().Draw(t, "fails") })
		}
		p.run(Filter{}, true, size, never)
		for offset, sends := range p.sends {
			if sends != 1 {
				t.Fatalf("offset %d was sent %d times", offset, sends)
			}
		}
		if p.offset != int64(size) {
			t.Fatalf("the group's offset is %d of %d", p.offset, size)
		}
	})
}

func TestTooMuchToRememberRepeatsLettersAndLosesNone(t *testing.T) {
	const size = 10000
	for name, runs := range map[string]func(*partitionModel){
		"scattered refusals": func(p *partitionModel) {
			p.run(Filter{}, false, size, func(offset int64) bool { return offset%3 == 0 })
		},
		"many filters": func(p *partitionModel) {
			for id := 1; id < 300; id++ {
				p.run(Filter{Criteria: dlq.Criteria{IDs: []string{fmt.Sprint(id)}}}, false, 300, never)
			}
		},
	} {
		p := newPartitionModel(size, func(int, *letter) {})
		runs(p)
		if !p.inexact || len(p.metadata) > largestMetadata {
			t.Errorf("%s: inexact is %t, with %d bytes", name, p.inexact, len(p.metadata))
		}
		p.run(Filter{}, false, size, never)
		for offset, sends := range p.sends {
			if sends == 0 {
				t.Fatalf("%s: offset %d was never sent", name, offset)
			}
		}
	}
}

func TestOffsetsThatOthersStored(t *testing.T) {
	ours, _ := checkpoint{first: 7, sweeps: []sweep{{End: 9}}}.metadata("old")
	if m := parseCheckpoint(7, ours, "new"); m.first != 0 || m.sweeps != nil {
		t.Errorf("from an earlier topic of the name: %+v", m)
	}
	if m := parseCheckpoint(7, "consumer-1", "new"); m.first != 7 || m.sweeps != nil {
		t.Errorf("from another tool: %+v", m)
	}
}
