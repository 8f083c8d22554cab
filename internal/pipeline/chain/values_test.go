package chain

import (
	"context"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

// branching passes its input or not, then adds rows. It rejects a number that ends in 9, once it has emitted them.
type branching struct {
	passes bool
	adds   int64
}

func (b branching) of(n int64) (made []int64, rejected bool) {
	if b.passes {
		made = append(made, n)
	}
	for i := range b.adds {
		made = append(made, 7*n+i+1)
	}
	return made, b.adds > 1 && n%10 == 9
}

func (b branching) Bind(schema *row.Schema) (transforms.Step, error) {
	return transforms.Step{Output: schema, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		made, rejected := b.of(in.Values[0].Int())
		if b.passes {
			out.Pass()
			made = made[1:]
		}
		for _, n := range made {
			values := out.Add().Values
			for i := range values {
				if values[i].Kind() != row.Absent {
					panic("a new row has a value")
				}
				values[i] = row.IntValue(n)
			}
		}
		if rejected {
			return row.Reject(row.RuleError, "", "ends in 9")
		}
		return nil
	}}, nil
}

// reaching is what the sinks get of a number, worked out with no runner.
func reaching(links []Link, sinks [][]int, source int64) (reached []int64) {
	streams := [][]int64{{source}}
	for _, link := range links {
		var stream []int64
		for _, input := range link.Inputs {
			for _, n := range streams[input] {
				made, rejected := link.Transform.(branching).of(n)
				if rejected {
					return nil
				}
				stream = append(stream, made...)
			}
		}
		streams = append(streams, stream)
	}
	for _, input := range slices.Concat(sinks...) {
		reached = append(reached, streams[input]...)
	}
	return reached
}

func TestRowsThatReachASinkOutliveLaterOnes(t *testing.T) {
	streamsUpTo := func(last int) *rapid.Generator[[]int] {
		return rapid.SliceOfNDistinct(rapid.IntRange(0, last), 1, 2, rapid.ID)
	}
	rapid.Check(t, func(t *rapid.T) {
		links := make([]Link, rapid.IntRange(1, 4).Draw(t, "links"))
		for i := range links {
			links[i].Transform = branching{passes: rapid.Bool().Draw(t, "passes"), adds: rapid.Int64Range(0, 3).Draw(t, "adds")}
			links[i].Inputs = streamsUpTo(i).Draw(t, "inputs")
		}
		sinks := rapid.SliceOfN(streamsUpTo(len(links)), 1, 3).Draw(t, "sinks")
		schema := row.NewSchema(
			make([]row.Field, rapid.SampledFrom([]int{1, 9, blockValues/2 + 1, blockValues + 1}).Draw(t, "width"))...)
		rowOf := func(n int64) []row.Value { return slices.Repeat([]row.Value{row.IntValue(n)}, schema.Len()) }

		runner := New(links)
		var out []Output
		var want []int64
		for _, n := range rapid.SliceOfN(rapid.Int64Range(0, 30), 2, 5).Draw(t, "sources") {
			var failure *StepRejection
			out, failure = runner.Route(t.Context(), row.Row{Schema: schema, Values: rowOf(n)}, sinks, out)
			if failure != nil && failure.Bug != nil {
				t.Fatal(failure.Bug)
			}
			want = append(want, reaching(links, sinks, n)...)
		}
		if !slices.EqualFunc(out, want, func(got Output, n int64) bool { return slices.Equal(got.Values, rowOf(n)) }) {
			t.Fatalf("the %d rows are not those of %v", len(out), want)
		}
	})
}

func TestARowIsCopiedOnlyOnceAndOnlyIfALinkMadeIt(t *testing.T) {
	in := number(1)
	out, _ := New(linksOf(pass, countTo)).Route(t.Context(), in, [][]int{{1}, {2}, {2}}, nil)
	if len(out) != 3 || &out[0].Values[0] != &in.Values[0] || &out[1].Values[0] != &out[2].Values[0] {
		t.Errorf("got %v, want the source's own values, then two rows that share theirs", out)
	}
}
