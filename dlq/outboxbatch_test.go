package dlq

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/row"
)

func TestAPageHoldsWholeParcelsAndEachParcelSpansItsLetters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var letters []*letter
		for range rapid.IntRange(1, 8).Draw(t, "runs") {
			like := letter{
				storedRejection: storedRejection{stage: row.Stage(rapid.IntRange(0, 2).Draw(t, "stage"))},
				partition:       kafka.Partition{Number: rapid.Int32Range(0, 1).Draw(t, "partition")},
				original:        &original{value: make([]byte, rapid.SampledFrom([]int{0, 5000, pageBytes}).Draw(t, "size"))},
				size:            maxInline + 1,
			}
			for range rapid.IntRange(1, 700).Draw(t, "letters") {
				l := like
				l.id = fmt.Sprintf("%d-%d", l.partition.Number, len(letters))
				letters = append(letters, &l)
			}
		}
		outboxBatches, refs := pack(letters, [row.Stages]destinations{row.Source: toTopic, row.Sink: everywhere})
		left := map[int64]*outboxBatch{}
		for _, p := range outboxBatches {
			left[p.number] = p
		}
		for _, l := range letters {
			p := left[l.outboxBatch]
			if (p == nil) != (l.stage == row.Transform) || p != nil && (p.stage != l.stage || p.partition != l.partition || l.id < p.first || l.id > p.last) {
				t.Fatalf("letter %s of %s is in the parcel %+v", l.id, l.stage, p)
			}
		}
		for stage := range row.Stage(row.Stages) {
			box := &outbox{}
			for _, ref := range refs {
				if ref.stage == stage {
					box.queue = append(box.queue, ref)
				}
			}
			for page := box.nextPage(); len(page) > 0; page = box.nextPage() {
				counts := map[int64]int{}
				for _, ref := range page {
					counts[ref.outboxBatch]++
				}
				for number, count := range counts {
					if count != left[number].letters {
						t.Fatalf("a page has %d letters of the parcel %+v", count, left[number])
					}
					delete(left, number)
				}
				box.queue = box.queue[len(page):]
			}
		}
		if len(left) > 0 {
			t.Fatalf("%d parcels were in no page", len(left))
		}
	})
}
