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
		if rapid.Bool().Draw(t, "background") {
			w = s.NewBackgroundWriter()
		}
		for range rapid.IntRange(0, 200).Draw(t, "count") {
			r := record{spool.Key{part.Draw(t, "a"), part.Draw(t, "b"), part.Draw(t, "c")}, rapid.StringN(0, 20, -1).Draw(t, "value")}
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
