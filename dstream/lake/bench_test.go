//go:build unix

package lake_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	bare "github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/dstream/lake/parquet"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/laketest"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func visitTime(v visit) time.Time { return v.Time }

// BenchmarkParquet writes the same rows with zstd to a synced file: by parquet-go alone, and by a job of
// one worker with a checkpoint, in 20 batches. Run it with -cpu 1.
func BenchmarkParquet(b *testing.B) {
	const count, batch = 2_000_000, 100_000
	random, rows := rand.New(rand.NewPCG(1, 2)), make([]visit, count)
	for i := range rows {
		at := time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC).Add(time.Duration(i*1000+random.IntN(1000)) * time.Microsecond)
		rows[i] = visit{int64(i), at, fmt.Sprint("user-", random.IntN(100_000)), fmt.Sprintf("/shop/item/%d", random.IntN(5000))}
	}
	report := func(b *testing.B, began time.Duration) {
		b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/row")
		b.ReportMetric(float64(cpuTime(b)-began)/float64(b.N*count), "cpu-ns/row")
	}
	b.Run("bare", func(b *testing.B) {
		defer report(b, cpuTime(b))
		for b.Loop() {
			file, err := os.Create(filepath.Join(b.TempDir(), "file"))
			require.NoError(b, err)
			w := bare.NewGenericWriter[visit](file, bare.Compression(&bare.Zstd))
			for chunk := range slices.Chunk(rows, 512) {
				_, err = w.Write(chunk)
				require.NoError(b, err)
			}
			require.NoError(b, errors.Join(w.Close(), file.Sync(), file.Close()))
		}
	})
	b.Run("sink", func(b *testing.B) {
		defer report(b, cpuTime(b))
		for b.Loop() {
			place := lake.Dir(b.TempDir())
			p := streamtest.New(100*time.Millisecond, dstream.WithWorkers(1), dstream.WithCheckpoint(b.TempDir()))
			// The input is the batches' numbers, so that the job does not copy or log the rows.
			starts := make([][]int, count/batch)
			for i := range starts {
				for from := i * batch; from < (i+1)*batch; from += 500 {
					starts[i] = append(starts[i], from)
				}
			}
			visits := dstream.FlatMap(streamtest.Batches(p, starts...), func(from int) []visit { return rows[from : from+500] })
			lake.Write(visits, lake.Output[visit]{Place: place, Format: parquet.Format[visit](), Partition: []lake.Partition[visit]{lake.ByHour(visitTime)}})
			require.NoError(b, errors.Join(p.Advance(len(starts)), p.Close()))
			require.Len(b, laketest.Sizes(b, place, ""), 1)
		}
	})
}
