//go:build integration && linux

package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/testing/proctest"
)

// BenchmarkResume times, on three nodes, from a kill until a file dropped after it has been counted.
func BenchmarkResume(b *testing.B) {
	binary := proctest.Build(b, ".")
	for _, settings := range [][2]string{{"2s", "100ms"}, {"10s", "1s"}} {
		for victim, role := range []string{"leader", "worker"} {
			b.Run(fmt.Sprintf("lease=%s/batch=%s/%s", settings[0], settings[1], role), func(b *testing.B) {
				for b.Loop() {
					f := newFleet(b, binary, loopback)
					f.flags = append(f.flags, "-lease", settings[0], "-batch", settings[1])
					nodes := f.start(3)
					f.catchUp(nodes[2])
					start := time.Now()
					nodes[victim].Kill()
					f.catchUp(nodes[2])
					b.ReportMetric(time.Since(start).Seconds(), "resume-s")
					f.finish(nodes[1-victim], nodes[2])
				}
			})
		}
	}
}

// BenchmarkTwoNodes counts 3 GB of Zipf text with 50,000 words on two nodes with a core each, and in one
// process that has both. Batches of 250 ms keep the byte budget, which two nodes have twice, from limiting either.
func BenchmarkTwoNodes(b *testing.B) {
	const files, wordsPerFile = 256, 2_000_000
	cluster, recoverable := proctest.Build(b, "."), proctest.Build(b, "../recoverable")
	text, zipf := []byte("first\n"), rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.01, 1, 50_000)
	for i := 1; i < wordsPerFile; i++ {
		text = append(strconv.AppendUint(append(text, "wor"...), zipf.Uint64(), 36), " \n"[i%10/9])
	}
	source := filepath.Join(b.TempDir(), "text")
	require.NoError(b, os.WriteFile(source, append(bytes.TrimSpace(text), "\nlast\n"...), 0o600))
	rate := func(f *fleet, nodes ...*proctest.Process) float64 {
		f.catchUp(nodes[0])
		start := time.Now()
		for i := range files {
			require.NoError(b, os.Link(source, filepath.Join(f.In, fmt.Sprint("text", i))))
		}
		nodes[0].Await("the last word", func() bool { return f.lastTotal("last") == files })
		defer func() {
			for _, p := range nodes {
				p.Stop()
			}
			require.Equal(b, files, f.Settled()["first"])
		}()
		return files * wordsPerFile / time.Since(start).Seconds()
	}
	for b.Loop() {
		f := newFleet(b, cluster, loopback)
		one := rate(f, f.run([]string{"taskset", "-c", "0,1"}, recoverable, "-checkpoint", f.Checkpoint, "-out", f.Out, "-dir", f.In, "-batch", "250ms"))
		f = newFleet(b, cluster, loopback)
		f.flags = append(f.flags, "-lease", "10s", "-batch", "250ms")
		two := rate(f, f.join(1, []string{"taskset", "-c", "0"}), f.join(2, []string{"taskset", "-c", "1"}))
		b.ReportMetric(one/1e6, "one-process-Mwords/s")
		b.ReportMetric(two/one, "two-nodes/one")
	}
}

// lastTotal returns a word's total in the newest file, or 0. Parsing all files would take a core from the job.
func (f *fleet) lastTotal(word string) (total int) {
	paths, _ := filepath.Glob(filepath.Join(f.Out, "[^._]*")) // the pattern is valid
	text, err := os.ReadFile(paths[len(paths)-1])
	require.NoError(f.t, err)
	if _, row, found := bytes.Cut(append([]byte("\n"), text...), []byte("\n"+word+"\t")); found {
		_, err = fmt.Sscan(string(row[:min(len(row), 50)]), new(int), &total)
		require.NoError(f.t, err)
	}
	return total
}

// BenchmarkLeaderCost gives the processor time per batch of the leader and of another node, with a
// small file in each batch.
func BenchmarkLeaderCost(b *testing.B) {
	const interval, batches = 200 * time.Millisecond, 40
	binary := proctest.Build(b, ".")
	for _, n := range []int{1, 2, 4, 8} {
		b.Run(fmt.Sprint("nodes=", n), func(b *testing.B) {
			for b.Loop() {
				f := newFleet(b, binary, loopback)
				f.flags = append(f.flags, "-lease", "10s", "-batch", interval.String(), "-workers", "1")
				nodes := f.start(n)
				f.catchUp(nodes[0])
				leader, other, start := nodes[0].CPU(), nodes[n-1].CPU(), time.Now()
				for range batches {
					f.drop(1)
					time.Sleep(interval)
				}
				perBatch := 1000 * float64(interval) / float64(time.Since(start))
				b.ReportMetric((nodes[0].CPU()-leader).Seconds()*perBatch, "leader-ms/batch")
				b.ReportMetric((nodes[n-1].CPU()-other).Seconds()*perBatch, "other-ms/batch")
				f.finish(nodes...)
			}
		})
	}
}
