package monitor

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/rdd"
)

const (
	benchLines, benchWords = 400_000, 10 // in a batch, and in a line
	benchBatches           = 5           // in a round
)

// BenchmarkMonitoringCost runs rounds of a word count by turns with and without a monitor, whose page
// and metrics are fetched in every round. It reports the median of the rounds' ratios.
func BenchmarkMonitoringCost(b *testing.B) {
	lines := zipfLines()
	rounds := [2]func() float64{wordCount(b, lines, false), wordCount(b, lines, true)}
	var plain, ratios []float64
	for i := 0; b.Loop(); i++ {
		var took [2]float64
		took[i%2] = rounds[i%2]()
		took[1-i%2] = rounds[1-i%2]()
		plain, ratios = append(plain, took[0]), append(ratios, took[0]/took[1])
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(benchBatches*benchLines*benchWords/median(plain)/1e6, "Mwords/s")
	b.ReportMetric(100*(1-median(ratios)), "%-throughput-lost")
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func zipfLines() []string {
	zipf, vocabulary := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.1, 1, 49_999), make([]string, 50_000)
	for i := range vocabulary {
		vocabulary[i] = fmt.Sprintf("w%x", i)
	}
	var text strings.Builder
	for range benchLines {
		for range benchWords {
			text.WriteString(vocabulary[zipf.Uint64()] + " ")
		}
		text.WriteByte('\n')
	}
	return slices.Collect(strings.Lines(text.String()))
}

// wordCount returns a function that runs a round and returns its seconds.
func wordCount(b *testing.B, lines []string, monitored bool) func() float64 {
	type count = dstream.Pair[string, int]
	p := streamtest.New(time.Second)
	words := dstream.FlatMapAppend(streamtest.Batches(p, slices.Repeat([][]string{lines}, 100_000)...), dstream.AppendFields)
	pairs := dstream.Map(words, func(word string) count { return dstream.KV(word, 1) })
	counted := 0
	dstream.ReduceByKey(pairs, func(a, b int) int { return a + b }).ForeachRDD(func(ctx context.Context, r *rdd.RDD[count], _ time.Time) error {
		counts, err := r.Collect(ctx)
		for _, c := range counts {
			counted += c.Value
		}
		return err
	})
	var m *Monitor
	if monitored {
		m = New(p.Context())
	}
	b.Cleanup(func() { require.NoError(b, p.Close()) })
	return func() float64 {
		counted = 0
		start := time.Now()
		require.NoError(b, p.Advance(benchBatches))
		if monitored {
			m.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/status.json", nil))
			m.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/metrics", nil))
		}
		took := time.Since(start)
		require.Equal(b, benchBatches*benchLines*benchWords, counted)
		return took.Seconds()
	}
}
