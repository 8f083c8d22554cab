package chain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spillway/spillway/row"
	"github.com/spillway/spillway/transforms"
)

var shape = row.NewSchema(row.Field{Name: "n"})

func number(n int64) row.Row {
	return row.Row{Schema: shape, Values: []row.Value{row.IntValue(n)}, Table: "t"}
}

func numbers(rows []row.Row) []int64 {
	var all []int64
	for _, r := range rows {
		all = append(all, r.Values[0].Int())
	}
	return all
}

type binder func(*row.Schema) (transforms.Step, error)

func (b binder) Bind(in *row.Schema) (transforms.Step, error) { return b(in) }

// applier is a transform that keeps its input's shape.
type applier func(n int64, out transforms.Emitter) error

func (a applier) Bind(schema *row.Schema) (transforms.Step, error) {
	return transforms.Step{Output: schema, Apply: func(_ context.Context, in row.Row, out transforms.Emitter) error {
		return a(in.Values[0].Int(), out)
	}}, nil
}

var (
	pass = applier(func(_ int64, out transforms.Emitter) error {
		out.Pass()
		return nil
	})
	// countTo makes the rows 1 to n.
	countTo = applier(func(n int64, out transforms.Emitter) error {
		for i := range n {
			out.Add().Values[0] = row.IntValue(i + 1)
		}
		return nil
	})
)

func linksOf(steps ...transforms.Transform) []Link {
	var links []Link
	for i, step := range steps {
		links = append(links, Link{Name: fmt.Sprint("link", i), Transform: step})
	}
	return links
}

func TestRowsComeOutInOrder(t *testing.T) {
	for _, c := range []struct {
		links []Link
		in    int64
		want  []int64
	}{
		{nil, 3, []int64{-1, 3}},
		{linksOf(countTo, pass), 0, []int64{-1}},
		{linksOf(countTo, pass, countTo), 3, []int64{-1, 1, 1, 2, 1, 2, 3}},
	} {
		out, failure := New(c.links).Run(t.Context(), number(c.in), []row.Row{number(-1)})
		if failure != nil || !slices.Equal(numbers(out), c.want) || out[len(out)-1].Table != "t" {
			t.Errorf("got %v, %v; want %v of table t", out, failure, c.want)
		}
	}
}

func TestEmittedRowsStayValid(t *testing.T) {
	runner := New(linksOf(applier(func(n int64, out transforms.Emitter) error {
		values := out.Add().Values
		if values[0].Kind() != row.Absent || cap(values) != 1 {
			return fmt.Errorf("a new row has %v and room for %d", values, cap(values))
		}
		values[0] = row.IntValue(n)
		return nil
	})))
	var out []row.Row
	var want []int64
	for n := range int64(3 * blockValues) {
		var failure *StepRejection
		out, failure = runner.Run(t.Context(), number(n), out)
		if failure != nil {
			t.Fatal(failure.Bug)
		}
		want = append(want, n)
	}
	if !slices.Equal(numbers(out), want) {
		t.Error("later rows have changed earlier ones")
	}
}

func TestAFailureTakesOutTheWholeSourceRow(t *testing.T) {
	rejection := row.Reject(row.RuleError, "n", "no")
	var none *row.Rejection
	for name, c := range map[string]struct {
		fail  func(out transforms.Emitter) error
		bug   string
		stack bool
	}{
		"rejection":             {fail: func(transforms.Emitter) error { return rejection }},
		"wrapped rejection":     {fail: func(transforms.Emitter) error { return fmt.Errorf("so: %w", rejection) }},
		"other error":           {fail: func(transforms.Emitter) error { return errors.New("broken") }, bug: "broken"},
		"wrapped nil rejection": {fail: func(transforms.Emitter) error { return fmt.Errorf("so: %w", none) }, bug: "so:"},
		"panic": {fail: func(transforms.Emitter) error { panic(rejection) }, bug: "panic: RULE_ERROR",
			stack: true},
		"wrong shape": {bug: "shape", fail: func(out transforms.Emitter) error {
			out.Add().Values = nil
			return nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			runner := New(linksOf(countTo, applier(func(n int64, out transforms.Emitter) error {
				out.Pass()
				if n == 3 {
					return c.fail(out)
				}
				return none
			})))
			out, failure := runner.Run(t.Context(), number(4), []row.Row{number(-1)})
			if failure == nil || failure.Plugin != "link1" || len(out) != 1 {
				t.Fatalf("got %v, %+v", out, failure)
			}
			if (failure.Rejection == nil) == (failure.Bug == nil) || (failure.Bug != nil) != (c.bug != "") ||
				!strings.Contains(fmt.Sprint(failure.Bug), c.bug) || strings.Contains(failure.Stack, "chain_test.go") != c.stack {
				t.Errorf("got %+v", failure)
			}
			out, failure = runner.Run(t.Context(), number(2), nil)
			if failure != nil || !slices.Equal(numbers(out), []int64{1, 2}) {
				t.Errorf("the next row: got %v, %+v", out, failure)
			}
		})
	}
}

func TestFanOutIsBounded(t *testing.T) {
	if out, failure := New(linksOf(countTo, pass)).Run(t.Context(), number(maxFanOut), nil); len(out) != maxFanOut {
		t.Errorf("at the limit: got %d rows, %+v", len(out), failure)
	}
	endless := applier(func(_ int64, out transforms.Emitter) error {
		for {
			out.Pass()
		}
	})
	recovering := applier(func(n int64, out transforms.Emitter) error {
		defer func() { _ = recover() }()
		return endless(n, out)
	})
	for name, links := range map[string][]Link{
		"multiplied": linksOf(countTo, countTo), "endless": linksOf(endless), "recovering": linksOf(recovering),
	} {
		out, failure := New(links).Run(t.Context(), number(1000), nil)
		if len(out) != 0 || failure == nil || failure.Rejection == nil || failure.Rejection.Code != row.TooLarge {
			t.Errorf("%s: got %d rows, %+v", name, len(out), failure)
		}
	}
}

func TestEachShapeIsBoundOnce(t *testing.T) {
	refused := row.NewOpenSchema(row.Field{Name: "n"})
	binds := 0
	runner := New(linksOf(binder(func(in *row.Schema) (transforms.Step, error) {
		binds++
		if in == refused {
			return transforms.Step{}, row.Reject(row.BadValue, "", "refused")
		}
		return pass.Bind(in)
	})))
	for range 3 {
		if out, failure := runner.Run(t.Context(), number(1), nil); len(out) != 1 {
			t.Fatalf("got %+v", failure)
		}
		_, failure := runner.Run(t.Context(), row.Row{Schema: refused, Values: number(1).Values}, nil)
		if failure == nil || failure.Rejection.Message != "refused" {
			t.Fatalf("got %+v", failure)
		}
		failure.Rejection.Message = "changed by the caller"
	}
	if binds != 2 {
		t.Errorf("two shapes were bound %d times", binds)
	}

	for range 3 * maxShapes {
		runner.Run(t.Context(), row.Row{Schema: row.NewOpenSchema(row.Field{Name: "n"}), Values: number(1).Values}, nil)
	}
	if kept := len(runner.stages[0].bindings); kept > maxShapes {
		t.Errorf("%d shapes are kept", kept)
	}
}

func TestABrokenBindIsABugAndStopsTheStart(t *testing.T) {
	for says, broken := range map[string]binder{
		"no such field": func(*row.Schema) (transforms.Step, error) { return transforms.Step{}, errors.New("no such field") },
		"panic: oops":   func(*row.Schema) (transforms.Step, error) { panic("oops") },
		"lacks":         func(in *row.Schema) (transforms.Step, error) { return transforms.Step{Output: in}, nil },
	} {
		links := linksOf(pass, broken)
		_, err := Check(links, shape)
		if refusal, ok := errors.AsType[*LinkError](err); !ok || refusal.Index != 1 || !strings.Contains(err.Error(), says) {
			t.Errorf("Check: got %v, want %q of the second link", err, says)
		}
		_, failure := New(links).Run(t.Context(), number(1), nil)
		if failure == nil || !strings.Contains(fmt.Sprint(failure.Bug), says) {
			t.Errorf("Run: got %+v, want the bug %q", failure, says)
		}
	}
}

func TestCheckReturnsTheLastShape(t *testing.T) {
	widen := binder(func(in *row.Schema) (transforms.Step, error) {
		wider, _ := in.With(row.Field{Name: fmt.Sprint("f", in.Len())})
		return countTo.Bind(wider)
	})
	output, err := Check(linksOf(widen, widen), shape)
	if err != nil || !slices.Equal(output.Names(), []string{"n", "f1", "f2"}) {
		t.Errorf("got %v, %v", output, err)
	}
}

func BenchmarkRun(b *testing.B) {
	for name, links := range map[string][]Link{"empty": nil, "three links": linksOf(pass, countTo, pass)} {
		b.Run(name, func(b *testing.B) {
			runner := New(links)
			in := number(1)
			var out []row.Row
			b.ReportAllocs()
			for b.Loop() {
				out, _ = runner.Run(b.Context(), in, out[:0])
			}
		})
	}
}
