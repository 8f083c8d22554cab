package dlq

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/internal/kafka"
	"github.com/spillway/spillway/row"
)

func TestAPageHoldsWholeBatchesAndEachBatchSpansItsLetters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var letters []*Letter
		for range rapid.IntRange(1, 8).Draw(t, "runs") {
			like := Letter{
				Rejection: Rejection{Stage: row.Stage(rapid.IntRange(0, 2).Draw(t, "stage"))},
				Partition: kafka.Partition{Number: rapid.Int32Range(0, 1).Draw(t, "partition")},
				Original:  &Original{Value: make([]byte, rapid.SampledFrom([]int{0, 5000, pageBytes}).Draw(t, "size"))},
				Size:      MaxInline + 1,
			}
			for range rapid.IntRange(1, 700).Draw(t, "letters") {
				l := like
				l.ID = fmt.Sprintf("%d-%d", l.Partition.Number, len(letters))
				letters = append(letters, &l)
			}
		}
		batches, refs := pack(letters, [row.Stages]Destinations{row.Source: ToTopic, row.Sink: Everywhere})
		left := map[int64]*OutboxBatch{}
		for _, p := range batches {
			left[p.Number] = p
		}
		for _, l := range letters {
			p := left[l.OutboxBatch]
			if (p == nil) != (l.Stage == row.Transform) ||
				p != nil && (p.Stage != l.Stage || p.Partition != l.Partition || l.ID < p.FirstID || l.ID > p.LastID) {
				t.Fatalf("letter %s of %s is in the batch %+v", l.ID, l.Stage, p)
			}
		}
		for stage := range row.Stage(row.Stages) {
			box := &outbox{}
			for _, ref := range refs {
				if ref.Stage == stage {
					box.queue = append(box.queue, ref)
				}
			}
			for page := box.nextPage(); len(page) > 0; page = box.nextPage() {
				counts := map[int64]int{}
				for _, ref := range page {
					counts[ref.Batch]++
				}
				for number, count := range counts {
					if count != left[number].Letters {
						t.Fatalf("a page has %d letters of the batch %+v", count, left[number])
					}
					delete(left, number)
				}
				box.queue = box.queue[len(page):]
			}
		}
		if len(left) > 0 {
			t.Fatalf("%d batches were in no page", len(left))
		}
	})
}
