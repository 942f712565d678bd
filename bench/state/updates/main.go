// Command updates is Millrace's engine for statebench: it counts each key's records, one update of state for each.
//
//	updates KEYS uniform|zipf SECONDS DIR
//
// It gives every key a record, and then draws keys for so many seconds. $STATE_MIB is the limit for state in
// memory, or 0 for a job with no state on disk, and $BATCH_MS is the interval.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/millrace/millrace/bench/internal/profile"
	"github.com/millrace/millrace/bench/state/keys"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/diskstate"
	"github.com/millrace/millrace/rdd"
)

// record is a key, and whether it was drawn.
type record = dstream.Pair[string, bool]

// inputBudget keeps the process within the peer's memory, as a batch holds all the keys that it has records for.
const inputBudget = 16 << 20

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: updates KEYS uniform|zipf SECONDS DIR")
	}
	if err := run(uint64(number(os.Args[1])), os.Args[2] == "zipf", time.Duration(number(os.Args[3]))*time.Second, os.Args[4]); err != nil {
		log.Fatal(err)
	}
}

func number(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		log.Fatal(err)
	}
	return n
}

func run(count uint64, zipf bool, duration time.Duration, dir string) error {
	options := []dstream.Option{dstream.WithCheckpoint(filepath.Join(dir, "checkpoint")), dstream.WithMemory(inputBudget)}
	if memory := number(cmp.Or(os.Getenv("STATE_MIB"), "64")); memory > 0 {
		options = append(options, diskstate.With(filepath.Join(dir, "state"), memory<<20))
	}
	job := dstream.NewContext(time.Duration(number(cmp.Or(os.Getenv("BATCH_MS"), "1000")))*time.Millisecond, options...)
	records, in := dstream.NewPush[record](job)
	totals, _ := dstream.MapWithState(records, func(_ string, drawn bool, state *dstream.State[int64]) (int64, bool) {
		total, _ := state.Get()
		state.Update(total + 1)
		return total + 1, drawn
	})
	var sum int64
	totals.Reduce(func(a, b int64) int64 { return a + b }).ForeachRDD(func(ctx context.Context, batch *rdd.RDD[int64], _ time.Time) error {
		sums, err := batch.Collect(ctx)
		for _, part := range sums {
			sum += part
		}
		return err
	})
	ctx := context.Background()
	if err := job.Start(); err != nil {
		return err
	}
	for n := uint64(0); n < count; n += chunk {
		if err := push(ctx, in, n, min(n+chunk, count), func(n uint64) uint64 { return n }, false); err != nil {
			return err
		}
	}
	for job.Stats().Records < int64(count) {
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Println("loaded")
	stopProfile, err := profile.Start()
	if err != nil {
		return err
	}
	var drawn uint64
	for end := time.Now().Add(duration); time.Now().Before(end); drawn += chunk {
		if err := push(ctx, in, drawn, drawn+chunk, func(n uint64) uint64 { return keys.Draw(n, count, zipf) }, true); err != nil {
			return err
		}
	}
	job.Stop()
	err = job.Wait(ctx)
	stopProfile()
	if err == nil {
		fmt.Println("done", drawn, sum)
	}
	return err
}

// chunk is how many records are pushed at a time.
const chunk = 1 << 15

func push(ctx context.Context, in *dstream.Pusher[record], from, to uint64, key func(n uint64) uint64, drawn bool) error {
	records := make([]record, 0, to-from)
	var name []byte
	for n := from; n < to; n++ {
		name = keys.Append(name[:0], key(n))
		records = append(records, dstream.KV(string(name), drawn))
	}
	return in.Push(ctx, records...)
}
