//go:build linux

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
)

// result is the outcome of one trial. Rates and CPU cover the measured phase;
// the peak RSS covers the engine's whole life. A failed trial has no figures.
type result struct {
	Engine          string   `json:"engine"`
	Error           string   `json:"error,omitempty"`
	Words           int      `json:"words,omitempty"`
	Seconds         float64  `json:"seconds,omitempty"`
	WordsPerSec     float64  `json:"words_per_s,omitempty"`
	MBPerSec        float64  `json:"mb_per_s,omitempty"`
	CPUPer100MWords float64  `json:"cpu_s_per_100m_words,omitempty"`
	Cores           float64  `json:"cores,omitempty"`
	HarnessCores    float64  `json:"harness_cores,omitempty"`
	PeakRSSMB       float64  `json:"peak_rss_mb,omitempty"`
	FirstResultSec  float64  `json:"first_result_s,omitempty"`
	Latency         *latency `json:"latency,omitempty"`
}

func (r result) failed() bool { return r.Error != "" }

// headline is the figure by which runs are ranked and engines compared.
func (r result) headline() float64 {
	if r.Latency != nil {
		return r.Latency.P50
	}
	return r.WordsPerSec
}

func (r result) summary() string {
	switch {
	case r.failed():
		return "FAILED: " + r.Error
	case r.Latency != nil:
		return fmt.Sprintf("p50 %.1f ms, counts verified", r.Latency.P50)
	}
	return fmt.Sprintf("%.2fM words/s, counts verified", r.WordsPerSec/1e6)
}

// medians returns each engine's median run, or a failed run if it had one.
func medians(results []result) []result {
	var names []string
	runs := map[string][]result{}
	for _, r := range results {
		if runs[r.Engine] == nil {
			names = append(names, r.Engine)
		}
		runs[r.Engine] = append(runs[r.Engine], r)
	}
	var rows []result
	for _, name := range names {
		rs := runs[name]
		slices.SortFunc(rs, func(a, b result) int { return cmp.Compare(a.headline(), b.headline()) })
		i := slices.IndexFunc(rs, result.failed)
		if i < 0 {
			i = len(rs) / 2
		}
		rows = append(rows, rs[i])
	}
	return rows
}

func writeTable(w io.Writer, cfg config, results []result) error {
	load, columns := cfg.Mode, "Mwords/s\tratio\tMB/s\tCPU s/100M words"
	if cfg.Mode == "latency" {
		load, columns = fmt.Sprintf("latency at %d lines/s", cfg.Rate), "p50 ms\tratio\tp99 ms\tmax ms\tdrift ms"
	}
	fmt.Fprintf(w, "%s: batch %v, vocabulary %d, warm-up %v, measured %v, %d run(s), %d CPUs\n",
		load, cfg.Batch, cfg.Vocab, cfg.Warmup, cfg.Duration, cfg.Runs, runtime.NumCPU())

	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	header := "engine\t" + columns + "\tcores\tpeak RSS MB\tfirst result s\tharness cores"
	fmt.Fprintln(table, header)
	rows := medians(results)
	for _, r := range rows {
		if r.failed() {
			fmt.Fprintln(table, r.Engine+"\tFAILED"+strings.Repeat("\t-", strings.Count(header, "\t")-1))
			continue
		}
		ratio := "-"
		if !rows[0].failed() {
			ratio = fmt.Sprintf("%.2fx", r.headline()/rows[0].headline())
		}
		if l := r.Latency; l != nil {
			fmt.Fprintf(table, "%s\t%.1f\t%s\t%.1f\t%.1f\t%+.1f", r.Engine, l.P50, ratio, l.P99, l.Max, l.Drift)
		} else {
			fmt.Fprintf(table, "%s\t%.2f\t%s\t%.1f\t%s", r.Engine, r.WordsPerSec/1e6, ratio, r.MBPerSec, cell(r.CPUPer100MWords, 1))
		}
		fmt.Fprintf(table, "\t%s\t%s\t%s\t%.2f\n", cell(r.Cores, 2), cell(r.PeakRSSMB, 0), cell(r.FirstResultSec, 2), r.HarnessCores)
	}
	return table.Flush()
}

// cell formats a figure that is zero where it was not measured.
func cell(v float64, decimals int) string {
	if v == 0 {
		return "-"
	}
	return fmt.Sprintf("%.*f", decimals, v)
}

func writeJSON(w io.Writer, cfg config, results []result) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(struct {
		Config  config   `json:"config"`
		CPUs    int      `json:"cpus"`
		Results []result `json:"results"`
	}{cfg, runtime.NumCPU(), results})
}
