//go:build linux

package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestMain lets the test binary act as an engine, with the flaw named in $FLAW.
func TestMain(m *testing.M) {
	flaw, isEngine := os.LookupEnv("FLAW")
	if !isEngine {
		os.Exit(m.Run())
	}
	conn, err := net.Dial("tcp", net.JoinHostPort(os.Args[1], os.Args[2]))
	if err != nil {
		panic(err)
	}
	fmt.Println("--- a banner (1,2) ---")
	lines := bufio.NewScanner(conn)
	for i := 0; lines.Scan(); i++ {
		words := strings.Fields(lines.Text())
		switch {
		case flaw == "slow":
			time.Sleep(20 * time.Millisecond) // longer than the gap between lines
		case i != 20:
		case flaw == "drop":
			words = words[1:]
		case flaw == "repeat":
			words = append(words, words[0])
		case flaw == "misspell":
			words[0] += "!"
		case flaw == "exit":
			os.Exit(1)
		}
		for _, word := range words {
			fmt.Printf("(%s,1)\n", word)
		}
	}
}

func runFlawed(flaw string, timeout time.Duration) result {
	cfg := config{Mode: "latency", Rate: 100, Batch: 50 * time.Millisecond, Duration: 300 * time.Millisecond, Timeout: timeout}
	e := engine{Name: flaw, Command: fmt.Sprintf("FLAW=%s '%s'", flaw, os.Args[0])}
	return runTrial(context.Background(), cfg, e, newCorpus(1, 100, 1000))
}

func TestCorrectEnginePasses(t *testing.T) {
	r := runFlawed("none", time.Minute)
	require.Empty(t, r.Error)
	assert.Equal(t, 300/writesPerMarker, r.Latency.Samples)
	assert.Positive(t, r.PeakRSSMB)
}

func TestFlawedEnginesFail(t *testing.T) {
	for flaw, want := range map[string]string{
		"drop": "stalled", "repeat": "wrong counts", "misspell": "wrong counts", "exit": "",
	} {
		r := runFlawed(flaw, 2*time.Second)
		assert.True(t, r.failed(), flaw)
		assert.Contains(t, r.Error, want, flaw)
	}
}

func TestFallingBehindShowsAsDrift(t *testing.T) {
	r := runFlawed("slow", time.Minute)
	require.Empty(t, r.Error)
	assert.GreaterOrEqual(t, r.Latency.Drift, 300.0)
}

func TestCursorCountsWhatItHandsOut(t *testing.T) {
	input := cursor{corpus: newCorpus(1, 500, 10_000)}
	want := map[string]int{}
	for range 13 { // a few laps and part of another
		text, _ := input.next(47)
		for _, word := range strings.Fields(string(text)) {
			want[word]++
		}
	}
	assert.Equal(t, want, input.counts())
}

func TestTallyReadsOnlyCounts(t *testing.T) {
	const text = "Time: 1 ms\n\n(a,2)\n(a,b,30)\n(c,)\n(d,-1)\n(123)\n1> (e,1)\n...\n(a,5)\n(f,1"
	output := newTally()
	require.NoError(t, output.consume(iotest.OneByteReader(strings.NewReader(text))))
	assert.NoError(t, output.verify(map[string]int{"a": 7, "a,b": 30}))
}

func BenchmarkTally(b *testing.B) {
	var text strings.Builder
	vocab := newCorpus(1, 1_000_000, 1).vocab
	for i, word := range vocab {
		fmt.Fprintf(&text, "(%s,%d)\n", word, 1+len(vocab)/(i+1))
	}
	for b.Loop() {
		require.NoError(b, newTally().consume(strings.NewReader(text.String())))
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(vocab)), "ns/line")
}
