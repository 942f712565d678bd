// Command scaling measures how a batch's time and a job's live heap grow with ten times the records,
// keys, window or state, and what a second worker gains. Each figure is the median of three runs.
package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

func main() {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "grows\tfrom\tms/batch\ttime ratio\theap MB\theap ratio\tGo map's time ratio")
	for _, g := range growths {
		small, large := compare(func() cost { return g.job(g.from).measure() }, func() cost { return g.job(10 * g.from).measure() })
		reference := "-"
		if g.keyed {
			small, large := compare(func() cost { return plainMap(g.from) }, func() cost { return plainMap(10 * g.from) })
			reference = fmt.Sprintf("%.1f", large.seconds/small.seconds)
		}
		fmt.Fprintf(table, "%s\t%d\t%.2f\t%.1f\t%.1f\t%.1f\t%s\n",
			g.what, g.from, 1000*small.seconds, large.seconds/small.seconds, small.heap/1e6, large.heap/small.heap, reference)
	}
	check(table.Flush())
	lines := zipfLines()
	one, two := compare(wordCount(lines, 1).measure, wordCount(lines, 2).measure)
	fmt.Printf("word count on lines in memory: %.0f ms with one worker, and %.2f times as fast with two\n", 1000*one.seconds, one.seconds/two.seconds)
}

// cost is the time of one batch, and the bytes that stay live between batches.
type cost struct{ seconds, heap float64 }

// compare measures a and b in turn.
func compare(a, b func() cost) (medianA, medianB cost) {
	var as, bs []cost
	for range 3 {
		as, bs = append(as, a()), append(bs, b())
	}
	return median(as), median(bs)
}

func median(costs []cost) cost {
	var seconds, heaps []float64
	for _, c := range costs {
		seconds, heaps = append(seconds, c.seconds), append(heaps, c.heap)
	}
	slices.Sort(seconds)
	slices.Sort(heaps)
	return cost{seconds[len(costs)/2], heaps[len(costs)/2]}
}

// job is a pipeline that is in its steady state after so many batches.
type job struct {
	workers, warmup int
	build           func(*dstream.Context)
}

const measured = 500 * time.Millisecond

func (j job) measure() cost {
	before, p := liveHeap(), streamtest.New(time.Second, dstream.WithWorkers(j.workers))
	j.build(p.Context())
	check(p.Advance(j.warmup))
	seconds := timed(func() { check(p.Advance(1)) })
	heap := liveHeap() - before
	check(p.Crash())
	return cost{seconds, heap}
}

// timed returns the mean time of a call.
func timed(f func()) (seconds float64) {
	start, calls := time.Now(), 0
	for ; calls < 3 || time.Since(start) < measured; calls++ {
		f()
	}
	return time.Since(start).Seconds() / float64(calls)
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
