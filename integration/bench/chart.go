package main

import (
	"fmt"
	"strings"
)

const (
	panelWidth, panelHeight = 490, 300
	plotLeft, plotRight     = 30, 290
	plotTop, plotBottom     = 50, 260
)

var shares = []string{"0%", "1%", "10%"}

// series has a contender for each share of bad rows.
type series struct {
	label, colour, dashes string
	contenders            []string
}

var allSeries = []series{
	{"Clean bulk load", "#57606a", "5 4", []string{limit, limit, limit}},
	{"Spillway", "#0969da", "none", []string{clean, onePercent, tenPercent}},
	{"SeaTunnel", "#bc4c00", "none", []string{seaTunnel, seaTunnelBad}},
	{"Kafka Connect", "#8250df", "none", []string{connect, connectBad}},
	{"Bento", "#bf3989", "none", []string{bento}},
	{"Baseline", "#1a7f37", "none", []string{baseline, baselineOne, baselineTen}},
}

// drawChart returns an SVG of speed against the share of bad rows, with a panel for each database.
func drawChart(races []race) []byte {
	svg := fmt.Appendf(
		nil,
		`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>`+"\n",
		panelWidth*len(races),
		panelHeight,
	)
	for i, r := range races {
		svg = fmt.Appendf(svg, "<g transform=\"translate(%d)\">\n%s</g>\n", i*panelWidth, drawPanel(r))
	}
	return append(svg, "</svg>\n"...)
}

func xOf(share int) int { return plotLeft + 15 + share*(plotRight-plotLeft-30)/(len(shares)-1) }

func drawPanel(r race) string {
	var svg strings.Builder
	highest := 1.0
	for _, s := range allSeries {
		highest = max(highest, r.speed(s.contenders...))
	}
	yOf := func(speed float64) float64 { return plotBottom - speed/highest*(plotBottom-plotTop) }
	fmt.Fprintf(&svg, `<text x="%d" y="22" font-weight="bold">%s, thousands of rows a second</text>`+"\n", plotLeft, r.on)
	fmt.Fprintf(&svg, `<path d="M%d %dH%d" stroke="#8c959f"/>`+"\n", plotLeft, plotBottom, plotRight)
	for i, share := range shares {
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="middle">%s bad</text>`+"\n", xOf(i), plotBottom+22, share)
	}
	for place, s := range allSeries {
		if r.speed(s.contenders...) == 0 {
			continue
		}
		var points []string
		// The clean figures stand in the legend, as those of the peers lie too close together.
		label := fmt.Sprintf("%s: %.3g", s.label, r.speed(s.contenders[0])/1000)
		for i, name := range s.contenders {
			speed := r.speed(name)
			if speed == 0 {
				label += r.noteIfStopped(name)
				break
			}
			points = append(points, fmt.Sprintf("%d,%.0f", xOf(i), yOf(speed)))
			fmt.Fprintf(&svg, `<circle cx="%d" cy="%.0f" r="3" fill="%s"/>`, xOf(i), yOf(speed), s.colour)
			if name != s.contenders[0] {
				fmt.Fprintf(&svg, `<text x="%d" y="%.0f" text-anchor="middle" fill="%s">%.3g</text>`+"\n", xOf(i), yOf(speed)-8,
					s.colour, speed/1000)
			}
		}
		fmt.Fprintf(&svg, `<polyline points="%s" fill="none" stroke="%s" stroke-width="2" stroke-dasharray="%s"/>`,
			strings.Join(points, " "), s.colour, s.dashes)
		fmt.Fprintf(&svg, `<text x="%d" y="%d" fill="%s">%s</text>`+"\n", plotRight+2, plotTop+4+20*place, s.colour, label)
	}
	return svg.String()
}

func (r race) noteIfStopped(name string) string {
	for _, c := range r.contenders {
		if c.name == name && c.stopped != nil {
			return ", then stops"
		}
	}
	return ""
}
