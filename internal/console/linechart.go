package console

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spillway/spillway/internal/app/inspect"
)

// lineChart shows a figure over time, in a drawing of 100 by 100.
type lineChart struct {
	// Top and Middle label the scale.
	Top, Middle int64
	// Line and Area are SVG paths. They have a gap where no member ran.
	Line, Area string
	Ticks      []tick
}

// figure returns the value that a line has at one of its points.
type figure func(points []inspect.Point, i int) float64

func lagOf(points []inspect.Point, i int) float64 { return float64(points[i].Lag) }

// speedOf starts a run at the speed of its first stretch.
func speedOf(points []inspect.Point, i int) float64 {
	if points[i].IsFirst && i+1 < len(points) {
		i++
	}
	return points[i].RowsPerSecond
}

func newLineChart(points []inspect.Point, value figure) *lineChart {
	var most float64
	for i := range points {
		most = max(most, value(points, i))
	}
	chart := &lineChart{Top: roundUp(int64(math.Ceil(most)))}
	chart.Middle = chart.Top / 2
	start := points[0].At
	width := max(points[len(points)-1].At.Sub(start), time.Second)

	var line, area strings.Builder
	for i, p := range points {
		x := 100 * p.At.Sub(start).Seconds() / width.Seconds()
		y := 100 - 100*value(points, i)/float64(chart.Top)
		if p.IsFirst {
			fmt.Fprintf(&line, "M%.1f %.1f", x, y)
			fmt.Fprintf(&area, "M%.1f 100", x)
		}
		fmt.Fprintf(&line, "L%.1f %.1f", x, y)
		fmt.Fprintf(&area, "L%.1f %.1f", x, y)
		if i+1 == len(points) || points[i+1].IsFirst {
			area.WriteString("V100Z")
		}
	}
	chart.Line = line.String()
	chart.Area = area.String()

	layout := "01-02 15:04"
	if width < 10*time.Minute {
		layout = time.TimeOnly
	} else if width <= day {
		layout = "15:04"
	}
	for _, x := range []length{0.15, 0.5, 0.85} {
		at := start.Add(time.Duration(float64(x) * float64(width)))
		chart.Ticks = append(chart.Ticks, tick{X: x, Label: at.Format(layout)})
	}
	return chart
}
