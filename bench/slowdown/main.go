// Command slowdown floods a pipeline, makes it ten times slower per record at a stroke, and reports
// how many batches pass until all take under twice the interval again, with and without rate control.
package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"log/slog"
	"slices"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/rdd"
)

const (
	interval      = 50 * time.Millisecond
	before, after = 30, 30 // batches on each side of the slowdown
	budget        = 1 << 20
)

func main() {
	for _, controlled := range []bool{true, false} {
		took, err := measure(controlled)
		if err != nil {
			log.Fatal(err)
		}
		slow, recovered := took[before:], 0
		for i, intervals := range slow {
			if intervals >= 2 {
				recovered = i + 1
			}
		}
		fmt.Printf("rate control %-5v: under 2 intervals after %d of %d batches; the longest took %.1f intervals, the last %.1f\n",
			controlled, recovered, len(slow), slices.Max(slow), slow[len(slow)-1])
	}
}

// measure returns how many intervals each batch took.
func measure(controlled bool) (took []float64, err error) {
	job := dstream.NewContext(interval, dstream.WithRateControl(controlled), dstream.WithMemory(budget),
		dstream.WithBatchLimit(before+after+1), dstream.WithLogger(slog.New(slog.DiscardHandler)))
	flood := dstream.FromReceiver(job, dstream.ReceiverFunc[[32]byte](func(_ context.Context, out *dstream.Collector[[32]byte]) error {
		for records := make([][32]byte, 16); ; {
			if err := out.Store(records...); err != nil {
				return err
			}
		}
	}))
	rounds := 100 // changed only between batches
	dstream.Map(flood, func(sum [32]byte) [32]byte {
		for range rounds {
			sum = sha256.Sum256(sum[:])
		}
		return sum
	}).ForeachRDD(func(ctx context.Context, r *rdd.RDD[[32]byte], _ time.Time) error {
		start := time.Now()
		_, err := r.Count(ctx)
		took = append(took, float64(time.Since(start))/float64(interval))
		if len(took) == before {
			rounds *= 10
		}
		return err
	})
	if err := job.Run(context.Background()); err != nil {
		return nil, err
	}
	return took[:before+after], nil
}
