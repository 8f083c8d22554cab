package spool_test

import (
	"cmp"
	"math"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/integration/testkit/proptest"
	"github.com/spillway/spillway/internal/audit/spool"
)

func TestMain(m *testing.M) { proptest.Main(m, 100) }

func TestRecordsComeBackInStableOrder(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	rapid.Check(t, func(t *rapid.T) {
		type record struct {
			key   spool.Key
			value string
		}
		s := spool.Spool{RunBytes: rapid.IntRange(1, 2000).Draw(t, "run")}
		defer s.Close()
		part := rapid.SampledFrom([]uint64{0, 1, 302, 4095, 4096, 1 << 50, math.MaxUint64})
		var want []record
		w := s.NewWriter()
		for range rapid.IntRange(0, 200).Draw(t, "count") {
			r := record{
				spool.Key{part.Draw(t, "a"), part.Draw(t, "b"), part.Draw(t, "c")},
				rapid.StringN(0, 20, -1).Draw(t, "value"),
			}
			want = append(want, r)
			if err := w.Add(r.key, []byte(r.value)); err != nil {
				t.Fatal(err)
			}
		}
		slices.SortStableFunc(want, func(a, b record) int { return slices.Compare(a.key[:], b.key[:]) })
		var got []record
		err := cmp.Or(w.Flush(), s.Each(func(key spool.Key, value []byte) error {
			got = append(got, record{key, string(value)})
			return nil
		}))
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
		got = nil
		err = s.EachIn(1, func(key spool.Key, value []byte) error {
			got = append(got, record{key, string(value)})
			return nil
		})
		want = slices.DeleteFunc(want, func(r record) bool { return r.key[1]%spool.Parts != 1 })
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("one part has %v, %v; want %v", got, err, want)
		}
		if left, _ := os.ReadDir(folder); len(left) > 0 {
			t.Fatalf("a file with users' rows has a name: %v", left)
		}
	})
}

func TestAnUnsortedSpoolKeepsEveryRecord(t *testing.T) {
	s := spool.Spool{RunBytes: 300, IsUnsorted: true}
	defer s.Close()
	w := s.NewWriter()
	const count = 100
	for i := range uint64(count) {
		if err := w.Add(spool.Key{0, count - i}, []byte{byte(count - i)}); err != nil {
			t.Fatal(err)
		}
	}
	seen := map[uint64]bool{}
	err := cmp.Or(w.Flush(), s.Each(func(key spool.Key, value []byte) error {
		if seen[key[1]] || uint64(value[0]) != key[1] {
			t.Errorf("%v has come back twice, or with the value %v", key, value)
		}
		seen[key[1]] = true
		return nil
	}))
	if err != nil || len(seen) != count {
		t.Errorf("got %d records, %v", len(seen), err)
	}
}
