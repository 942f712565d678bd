//go:build linux

package main

import (
	"math"
	"slices"
	"strconv"
	"time"
)

const (
	writeEvery = time.Millisecond
	// A prime, so that markers fall on every phase of the usual batch intervals.
	writesPerMarker = 7
)

// marker is a word that is sent once, on a line of its own, to be timed.
type marker struct {
	word string
	due  time.Time
}

// pace sends at the configured rate for d, and then drains. The loop is open:
// a marker is timed from when its write was due, so an engine that stops
// reading is charged for the time that the harness is blocked.
func (t *trial) pace(d time.Duration) error {
	var buf []byte
	start, sent := time.Now(), 0
	for i := 1; i <= int(d/writeEvery); i++ {
		offset := time.Duration(i) * writeEvery
		due := start.Add(offset)
		buf = buf[:0]
		for target := int(offset.Seconds() * float64(t.cfg.Rate)); sent < target; {
			text, n := t.input.next(target - sent)
			buf, sent = append(buf, text...), sent+n
		}
		if i%writesPerMarker == 0 {
			m := marker{markerPrefix + strconv.Itoa(len(t.markers)), due}
			t.markers = append(t.markers, m)
			buf = append(append(buf, m.word...), '\n')
		}
		time.Sleep(time.Until(due))
		if err := t.write(buf); err != nil {
			return err
		}
	}
	return t.drain()
}

// latency summarises the delays of markers, in milliseconds.
type latency struct {
	Samples int     `json:"samples"`
	P50     float64 `json:"p50_ms"`
	P99     float64 `json:"p99_ms"`
	Max     float64 `json:"max_ms"`
	// Drift is the median of the last quarter of the markers less that of the
	// first. It is near zero unless the engine is falling behind or catching up.
	Drift float64 `json:"drift_ms"`
}

// latency returns nil if none of the markers has been seen.
func (t *trial) latency(markers []marker) *latency {
	var delays []float64
	for _, m := range markers {
		if seen, ok := t.output.markerTime(m.word); ok { // verify reports the missing ones
			delays = append(delays, seen.Sub(m.due).Seconds()*1000)
		}
	}
	if len(delays) == 0 {
		return nil
	}
	quarter := max(len(delays)/4, 1)
	return &latency{
		Samples: len(delays),
		P50:     quantile(delays, 0.5),
		P99:     quantile(delays, 0.99),
		Max:     slices.Max(delays),
		Drift:   quantile(delays[len(delays)-quarter:], 0.5) - quantile(delays[:quarter], 0.5),
	}
}

// quantile returns the q-quantile of values by nearest rank, for 0 < q <= 1.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[int(math.Ceil(q*float64(len(sorted))))-1]
}
