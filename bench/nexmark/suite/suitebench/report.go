//go:build linux

package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
	"time"
)

// row has a query's cost on each engine.
type row struct {
	query int
	costs []cost
}

var measures = []struct {
	unit string
	of   func(cost) time.Duration
}{
	{"/s", func(c cost) time.Duration { return c.wall }},
	{"/CPU s", func(c cost) time.Duration { return c.cpu }},
}

func writeTable(w io.Writer, engines []*engine, events int64, rows []row) error {
	fmt.Fprintf(w, "Million events a second, over %d events. A ratio is that of %s to the best of the others.\n", events, engines[len(engines)-1].name)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "query")
	for _, m := range measures {
		for _, e := range engines {
			fmt.Fprint(table, "\t", e.name, " ", m.unit)
		}
		fmt.Fprint(table, "\tratio")
	}
	ratios := make([][]float64, len(measures))
	for _, r := range rows {
		fmt.Fprint(table, "\n", r.query)
		for i, m := range measures {
			rates := make([]float64, len(engines))
			for e, c := range r.costs {
				if m.of(c) > 0 {
					rates[e] = float64(events) / m.of(c).Seconds() / 1e6
				}
				fmt.Fprint(table, "\t", figure(rates[e]))
			}
			ratio := lead(rates)
			if ratio > 0 {
				ratios[i] = append(ratios[i], ratio)
			}
			fmt.Fprint(table, "\t", figure(ratio))
		}
	}
	fmt.Fprintln(table)
	err := table.Flush()
	for i, all := range ratios {
		if len(all) > 0 {
			fmt.Fprintf(w, "events%s: a geometric mean of %.1f over %d queries, the least %.1f\n", measures[i].unit, geometricMean(all), len(all), slices.Min(all))
		}
	}
	return err
}

// lead returns the last rate over the best of the others, or 0 if there is none.
func lead(rates []float64) float64 {
	last := len(rates) - 1
	if last == 0 || slices.Max(rates[:last]) == 0 {
		return 0
	}
	return rates[last] / slices.Max(rates[:last])
}

func figure(x float64) string {
	if x == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f", x)
}

func geometricMean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += math.Log(v)
	}
	return math.Exp(sum / float64(len(values)))
}
