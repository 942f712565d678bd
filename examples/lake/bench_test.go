//go:build integration && linux

package main

import (
	"fmt"
	"hash/crc32"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/testing/proctest"
)

// BenchmarkLeader gives the two followers of a cluster so many rows a second for 10 s, and the leader
// none. It reports the CPU time that each side has used when all rows are in files. Run it with -benchtime 1x.
func BenchmarkLeader(b *testing.B) {
	const seconds = 10
	for _, rate := range []int{2_000, 20_000, 200_000} {
		b.Run(fmt.Sprint("rows_a_second=", rate), func(b *testing.B) {
			s := newSite(b, b.TempDir(), b.TempDir())
			s.flags = append(s.flags, "-batch", "250ms", "-roll", "2s")
			nodes := s.startCluster("10s")
			leader, followers := cpuTime(nodes[0]), cpuTime(nodes[1:]...)
			ticks := time.NewTicker(time.Second)
			defer ticks.Stop()
			for second := range seconds {
				s.drop(nameFor(1, second), rate/2)
				s.drop(nameFor(2, second), rate/2)
				<-ticks.C
			}
			nodes[0].Await("every row", func() bool { return s.written() == s.rows })
			b.ReportMetric((cpuTime(nodes[0]) - leader).Seconds(), "leader-cpu-s")
			b.ReportMetric((cpuTime(nodes[1:]...) - followers).Seconds(), "followers-cpu-s")
		})
	}
}

// nameFor returns a name that lake.Read deals to the given one of three nodes.
func nameFor(node uint32, second int) string {
	for i := 0; ; i++ {
		name := fmt.Sprintf("%d-%d.jsonl", second, i)
		if crc32.Checksum([]byte(name), crc32.MakeTable(crc32.Castagnoli))%3 == node {
			return name
		}
	}
}

func cpuTime(processes ...*proctest.Process) (sum time.Duration) {
	for _, p := range processes {
		sum += p.CPU()
	}
	return sum
}
