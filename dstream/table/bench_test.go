//go:build linux

package table_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/dstream/table"
	"github.com/millrace/millrace/internal/testing/memstore"
)

type sale struct{ Customer, Cents int }

// BenchmarkOneChangedRow changes 1,000 random rows in each batch, with a checkpoint, in tables of two sizes. Besides the
// time it reports the CPU time and the bytes written for each changed row.
func BenchmarkOneChangedRow(b *testing.B) {
	type sales = table.Table[int, sale]
	const customers, changed = 10, 1000 // so groups grow with the table
	customerOf := func(_ int, s sale) int { return s.Customer }
	for _, operator := range []struct {
		name  string
		build func(*sales)
	}{
		{"From", func(t *sales) { t.Changes().Count().Print(1) }},
		{"Join", func(t *sales) { table.Join(t, t).Changes().Count().Print(1) }},
		{"JoinForeignKey", func(t *sales) {
			table.JoinForeignKey(t, t, func(_ int, s sale) int { return -1 - s.Customer }).Changes().Count().Print(1)
		}},
		{"Aggregate", func(t *sales) {
			add, remove := func(sum int, s sale) int { return sum + s.Cents }, func(sum int, s sale) int { return sum - s.Cents }
			table.Aggregate(t, customerOf, add, remove).Changes().Count().Print(1)
		}},
		{"TopN", func(t *sales) {
			table.TopN(t, customerOf, 10, func(a, b sale) int { return cmp.Compare(a.Cents, b.Cents) }).Changes().Count().Print(1)
		}},
	} {
		for _, rows := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprintf("%s/%d", operator.name, rows), func(b *testing.B) {
				var written atomic.Int64
				store := &memstore.Store{Writing: func(_ *memstore.Store, _ string, data []byte) { written.Add(int64(len(data))) }}
				p := streamtest.New(time.Second, dstream.WithStorage(store), dstream.WithWorkers(2), dstream.WithStdout(io.Discard))
				changes, input := dstream.NewPush[dstream.Change[int, sale]](p.Context())
				operator.build(table.From(changes))
				require.NoError(b, p.Start())
				random := rand.New(rand.NewPCG(1, 2))
				run := func(n int, key func(int) int) {
					batch := make([]dstream.Change[int, sale], n)
					for i := range batch {
						batch[i] = dstream.Change[int, sale]{Key: key(i), Value: sale{random.IntN(customers), random.Int()}}
					}
					require.NoError(b, errors.Join(input.Push(b.Context(), batch...), p.Advance(1)))
				}
				run(customers, func(i int) int { return -1 - i })
				for from := 0; from < rows; from += 50_000 {
					run(50_000, func(i int) int { return from + i })
				}
				runtime.GC()
				start, before := cpuTime(b), written.Load()
				for b.Loop() {
					run(changed, func(int) int { return random.IntN(rows) })
				}
				b.ReportMetric(float64(cpuTime(b)-start)/float64(b.N*changed), "CPU-ns/row")
				b.ReportMetric(float64(written.Load()-before)/float64(b.N*changed), "stored-B/row")
				require.NoError(b, p.Crash())
			})
		}
	}
}

func cpuTime(b *testing.B) int64 {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}
