package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/incrementalize/incrementalize/internal/assess"
	"github.com/incrementalize/incrementalize/internal/evidence/probe"
)

// The plot's edges, within the drawing of 360 by 170 that the template declares.
const plotLeft, plotRight, plotTop, plotBottom = 52.0, 350.0, 16.0, 146.0

// chart is a small drawing, already laid out.
type chart struct {
	Title, Caption string
	// Line holds the points of a polyline.
	Line string
	Bars []chartBar
	// Levels label heights, and Ticks places along the bottom.
	Levels, Ticks []chartMark
	// Cut is the chosen lookback.
	Cut *chartMark
}

type chartBar struct {
	X, Y, Width, Height float64
	Title               string
	// Missed is true when some of the bar's rows are later than the lookback.
	Missed bool
}

type chartMark struct {
	At           float64
	Text, Anchor string
}

func chartsOf(r *assess.Recommendation) []chart {
	var seconds, rows []sample
	for _, b := range r.History.Builds {
		if b.Start.IsZero() || b.Incremental {
			continue
		}
		if seconds = append(seconds, sample{b.Start, b.Seconds}); b.Rows != nil {
			rows = append(rows, sample{b.Start, float64(*b.Rows)})
		}
	}
	var charts []chart
	if len(seconds) > 1 {
		charts = append(charts, timeline("Build time", seconds, asDuration))
	}
	if len(rows) > 1 {
		charts = append(charts, timeline("Rows", rows, asShortNumber))
	}
	if r.Lateness != nil && len(r.Lateness.Histogram) > 0 {
		charts = append(charts, latenessChart(r.Lateness, r.LookbackDays))
	}
	return charts
}

type sample struct {
	at    time.Time
	value float64
}

// timeline draws samples that are in order of time, on an axis that starts at zero.
func timeline(title string, samples []sample, format func(float64) string) chart {
	first, last := samples[0], samples[len(samples)-1]
	top := slices.MaxFunc(samples, func(a, b sample) int { return cmp.Compare(a.value, b.value) }).value
	c := chart{
		Title:   title,
		Caption: fmt.Sprintf("From %s to %s, over %s.", format(first.value), format(last.value), counted(len(samples), "build")),
		Levels:  []chartMark{{At: plotBottom, Text: "0"}},
		Ticks: []chartMark{
			{plotLeft, first.at.UTC().Format(time.DateOnly), "start"}, {plotRight, last.at.UTC().Format(time.DateOnly), "end"},
		},
	}
	if top > 0 {
		c.Levels = append(c.Levels, chartMark{At: (plotTop + plotBottom) / 2, Text: format(top / 2)}, chartMark{At: plotTop, Text: format(top)})
	}
	// Builds that fall on the same pixel show as the highest of them, which bounds the page's size.
	var xs, ys []float64
	for _, s := range samples {
		x := math.Round(between(plotLeft, plotRight, s.at.Sub(first.at).Seconds(), last.at.Sub(first.at).Seconds()))
		y := between(plotBottom, plotTop, s.value, top)
		if n := len(xs); n > 0 && xs[n-1] == x {
			ys[n-1] = min(ys[n-1], y)
		} else {
			xs, ys = append(xs, x), append(ys, y)
		}
	}
	points := make([]string, len(xs))
	for i := range xs {
		points[i] = fmt.Sprintf("%g,%g", xs[i], ys[i])
	}
	c.Line = strings.Join(points, " ")
	return c
}

// between places a part of a whole on an axis, to a tenth of a pixel.
func between(from, to, part, whole float64) float64 {
	if whole <= 0 {
		return from
	}
	return math.Round((from+(to-from)*part/whole)*10) / 10
}

// latenessChart gives each bin the same width and a logarithmic height, since the few latest rows are what matters.
// One more slot at the end has room for a lookback that is beyond them all.
func latenessChart(l *probe.Lateness, lookbackDays int) chart {
	const maxTicks, gap = 6, 2.0
	lookback, slots := time.Duration(lookbackDays)*24*time.Hour, float64(len(l.Histogram)+1)
	edge := func(slot float64) float64 { return between(plotLeft, plotRight, slot, slots) }
	most := slices.MaxFunc(l.Histogram, func(a, b probe.Bin) int { return cmp.Compare(a.Rows, b.Rows) }).Rows
	level := func(rows int64) float64 {
		return between(plotBottom, plotTop, math.Log1p(float64(rows)), math.Log1p(float64(most)))
	}
	c := chart{
		Title:   "How late rows arrive",
		Caption: fmt.Sprintf("Rows by lag, on a log scale. The latest of %s was %s late.", humanize.Comma(l.Rows), asLag(l.Worst)),
		Cut:     &chartMark{edge(slots - 0.5), "lookback " + counted(lookbackDays, "day"), "end"},
	}
	for rows := int64(1); rows <= most && rows <= math.MaxInt64/100; rows *= 100 {
		c.Levels = append(c.Levels, chartMark{At: level(rows), Text: asShortNumber(float64(rows))})
	}
	var from time.Duration
	for i, bin := range l.Histogram {
		slot, y := float64(i), level(bin.Rows)
		c.Bars = append(c.Bars, chartBar{
			X: edge(slot) + gap, Y: y, Width: math.Round(edge(1) - plotLeft - gap), Height: math.Round((plotBottom-y)*10) / 10,
			Title: fmt.Sprintf("%s up to %s late", counted(int(bin.Rows), "row"), asLag(bin.UpTo)), Missed: bin.UpTo > lookback,
		})
		if every := (len(l.Histogram) + maxTicks - 1) / maxTicks; (len(l.Histogram)-1-i)%every == 0 {
			c.Ticks = append(c.Ticks, chartMark{edge(slot + 1), asLag(bin.UpTo), "middle"})
		}
		if from <= lookback && lookback < bin.UpTo {
			c.Cut.At = edge(slot + float64(lookback-from)/float64(bin.UpTo-from))
		}
		from = bin.UpTo
	}
	if c.Cut.At < (plotLeft+plotRight)/2 {
		c.Cut.Anchor = "start"
	}
	return c
}

func asLag(lag time.Duration) string {
	switch {
	case lag >= 24*time.Hour:
		return asTenths(lag.Hours()/24) + "d"
	case lag >= time.Hour:
		return asTenths(lag.Hours()) + "h"
	}
	return asTenths(lag.Minutes()) + "m"
}

func asTenths(value float64) string { return strconv.FormatFloat(math.Round(value*10)/10, 'f', -1, 64) }

func asShortNumber(value float64) string {
	for _, suffix := range []string{"", "k", "M", "B"} {
		if value < 999.95 {
			return asTenths(value) + suffix
		}
		value /= 1000
	}
	return asTenths(value) + "T"
}
