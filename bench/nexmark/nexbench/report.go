//go:build linux

package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"
)

func writeTable(w io.Writer, cfg config, results []result) error {
	cores := float64(runtime.NumCPU())
	fmt.Fprintf(w, "%d events, the first %d as warm-up; %.0f cores; medians of %d; rates in millions of events\n",
		cfg.events, cfg.warmup, cores, cfg.runs)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "query\tengine\trows\tshort s\tfull s\twhole /s/core\twarm /s/core\twarm /CPU s")
	for _, r := range results {
		if r.err != nil {
			fmt.Fprintf(table, "%d\t%s\tFAILED\t\t\t\t\t\n", r.query, r.engine)
			continue
		}
		short, full := median(r.short), median(r.full)
		// Both runs pay for start-up, compilation and shutdown, so their difference does not.
		warmEvents := float64(cfg.events - cfg.warmup)
		fmt.Fprintf(table, "%d\t%s\t%d\t%.2f\t%.2f\t%s\t%s\t%s\n",
			r.query, r.engine, r.rows, short.wall.Seconds(), full.wall.Seconds(),
			rate(float64(cfg.events)/cores, full.wall),
			rate(warmEvents/cores, full.wall-short.wall),
			rate(warmEvents, full.cpu-short.cpu))
	}
	return table.Flush()
}

// rate gives millions of events a second, or "-" if the time is too short to tell from noise.
func rate(events float64, elapsed time.Duration) string {
	if elapsed < 500*time.Millisecond {
		return "-"
	}
	return fmt.Sprintf("%.2f", events/elapsed.Seconds()/1e6)
}

func median(costs []cost) cost {
	var walls, cpus []time.Duration
	for _, c := range costs {
		walls, cpus = append(walls, c.wall), append(cpus, c.cpu)
	}
	slices.Sort(walls)
	slices.Sort(cpus)
	return cost{walls[len(costs)/2], cpus[len(costs)/2]}
}
