package inspect

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spillway/spillway/internal/store"
)

func TestAStatusOfManyTablesAndPartitionsStaysShort(t *testing.T) {
	var everywhere []store.NextOffset
	for partition := range int32(64) {
		everywhere = append(everywhere, store.NextOffset{Topic: "shop", Partition: partition, Offset: 1000})
	}
	first := time.Date(2026, time.March, 2, 9, 0, 0, 0, time.UTC)
	var s Status
	for i := range 300 {
		at := first.Add(time.Duration(i) * time.Minute)
		s.Verifications = append(s.Verifications, store.Verification{Table: fmt.Sprint("t", i), At: at, UpTo: everywhere})
		s.FilterCounts = append(s.FilterCounts, store.FilterCount{Reason: fmt.Sprint("reason ", i), Rows: 2})
	}
	s.Verifications[299].Differences = 7
	s.Verifications[0].UpTo = []store.NextOffset{
		{Topic: "a", Offset: 5}, {Topic: "a", Partition: 1, Offset: 6}, {Topic: "b", Offset: 7},
	}
	var printed strings.Builder
	s.Print(&printed)
	if lines := strings.Count(printed.String(), "\n"); lines > 30 {
		t.Errorf("the status has %d lines", lines)
	}
	words := strings.Join(strings.Fields(printed.String()), " ")
	for _, want := range []string{
		"UP TO t299 2026-03-02T13:59:00Z 7 0 64 partitions",
		"t0 2026-03-02T09:00:00Z 0 0 a 0:5 1:6, b 0:7",
		"(290 more) 2026-03-02T09:09:00Z or later 0",
		"2 reason 9 580 other reasons",
	} {
		if !strings.Contains(words, want) {
			t.Errorf("the status lacks %q:\n%s", want, &printed)
		}
	}
}
